#include "lakewake/sql/relations/view_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sql/incremental/table_workspace.h"
#include "lakewake/sql/relations/reshaping.h"
#include "lakewake/sql/syntax/script.h"

namespace lakewake::sql {
namespace {

using incremental::Moment;
using incremental::RowSet;

bool MayReadTable(StatementContext& context, const Access& reader, const NamedTable& table) {
  const CatalogEntry* entry = context.resolver().state()->FindById(table.id);
  return entry != nullptr ? reader.Holds(Privilege::kSelect, *entry) : reader.is_administrator();
}

bool IsUnreadable(StatementContext& context, const NamedTable& table) {
  return !MayReadTable(context, context.session_access(), table) || !MayReadTable(context, context.access(), table);
}

// One use of a table by a view.
struct TableUse {
  std::string name;
  Query before;
  Query changes;
  Query after;
  bool by_value = false;
  std::string id_secret;  // If it is not empty, row ids are keyed with it.

  Relation Signed(const Query& rows) const { return SignedRows(name, rows, by_value, id_secret); }
};

TableUse PlanUse(StatementContext& context, const CatalogEntry& view, const NamedTable& source, Range range,
                 Mode mode) {
  TableUse use{source.name, PrepareRange(context, source, {{}, range.from}, {}),
               PrepareRange(context, source, range, {.mode = mode})};
  if (mode == Mode::kNet) {
    use.after = PrepareRange(context, source, {{}, range.to}, {});
  } else {
    // Where only appends count, the new rows are the old ones and the appends.
    use.after = use.changes;
    std::vector<Step>& steps = use.after.plan.steps;
    steps.insert(steps.begin(), use.before.plan.steps.begin(), use.before.plan.steps.end());
    for (size_t i = 0; i < steps.size(); ++i) steps[i].ordinal = static_cast<int32_t>(i);
  }
  const auto lacks_lineage = [](const Step& step) {
    return !step.by_lineage && (!step.tasks.empty() || !step.change_files.files.empty());
  };
  for (const Query* query : {&use.before, &use.changes, &use.after})
    use.by_value |= source.key.empty() && std::ranges::any_of(query->plan.steps, lacks_lineage);
  // A plain id is a hash of the row's key, which a reader could compare with the ids of a table of guesses.
  if (IsUnreadable(context, source)) {
    const std::string uuid = source.table->uuid();  // An old Iceberg table has none.
    use.id_secret = (uuid.empty() ? view.id : uuid) + ' ' + source.id;
  }
  return use;
}

std::vector<TableUse> PlanUses(StatementContext& context, const CatalogEntry& view, const ViewSources& sources,
                               const std::vector<Range>& ranges, Mode mode) {
  const std::vector<NamedTable> tables = DistinctTables(sources.found.uses);
  std::vector<TableUse> uses;
  for (const NamedTable& use : sources.found.uses) {
    const Range range = ranges.at(std::ranges::find(tables, use.id, &NamedTable::id) - tables.begin());
    uses.push_back(PlanUse(context, view, use, range, mode));
  }
  return uses;
}

// Keeps rows in the WITH clause of the query that will use them.
class ViewWorkspace final : public incremental::TableWorkspace {
 public:
  ViewWorkspace(StatementContext& context, std::vector<TableUse> uses)
      : TableWorkspace(context), uses_(std::move(uses)) {}

  std::string WithClause() const { return kept_.empty() ? "" : "WITH " + Join(kept_, ", "); }

  // Looking keys up through many subqueries can take so many steps that planning them costs more than evaluating the
  // view twice.
  RowSet ChangesOf(const incremental::Node& root) {
    constexpr size_t kMostSteps = 150;
    try {
      const Override<std::optional<size_t>> limited(most_steps_, kMostSteps);
      return incremental::Differ(*this).Changes(root);
    } catch (const TooManySteps&) {
      kept_.clear();
    }
    incremental::Differ differ(*this);
    const RowSet after = differ.AllRows(root, Moment::kAfter);
    return Difference(after, differ.AllRows(root, Moment::kBefore), root.columns);
  }

  RowSet TableChanges(size_t use) override {
    const Query& changes = uses_[use].changes;
    return changes.plan.steps.empty() ? RowSet{.is_empty = true} : RowsOf(uses_[use].Signed(changes));
  }

  RowSet Keep(const RowSet& rows, const incremental::ColumnList& columns) override {
    if (kept_.size() == most_steps_) throw TooManySteps();
    const std::string name = fmt::format("_kept{}", kept_.size());
    kept_.push_back(fmt::format("{} AS MATERIALIZED ({})", name, Select(rows, columns).sql));
    return {"FROM " + name};
  }

  RowSet StoredRows(const incremental::Node& /*node*/) override { throw Error("A view has no stored rows."); }

 private:
  struct TooManySteps : std::exception {};

  Relation OpenTable(size_t use, Moment moment) override {
    return uses_[use].Signed(moment == Moment::kBefore ? uses_[use].before : uses_[use].after);
  }

  std::vector<TableUse> uses_;
  std::vector<std::string> kept_;
  std::optional<size_t> most_steps_;
};

// A row's id combines those of the rows that it came from, in the order in which their tables bind.
std::string RowIdOf(const incremental::Node& root) {
  incremental::ColumnList ids = root.columns;
  std::erase_if(ids, [](const incremental::Column* column) { return !column->is_row_id; });
  std::ranges::sort(ids, {}, [](const incremental::Column* id) { return std::pair(id->name.size(), id->name); });
  std::vector<std::string> parts;
  for (const incremental::Column* id : ids) parts.push_back(fmt::format("coalesce({}, '')", id->name));
  if (parts.empty()) parts.emplace_back("sha1('')");
  return parts.size() == 1 ? parts[0] : "sha1(" + Join(parts, " || ',' || ") + ')';
}

}  // namespace

std::vector<size_t> NaturalKeyOf(const ViewSources& sources) {
  std::vector<size_t> key;
  if (!sources.plan) return key;
  const incremental::Plan& plan = *sources.plan;
  for (const incremental::Column* column : plan.key)
    key.push_back(std::ranges::find(plan.outputs, column) - plan.outputs.begin());
  return key;
}

std::vector<NamedTable> DistinctTables(const std::vector<NamedTable>& uses) {
  std::vector<NamedTable> tables;
  for (const NamedTable& use : uses) {
    if (std::ranges::count(tables, use.id, &NamedTable::id) == 0) tables.push_back(use);
  }
  return tables;
}

void HideValuesOfUnreadable(StatementContext& context, const std::vector<NamedTable>& tables) {
  if (std::ranges::any_of(tables, [&context](const NamedTable& table) { return IsUnreadable(context, table); }))
    context.hides_values_in_errors = true;
}

void RequireTimelessRows(const CatalogEntry& view, const ViewSources& sources) {
  if (!sources.clock) return;
  throw UnsupportedError(fmt::format(
      "The changes of view {} cannot be worked out, because a filter or a join depends on {}(), so that rows "
      "come and go while its tables stay the same. Move that condition to the query that reads the changes, or ask for "
      "APPEND_ONLY.",
      view.name, *sources.clock));
}

void RequireAppendsReadable(StatementContext& context, const Access& reader, const CatalogEntry& view,
                            const ViewSources& sources) {
  if (!IsLinear(*sources.plan)) {
    throw UnsupportedError(fmt::format(
        "APPEND_ONLY cannot be worked out for view {}, because an append to its tables can change the rows that it "
        "has. It may have only projections, filters, UNNEST, inner joins and UNION ALL. Ask for the default changes.",
        view.name));
  }
  for (const JoinedView& joined : sources.found.joined_views) {
    const Access& rights = joined.view.id == view.id ? reader : joined.reader;
    const Access owner = rights.Inside(joined.view);
    if ((!owner.is_administrator() && rights.IsOrHasRole(owner.user())) ||
        std::ranges::all_of(joined.uses, [&](const NamedTable& table) { return MayReadTable(context, rights, table); }))
      continue;
    throw AccessError(
        fmt::format("Access denied: view {} has a join, so APPEND_ONLY could show rows that it never had. That needs "
                    "SELECT on its tables. Ask for the default changes.",
                    joined.view.name));
  }
}

std::string PlanViewChanges(StatementContext& context, const CatalogEntry& view, const ViewSources& sources,
                            const std::vector<Range>& ranges, Mode mode, bool is_initial) {
  ViewWorkspace workspace(context, PlanUses(context, view, sources, ranges, mode));
  const incremental::Node& root = *sources.plan->root;
  const RowSet changes =
      is_initial ? incremental::Differ(workspace).AllRows(root, Moment::kAfter) : workspace.ChangesOf(root);
  if (!IsLinear(*sources.plan)) HideValuesOfUnreadable(context, sources.found.uses);

  const incremental::Column id{"_id", {"VARCHAR"}};
  const incremental::ColumnList columns = incremental::Either({&id}, sources.plan->outputs);
  const RowSet netted = Net({fmt::format("SELECT *, {} AS _id FROM ({})", RowIdOf(root), changes.sql)}, columns);
  std::string named;
  std::vector<std::string> values;
  for (size_t i = 0; i < sources.columns.size(); ++i) {
    values.push_back(sources.plan->outputs[i]->name);
    named += fmt::format("{} AS {}, ", values.back(), QuoteName(sources.columns[i]));
  }
  // `_copy` numbers the rows that have one id and one sign, and the nth of each sign make a pair. The values decide
  // their order, so that each read gives the same pairs and ids.
  const std::string query = fmt::format(R"(
      {} SELECT {} if(_adds, 'INSERT', 'DELETE') AS "METADATA$ACTION",
             count(*) OVER (PARTITION BY _id, _copy) = 2 AS "METADATA$ISUPDATE",
             if(_copy = 1, _id, sha1(_id || _copy)) AS "METADATA$ROW_ID"
      FROM (SELECT *, row_number() OVER (PARTITION BY _id, _adds ORDER BY hash({})) AS _copy
            FROM (SELECT *, _n > 0 AS _adds, unnest(range(abs(_n))) FROM ({}))))",
                                        workspace.WithClause(), named, Join(values, ", "), netted.sql);
  return context.kept_terms().Keep(std::make_shared<ViewTerms>(ViewTerms{view, query}));
}

std::string PlanViewDifference(StatementContext& context, const CatalogEntry& view, const ViewSources& sources,
                               const std::vector<Range>& ranges, bool is_initial) {
  ViewWorkspace workspace(context, PlanUses(context, view, sources, ranges, Mode::kNet));
  const incremental::Plan& plan = *sources.plan;
  const RowSet rows = is_initial ? incremental::Differ(workspace).AllRows(*plan.root, Moment::kAfter)
                                 : Net(workspace.ChangesOf(*plan.root), incremental::Either({}, plan.outputs));
  const std::string query = fmt::format("{} {}", workspace.WithClause(), Select(rows, plan.outputs).sql);
  return context.kept_terms().Keep(std::make_shared<ViewTerms>(ViewTerms{view, query}));
}

}  // namespace lakewake::sql
