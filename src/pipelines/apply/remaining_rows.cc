#include "lakewake/pipelines/apply/remaining_rows.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sinks/remaining_rows.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/relations/view_changes.h"

namespace lakewake::pipelines {
namespace {

void KeepEndedKeys(const Batch& batch) {
  batch.frames().Keep(
      "lakewake$ended",
      batch.source().has_commits()
          ? fmt::format("FROM lakewake$batch QUALIFY NOT is_new AND seq = max(seq) OVER (PARTITION BY {})",
                        Each(batch.layout().keys))
          : "FROM lakewake$batch WHERE NOT is_new");
}

// A query for at least the ended keys, with the names and types that they have in the source.
std::string EndedKeysAsGiven(const Batch& batch, const std::vector<Field>& key) {
  const Layout& layout = batch.layout();
  std::vector<std::string> names;
  std::vector<std::string> values;
  bool has_lost_spelling = false;
  for (size_t i = 0; i < key.size(); ++i) {
    names.push_back(sql::QuoteName(key[i].name));
    values.push_back(fmt::format("TRY_CAST(c{} AS {}) AS {}", layout.keys[i], sql::SqlType(key[i]), names.back()));
    has_lost_spelling |= sql::SqlType(key[i]) == "VARCHAR" && sql::SqlType(layout.columns[layout.keys[i]]) != "VARCHAR";
  }
  if (!has_lost_spelling) return fmt::format("SELECT {} FROM lakewake$ended", Join(values, ", "));
  // The batch has 1 where the source has '01'.
  return fmt::format("SELECT {} FROM {} WHERE METADATA$ACTION = 'DELETE'", Join(names, ", "),
                     SqlNameOf(batch.source().entry()));
}

bool KeepRowsOfTable(const Batch& batch, const TablePtr& table, Bound version) {
  const Layout& layout = batch.layout();
  const Schema schema = table->SchemaOf(std::nullopt);
  std::vector<Field> key;
  std::vector<size_t> places;
  for (const size_t i : layout.keys) {
    const Field* column = FindColumn(schema.columns, layout.given_columns[i].name);
    if (column == nullptr) return false;
    key.push_back(*column);
    places.push_back(column - schema.columns.data());
  }
  KeepEndedKeys(batch);
  const Frames& frames = batch.frames();
  sinks::DeletedKeys deleted(key);
  for (const auto keys = frames.Run(EndedKeysAsGiven(batch, key)); const BatchPtr rows = keys->Next();)
    deleted.Add(rows->columns(), std::vector<uint8_t>(rows->num_rows(), 1));
  const auto found = frames.NewStore();
  deleted.ForEachShare([&](const sinks::SoughtKeys& sought) {
    sinks::FindRowsWithKeys(table, version, schema, places, sought, std::nullopt, *found);
  });
  if (found->size() == 0) return false;
  frames.Keep("lakewake$remaining", found);
  return true;
}

// A FROM item for the view's rows at the end of the stream's batch. Read by its name, the view lets a join's keys reach
// its tables. But that shows the present, which may have later commits and the transaction's own writes.
std::string ViewAtEndOf(sql::StatementContext& context, const CatalogEntry& view, const sql::ViewSources& sources,
                        const StreamMove& move) {
  const std::vector<sql::NamedTable> tables = sql::DistinctTables(sources.found.uses);
  std::vector<Range> ranges;
  bool is_present = true;
  for (size_t i = 0; i < tables.size(); ++i) {
    ranges.push_back({std::nullopt, move.to.at(i)});
    is_present &= move.to[i] == tables[i].table->Newest() && context.transaction().FindDraft(tables[i].id) == nullptr;
  }
  if (is_present) return SqlNameOf(view);
  return fmt::format("{}({})", sql::kViewChangesFunction,
                     sql::QuoteString(sql::PlanViewChanges(context, view, sources, ranges, Mode::kNet, true)));
}

bool KeepRowsOfView(const Batch& batch, const CatalogEntry& view, const StreamMove& move) {
  const Frames& frames = batch.frames();
  const sql::ViewSources sources = frames.executor().SourcesOf(view);
  std::vector<Field> key;
  std::vector<std::string> names;
  for (const size_t i : batch.layout().keys) {
    key.push_back(batch.layout().given_columns[i]);
    if (std::ranges::count(sources.columns, key.back().name) == 0) return false;
    names.push_back(sql::QuoteName(key.back().name));
  }
  const std::vector<size_t> natural = sql::NaturalKeyOf(sources);
  const auto is_in_key = [&](size_t place) { return FindColumn(key, sources.columns[place]) != nullptr; };
  if (!natural.empty() && std::ranges::all_of(natural, is_in_key)) return false;

  KeepEndedKeys(batch);
  std::vector<std::string> columns;
  columns.reserve(sources.columns.size());
  for (const std::string& name : sources.columns) columns.push_back(sql::QuoteName(name));
  frames.Keep("lakewake$remaining",
              fmt::format("SELECT {} FROM (FROM {}) SEMI JOIN ({}) USING ({})", Join(columns, ", "),
                          ViewAtEndOf(frames.executor().context(), view, sources, move), EndedKeysAsGiven(batch, key),
                          Join(names, ", ")));
  return frames.HasRows("FROM lakewake$remaining");
}

}  // namespace

bool KeepRemainingRows(const Batch& batch) {
  const std::optional<StreamMove> move = batch.source().MoveOfStream();
  if (!move) return false;
  if (const TablePtr table = batch.source().OriginTable()) return KeepRowsOfTable(batch, table, move->to.at(0));
  const std::optional<CatalogEntry> view = batch.source().Origin();
  return view && view->is_view() && KeepRowsOfView(batch, *view, *move);
}

}  // namespace lakewake::pipelines
