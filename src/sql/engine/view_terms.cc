#include "lakewake/sql/engine/view_terms.h"

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/binder.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/sql/engine/engine.h"
#include "lakewake/sql/engine/traced_query.h"
#include "lakewake/sql/engine/view_functions.h"
#include "lakewake/sql/engine/views.h"
#include "lakewake/sql/relations/reshaping.h"
#include "lakewake/sql/relations/stream_relation.h"
#include "lakewake/sql/relations/view_history.h"
#include "lakewake/streams/status.h"

namespace lakewake::sql {
namespace {

[[noreturn]] void RefuseView(const CatalogEntry& view, std::string_view construct) {
  throw UnsupportedError(
      fmt::format("The changes of view {} cannot be worked out, because it has {}.", view.name, construct));
}

// The terms hold rows that the view never had, which only the netting takes out. So the reader's macros must not reach
// the netting's query, nor the reader's conditions its terms.
duckdb::unique_ptr<duckdb::LogicalOperator> BindViewChanges(duckdb::ClientContext& client,
                                                            duckdb::TableFunctionBindInput& input,
                                                            duckdb::TableIndex index,
                                                            duckdb::vector<duckdb::Identifier>& names) {
  Engine& engine = Engine::Of(client);
  return engine.statement()->Guard([&] {
    const auto terms = engine.statement()->kept_terms().Get(input.inputs.at(0).ToString());
    const auto bind_as_owner = [&] {
      NameContext inside = engine.statement()->name_context();
      inside.access = inside.access.Inside(terms->view);
      const Override owner(engine.statement()->name_context(), std::move(inside));
      const CatalogOnly isolated(engine);
      return isolated.NewBinder(input.binder)->Bind(*engine.Parse(terms->query).statement);
    };
    return AsViewRelation(engine, terms->view, bind_as_owner(), input, index, names);
  });
}

// Whoever may name such a stream is shown the view as it was at that offset anyway.
bool IsOffsetOfViewsStream(StatementContext& context, const Point& point, const CatalogEntry& view) {
  return point.unit == "stream" && !point.is_before &&
         StreamNamed(context, point.value).stream().source_id() == view.id;
}

std::string PlanViewStream(Engine& engine, const CatalogEntry& entry) {
  StatementContext& context = *engine.statement();
  Transaction& transaction = context.transaction();
  context.access().RequireReadable(entry);
  const std::vector<StreamSource> known = RequireFresh(transaction, entry);
  const Stream& stream = transaction.OpenStream(entry);
  const CatalogEntry& view = *transaction.state()->FindById(stream.source_id());
  const ViewSources sources = FindSources(engine, view);
  if (sources.found.view_ids != stream.view_ids ||
      !std::ranges::equal(DistinctTables(sources.found.uses), stream.tables, {}, &NamedTable::id, &StreamTable::id)) {
    throw HistoryError(
        fmt::format("Stream {0} is stale: the names in view {1} now mean other tables. To recover, run CREATE OR "
                    "REPLACE STREAM {0} ON VIEW {1}.",
                    entry.name, view.name));
  }
  if (stream.mode == Stream::Mode::kDefault) {
    RequireTimelessRows(view, sources);
  } else {
    RequireAppendsReadable(context, context.access().Inside(entry), view, sources);
  }
  const StreamMove move = NextMove(transaction, entry, known);
  context.NoteStream(move);
  const bool is_initial = stream.position.has_initial_rows;
  std::vector<Range> ranges;
  for (size_t i = 0; i < known.size(); ++i) ranges.push_back({is_initial ? Bound() : known[i].offset, move.to[i]});
  return PlanViewChanges(context, view, sources, ranges,
                         stream.mode == Stream::Mode::kDefault || is_initial ? Mode::kNet : Mode::kAppends, is_initial);
}

}  // namespace

ViewSources FindSources(Engine& engine, const CatalogEntry& view) {
  const auto bind = [&](duckdb::Binder& binder) { return BindViewQuery(engine, &binder, view); };
  const TracedQuery traced = Trace(engine, bind, {.has_row_ids = true});
  if (traced.volatile_function) {
    throw UnsupportedError(fmt::format(
        "The changes of view {} cannot be worked out, because it calls {}(), whose result differs from one "
        "read to the next. Store the value in a table, or call the function in the query that reads the changes.",
        view.name, *traced.volatile_function));
  }
  if (!traced.plan) RefuseView(view, traced.other_rows ? *traced.other_rows : traced.obstacle.value());
  if (traced.found.uses.empty()) RefuseView(view, "no table");
  for (const std::string& column : traced.names) RequireNoMetadataName(view.name, column);
  return {traced.names, traced.found, traced.clock_in_condition, traced.plan};
}

std::optional<std::string> PlanViewClause(Engine& engine, const std::vector<Argument>& arguments) {
  StatementContext& context = *engine.statement();
  const Clause clause(arguments);
  const std::optional<CatalogEntry> entry = context.FindEntry(clause.name);
  if (entry && entry->is_stream() && !entry->stream().view_ids.empty() && clause.form.empty())
    return PlanViewStream(engine, *entry);
  if (!entry || !entry->is_view() || !clause.changes_mode()) return std::nullopt;
  const ViewSources sources = FindSources(engine, *entry);
  if (clause.changes_mode() == Mode::kNet) {
    RequireTimelessRows(*entry, sources);
  } else {
    RequireAppendsReadable(context, context.access(), *entry, sources);
  }
  const std::vector<NamedTable> tables = DistinctTables(sources.found.uses);
  for (const Point& point : clause.points) RequireCommonPoint(point, tables.size());
  std::vector<Range> ranges;
  ranges.reserve(tables.size());
  for (const NamedTable& table : tables) {
    const Range range = ranges.emplace_back(clause.RangeIn(context, table));
    const auto& views = sources.found.view_ids;
    if (!IsOffsetOfViewsStream(context, clause.points.front(), *entry))
      RequireVersionOfViews(context, views, table, range.from, clause.changes_mode() != Mode::kNet);
    if (clause.points.size() > 1 && !IsOffsetOfViewsStream(context, clause.points.back(), *entry))
      RequireVersionOfViews(context, views, table, range.to, false);
  }
  return PlanViewChanges(context, *entry, sources, ranges, clause.changes_mode().value());
}

void RegisterViewTerms(Engine& engine) {
  using duckdb::LogicalType;
  duckdb::ExtensionLoader loader(*engine.client().db, "lakewake");
  duckdb::TableFunction changes(duckdb::Identifier(kViewChangesFunction), {LogicalType::VARCHAR}, nullptr);
  changes.bind_operator = BindViewChanges;
  loader.RegisterFunction(changes);
  RegisterClockMarker(engine);
}

}  // namespace lakewake::sql
