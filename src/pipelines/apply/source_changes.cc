#include "lakewake/pipelines/apply/source_changes.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <functional>
#include <string>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/text.h"
#include "lakewake/pipelines/apply/conversion.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::pipelines {
namespace {

// A column of the target or a field inside one, and what the source gives for it.
struct GivenField {
  const Field* own;
  const Field* given;  // Null if the source's struct lacks it.
  std::string key;     // In `TargetRecord::source_types`.
  std::string path;    // For the user.
};

void VisitFields(const GivenField& field, const std::function<void(const GivenField&)>& visit) {
  visit(field);
  if (field.given == nullptr || field.given->type->id() != field.own->type->id()) return;
  for (size_t i = 0; i < field.own->children.size(); ++i) {
    const Field& child = field.own->children[i];
    const auto match = field.own->type->id() == arrow::Type::STRUCT ? MatchByName : MatchByPlace;
    VisitFields({&child, match(*field.given, *field.own, i), field.key + '\n' + StableNameOf(child),
                 field.path + '.' + child.name},
                visit);
  }
}

void VisitGivenFields(const Layout& layout, const std::function<void(const GivenField&)>& visit) {
  for (const size_t i : layout.given) {
    const Field& own = layout.columns[i];
    VisitFields({&own, &layout.given_columns[i], own.stable_name, own.name}, visit);
  }
}

// The field of `columns` that the step adds to the target, or null.
const Field* AddedField(const std::vector<Field>& columns, const Alteration& step) {
  if (step.kind != Alteration::Kind::kAddColumn) return nullptr;
  const std::vector<Field>* fields = &columns;
  for (const std::string& name : step.parents) {
    const Field* parent = FindColumn(*fields, name);
    if (parent == nullptr) return nullptr;
    fields = &parent->children;
  }
  return FindColumn(*fields, step.name);
}

}  // namespace

void CheckSourceTypes(const Batch& batch, const KnownTarget& target) {
  if (target.rules() == nullptr) return;
  const TargetRecord& record = target.record;
  sql::StatementContext& context = batch.frames().executor().context();
  VisitGivenFields(batch.layout(), [&](const GivenField& field) {
    const auto earlier = record.source_types.find(field.key);
    if (earlier == record.source_types.end()) return;
    if (field.given == nullptr) {
      context.Warn(fmt::format("The source no longer has the field '{}', so it is NULL in the rows that {} is given.",
                               field.path, target.entry.name));
      return;
    }
    const std::string own_type = sql::SqlType(*field.own);
    if (sql::SqlType(*field.given) != "VARCHAR" || earlier->second == "VARCHAR" || own_type == "VARCHAR") return;
    const std::string problem = fmt::format(
        "The source's '{}' was {} and is now text. {} reads it as {}, which drops its spelling, such as leading zeros.",
        field.path, earlier->second, target.entry.name, own_type);
    const bool is_decoded = batch.request().decoded.has_value();
    const TablePtr origin = batch.source().OriginTable();
    const bool is_sole_source = origin && record.sources.size() == 1 && record.FindSource(origin->uuid()) != nullptr;
    if (!is_decoded && !is_sole_source) {
      context.Warn(problem);
      return;
    }
    throw sql::StatementError(fmt::format(
        "{} Copy it into a new text column of the target that then takes its name. To keep the type, {}.", problem,
        is_decoded ? fmt::format("write FORMAT debezium ('{}' = 'text')", field.path)
                   : "cast it in the source's query"));
  });
}

void RecordSourceTypes(const Layout& layout, TargetRecord& record) {
  for (const size_t i : layout.became_text) record.became_text.insert(layout.columns[i].stable_name);
  VisitGivenFields(layout, [&record](const GivenField& field) {
    if (field.given != nullptr) {
      record.source_types[field.key] = sql::SqlType(*field.given);
    } else {
      record.source_types.erase(field.key);
    }
  });
}

std::vector<Alteration> AlterationsWithDefaults(const Batch& batch, const KnownTarget& target) {
  std::vector<Alteration> steps = batch.layout().alterations;
  const TablePtr origin = batch.source().OriginTable();
  if (!origin || batch.request().is_snapshot || target.table->CompareFiles({}, target.table->Newest()).after.empty())
    return steps;
  const Schema schema = origin->SchemaOf(std::nullopt);
  for (Alteration& step : steps) {
    const Field* added = AddedField(schema.columns, step);
    if (added == nullptr || added->initial_default.is_null()) continue;
    step.column.initial_default = added->initial_default;
    UncommittedFiles none(target.table->storage());
    // A query may make anything of the value.
    if (!batch.source().is_query() &&
        Succeeds([&] { target.table->Writer(target.entry.is_owned())->Prepare({.alterations = steps}, none); }))
      continue;
    step.column.initial_default = {};
    // A table gives all its rows again.
    if (batch.frames().executor().context().streams().empty()) continue;
    std::vector<std::string> path = step.parents;
    path.push_back(step.name);
    throw sql::StatementError(fmt::format(
        "The source's new column '{0}' has a default in its old rows, which no change brings to those of {1}. Add the "
        "column to {1} with ALTER TABLE, give its rows that value with UPDATE, and run this again.",
        Join(path, "."), target.entry.name));
  }
  return steps;
}

void WarnOfNumbersInText(const Batch& batch, bool is_first_run) {
  const Layout& layout = batch.layout();
  if (!layout.sequence) return;
  const auto check = [&](const Field& term, const std::string& value) {
    if (sql::SqlType(term) != "VARCHAR" ||
        !batch.frames().HasRows(
            fmt::format("SELECT count(*) FROM lakewake$batch HAVING bool_and(regexp_full_match({0}, "
                        "'0|[1-9][0-9]*')) AND ({1} OR min(length({0})) < max(length({0})))",
                        value, is_first_run)))
      return;
    batch.frames().executor().context().Warn(
        "The sequence values are numbers held as text, so '9' is newer than '10'. Unless they all have one length, "
        "cast them to a number.");
  };
  check(*layout.sequence, "seq");
  for (size_t i = 0; layout.has_sequence_terms && i < layout.sequence->children.size(); ++i)
    check(layout.sequence->children[i], "seq." + sql::QuoteName(layout.sequence->children[i].name));
}

}  // namespace lakewake::pipelines
