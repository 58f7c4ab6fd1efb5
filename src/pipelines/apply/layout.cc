#include "lakewake/pipelines/apply/layout.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/pipelines/apply/evolution.h"
#include "lakewake/pipelines/apply/rules.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/statements/writes/side_table.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::pipelines {
namespace {

using sql::SqlType;
using sql::StatementError;

Schema SchemaOfNames(const std::vector<std::string>& names) {
  Schema schema;
  for (const std::string& name : names) schema.columns.push_back(MakeLeaf(name, arrow::null()));
  return schema;
}

// Throws StatementError for a name that the source's `schema` lacks.
size_t PlaceInSource(const Schema& schema, const std::string& name) {
  if (FindColumn(schema.columns, name) != nullptr) return sql::PlaceOf(schema, name);
  std::vector<std::string> names;
  for (const Field& column : schema.columns) {
    if (!column.name.starts_with("METADATA$")) names.push_back(column.name);
  }
  throw StatementError(fmt::format("The source has no column '{}'. Choose from: {}.", name, Join(names, ", ")));
}

std::vector<bool> ChosenIn(const Schema& schema, const ColumnChoice& choice) {
  std::vector<bool> is_chosen(schema.columns.size(), choice.lists_exceptions);
  for (const std::string& name : choice.names) is_chosen[PlaceInSource(schema, name)] = !choice.lists_exceptions;
  return is_chosen;
}

bool IsText(const Field& field) { return SqlType(field) == "VARCHAR"; }

// Throws unless values of the type `given` can be ordered among those that the target holds as `held`.
void RequireComparable(const Field& given, const Field& held) {
  if (IsText(held) && !IsText(given)) {
    throw StatementError(
        fmt::format("The target holds the sequence as text, which sorts otherwise than {}. "
                    "If a column stores it, give that column this type. Otherwise let the target forget it, with "
                    "INSERT OVERWRITE from its own rows.",
                    SqlType(given)));
  }
  if (given.children.size() != held.children.size()) {
    throw StatementError(fmt::format("The target's rows are ordered by values of the type {}, and these by {}.",
                                     SqlType(held), SqlType(given)));
  }
  for (size_t i = 0; i < given.children.size(); ++i) RequireComparable(given.children[i], held.children[i]);
}

class LayoutMaker {
 public:
  LayoutMaker(const sql::Binder& binder, const ApplyRequest& request, const Source& source,
              const std::optional<KnownTarget>& target)
      : binder_(binder),
        request_(request),
        source_(source),
        target_(target),
        rules_(target ? target->rules() : nullptr),
        evolution_(target ? target->columns : std::vector<Field>()) {}

  Layout Make(const std::vector<std::string>& remembered_columns) && {
    BindGivenColumns();
    FollowSource();
    layout_.needs_timeline = request_.keeps_history || !request_.sequence.empty() ||
                             (!request_.as_of.empty() && rules_ != nullptr && rules_->has_sequence_values);
    for (const Field& column : layout_.given_columns) layout_.columns.push_back(InTarget(column.name));
    if (layout_.needs_timeline) AddLackingColumns(remembered_columns);
    AssignRoles();
    if (rules_ != nullptr && !request_.decoded) FindNumbersThatBecameText();
    if (layout_.given_sequence) ChooseSequenceType();
    ChooseTracked();
    if (rules_ != nullptr) RequireAgreement(*rules_, request_, source_, *target_, layout_);
    return std::move(layout_);
  }

 private:
  const Field& InTarget(const std::string& name) const { return *FindColumn(evolution_.columns(), name); }

  void BindGivenColumns() {
    const std::vector<std::string>& names = source_.names();
    const Schema everything = SchemaOfNames(names);
    const std::vector<bool> is_stored = ChosenIn(everything, request_.stored);
    sql::Composer query(request_.source.front());
    query << "SELECT";
    for (size_t i = 0; i < names.size(); ++i) {
      if (!is_stored[i] || (request_.stored.lists_exceptions && names[i].starts_with("METADATA$"))) continue;
      if (request_.keeps_history && std::ranges::count(kHistoryColumns, Lowercase(names[i])) > 0) {
        throw StatementError(
            fmt::format("SCD TYPE 2 needs the name {0} for itself. Add COLUMNS * EXCEPT ({0}).", names[i]));
      }
      layout_.source_places.push_back(i);
      query << sql::QuoteName(names[i]) + ",";
    }
    for (const std::string& key : request_.keys) {
      if (const size_t place = PlaceInSource(everything, key); std::ranges::count(layout_.source_places, place) == 0)
        throw StatementError(fmt::format("Column '{}' is one of the KEYS, so COLUMNS must keep it.", names[place]));
    }
    if (!request_.sequence.empty()) ComposeSequence(query, request_.sequence);
    layout_.given_columns = binder_.FieldsOf((query << "FROM" << request_.source).Finish());
    if (!request_.sequence.empty()) {
      layout_.given_sequence = Named("sequence", layout_.given_columns.back());
      layout_.given_columns.pop_back();
      layout_.has_sequence_terms = request_.sequence.size() > 1;
      layout_.sequence_names =
          request_.decoded ? request_.decoded->sequence_names : MentionedColumns(request_.sequence, names);
    } else if (!request_.as_of.empty()) {
      sql::Composer date(request_.as_of.front());
      layout_.given_sequence = binder_.FieldsOf((date << "SELECT (" << request_.as_of << ") AS sequence").Finish())[0];
    }
    sql::RequireDistinctNames(layout_.given_columns);
  }

  // The places of the terms of SEQUENCE BY among `columns`, if each is one of them.
  std::vector<size_t> SequencePlacesIn(const std::vector<Field>& columns) const {
    std::vector<size_t> places;
    for (const sql::Tokens term : request_.sequence) {
      const bool is_name =
          term.size() == 1 || (term.size() == 3 && term[1].Is(".") && !source_.Gives(term[0].Unquoted()));
      const Field* column = is_name && term.back().is_name() ? FindColumn(columns, term.back().Unquoted()) : nullptr;
      if (column == nullptr) return {};
      places.push_back(column - columns.data());
    }
    return places;
  }

  // Its values are those of the given sequence. Its type is that of the target's columns that store it, if there are
  // such.
  Field OwnSequenceType(const std::vector<Field>& columns) const {
    const Field& given = layout_.given_sequence.value();
    if (!request_.as_of.empty() && IsText(given)) return MakeLeaf(given.name, InstantType());
    const std::vector<size_t> places = SequencePlacesIn(columns);
    if (places.size() == 1) return columns[places[0]];
    std::vector<Field> terms;
    terms.reserve(places.size());
    for (const size_t place : places) terms.push_back(columns[place]);
    return terms.empty() ? given : Named(given.name, MakeStruct(terms));
  }

  void FollowSource() {
    const TablePtr origin = target_ ? source_.OriginTable() : nullptr;
    if (const SeenTable* seen = origin ? target_.value().record.FindSource(origin->uuid()) : nullptr)
      evolution_.FollowRenames(*seen, origin->SchemaOf(std::nullopt).columns, layout_.given_columns);
    for (const Field& column : layout_.given_columns) Admit(column);
    if (request_.keeps_history) AdmitHistory();
    layout_.alterations = evolution_.steps();
    layout_.renamed = evolution_.renamed();
  }

  // A target that was narrower than its source from the start is so by its owner's choice.
  void Admit(const Field& given) {
    const Field* own = FindColumn(evolution_.columns(), given.name);
    bool has_changed = false;
    if (own != nullptr && target_) {
      const auto& types = target_->record.source_types;
      has_changed = types.contains(own->stable_name) && types.at(own->stable_name) != SqlType(given);
    }
    evolution_.Admit(given, [&](const std::vector<Alteration>& steps) {
      if (!has_changed) return false;
      const KnownTarget& target = target_.value();
      layout_.has_put_off_widening |= !target.may_alter;
      UncommittedFiles none(target.table->storage());
      return target.may_alter &&
             Succeeds([&] { target.table->Writer(target.entry.is_owned())->Prepare({.alterations = steps}, none); });
    });
  }

  void AdmitHistory() {
    Field time = layout_.given_sequence ? OwnSequenceType(evolution_.columns()) : MakeLeaf("", InstantType());
    for (const char* name : {kHistoryColumns[0], kHistoryColumns[1]}) {
      const Field* own = FindColumn(evolution_.columns(), name);
      if (own != nullptr && !layout_.given_sequence) continue;
      if (own != nullptr && rules_ == nullptr) RequireComparable(layout_.given_sequence.value(), *own);
      if (own != nullptr && own->children.size() != time.children.size()) continue;  // It is refused below.
      for (size_t i = 0; own != nullptr && layout_.has_sequence_terms && i < time.children.size(); ++i)
        time.children[i].name = own->children[i].name;
      Admit(Named(name, DeclaredColumns({&time, 1})[0]));
    }
    evolution_.Admit(MakeLeaf(kHistoryColumns[2], arrow::boolean()), [](const auto&) { return false; });
    for (const char* name : kHistoryColumns) layout_.history.push_back(InTarget(name));
  }

  void AddLackingColumns(const std::vector<std::string>& remembered_columns) {
    for (const Field& column : evolution_.columns()) {
      const bool was_given = rules_ != nullptr ? rules_->tracks.contains(column.stable_name)
                                               : std::ranges::count(remembered_columns, column.stable_name) > 0;
      if (was_given && FindColumn(layout_.columns, column.name) == nullptr) layout_.columns.push_back(column);
    }
  }

  void AssignRoles() {
    const std::vector<bool> is_key = ChosenIn({layout_.columns}, {false, request_.keys});
    for (size_t i = 0; i < layout_.columns.size(); ++i) {
      layout_.all.push_back(i);
      if (i < layout_.given_columns.size()) layout_.given.push_back(i);
      (is_key[i] ? layout_.keys : layout_.values).push_back(i);
    }
    layout_.sequence_columns = SequencePlacesIn(layout_.columns);
  }

  void FindNumbersThatBecameText() {
    const TargetRecord& record = target_.value().record;
    for (const size_t i : layout_.given) {
      const Field& own = layout_.columns[i];
      const auto earlier = record.source_types.find(own.stable_name);
      const bool is_number = arrow::is_numeric(own.type->id()) || arrow::is_decimal(own.type->id());
      if (is_number && IsText(layout_.given_columns[i]) && earlier != record.source_types.end() &&
          (earlier->second != "VARCHAR" || record.became_text.contains(own.stable_name)))
        layout_.became_text.push_back(i);
    }
  }

  void ChooseSequenceType() {
    layout_.sequence = request_.keeps_history ? layout_.history[0] : OwnSequenceType(layout_.columns);
    if (rules_ != nullptr) RequireSameSequence(*rules_, request_, source_, target_.value(), layout_);
    RequireComparable(layout_.given_sequence.value(), *layout_.sequence);
  }

  void ChooseTracked() {
    ColumnChoice choice = request_.tracked.value_or(ColumnChoice());
    // A batch of events need not show every column.
    if (request_.decoded && target_) {
      std::erase_if(choice.names, [this](const std::string& name) {
        return FindColumn(layout_.columns, name) == nullptr && FindColumn(evolution_.columns(), name) != nullptr;
      });
    }
    layout_.is_tracked = ChosenIn({layout_.columns}, choice);
    for (const size_t i : layout_.all) {
      const Field& column = layout_.columns[i];
      const bool orders_now = std::ranges::count(layout_.sequence_columns, i) > 0;
      // It differs in every row, so tracking it would leave no row unchanged.
      if (choice.lists_exceptions && orders_now) layout_.is_tracked[i] = false;
      if (rules_ == nullptr || !rules_->tracks.contains(column.stable_name) || choice.Lists(column.name)) continue;
      const bool has_ordered = std::ranges::count(rules_->sequence, column.stable_name, &SequenceName::stored_as) > 0;
      const bool is_unsaid = i >= layout_.given.size() || (choice.lists_exceptions && (orders_now || has_ordered));
      if (is_unsaid) layout_.is_tracked[i] = rules_->tracks.at(column.stable_name);
    }
    for (const size_t i : request_.keeps_history ? layout_.keys : layout_.all) layout_.is_tracked[i] = false;
  }

  const sql::Binder& binder_;
  const ApplyRequest& request_;
  const Source& source_;
  const std::optional<KnownTarget>& target_;
  const ApplyRules* rules_;
  Evolution evolution_;
  Layout layout_;
};

Field CommonType(const sql::Binder& binder, const sql::Token& origin, Field now, const Field& earlier) {
  if (SqlType(now) == SqlType(earlier)) return now;
  if (IsText(now)) return Named(now.name, earlier);
  for (size_t i = 0; i < now.children.size(); ++i)
    now.children[i] = CommonType(binder, origin, now.children[i], earlier.children[i]);
  if (!now.children.empty()) return now;
  sql::Composer query(origin);
  query << fmt::format("SELECT coalesce(CAST(NULL AS {}), CAST(NULL AS {})) AS {}", SqlType(now), SqlType(earlier),
                       sql::QuoteName(now.name));
  try {
    return binder.FieldsOf(query.Finish()).at(0);
  } catch (const StatementError&) {
    throw StatementError(fmt::format("The target's rows are ordered by values of the type {}, and these by {}.",
                                     SqlType(earlier), SqlType(now)));
  }
}

}  // namespace

std::optional<KnownTarget> FindTarget(sql::StatementContext& context, const sql::Name& name) {
  if (context.IsTemporary(name))
    throw StatementError(fmt::format("{} is in memory. Apply changes into a table of the warehouse.", name.Text()));
  if (!context.resolver().FindEntry(name)) return std::nullopt;
  const CatalogEntry entry = sql::EntryOfKind(context.resolver(), name, CatalogEntry::Kind::kTable);
  for (const sql::Privilege needed : sql::kRowPrivileges) context.access().Require(needed, entry);
  sql::RequireNotMaintained(entry);
  context.target() = entry.id;  // The source may read it too.
  const Draft& draft = context.transaction().DraftFor(entry);
  // Earlier statements of this transaction have written to the record, and not to its picture of the catalog.
  const CatalogStatePtr latest = context.transaction().warehouse().catalog().State();
  const CatalogEntry* current = latest->FindById(entry.id);
  return KnownTarget{
      .entry = entry,
      .table = draft.base(),
      .columns = draft.rules().schema.columns,
      .record = TargetRecord::Decode((current != nullptr ? *current : entry).table().options.apply_record),
      .rules_number = draft.ReceiptOf(sql::kApplyRulesReceipt).value_or(0),
      .may_alter = draft.empty() && context.access().Holds(sql::Privilege::kOwn, entry)};
}

std::vector<Field> Layout::TargetColumns() const {
  std::vector<Field> wanted = columns;
  wanted.insert(wanted.end(), history.begin(), history.end());
  return wanted;
}

Layout MakeLayout(const sql::Binder& binder, const ApplyRequest& request, const Source& source,
                  const std::optional<KnownTarget>& target, const std::vector<std::string>& remembered_columns) {
  return LayoutMaker(binder, request, source, target).Make(remembered_columns);
}

void WidenSequence(const sql::Binder& binder, const ApplyRequest& request, const Field& earlier, Layout& layout) {
  RequireComparable(layout.given_sequence.value(), earlier);
  // Text in AS OF has no type of its own.
  const Field now =
      IsText(*layout.given_sequence) && !request.as_of.empty() ? *layout.given_sequence : layout.sequence.value();
  layout.sequence = CommonType(binder, request.source.front(), now, earlier);
}

}  // namespace lakewake::pipelines
