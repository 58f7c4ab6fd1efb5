#include "lakewake/pipelines/apply/remaining_rows.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sinks/deleted_keys.h"
#include "lakewake/sql/binding/sql_types.h"

namespace lakewake::pipelines {

bool KeepRemainingRows(const Batch& batch) {
  const std::optional<Range> range = batch.source().StreamRange();
  const TablePtr table = range ? batch.source().OriginTable() : nullptr;
  if (!table) return false;
  const Layout& layout = batch.layout();
  const Schema schema = table->SchemaOf(std::nullopt);
  std::vector<size_t> key;
  std::vector<std::string> values;
  for (const size_t i : layout.keys) {
    const Field* column = FindColumn(schema.columns, layout.given_columns[i].name);
    if (column == nullptr) return false;
    key.push_back(column - schema.columns.data());
    values.push_back(fmt::format("TRY_CAST(c{0} AS {1}) AS c{0}", i, sql::SqlType(*column)));
  }
  const Frames& frames = batch.frames();
  frames.Keep("lakewake$ended",
              batch.source().has_commits()
                  ? fmt::format("FROM lakewake$batch QUALIFY NOT is_new AND seq = max(seq) OVER (PARTITION BY {})",
                                Each(layout.keys))
                  : "FROM lakewake$batch WHERE NOT is_new");
  sinks::DeletedKeys deleted(table, range.value(), schema, key);
  for (const auto keys = frames.Run(fmt::format("SELECT {} FROM lakewake$ended", Join(values, ", ")));
       const BatchPtr rows = keys->Next();)
    deleted.Add(rows->columns(), std::vector<uint8_t>(rows->num_rows(), 1));
  const auto found = frames.NewStore();
  deleted.FindRemainingRows(std::nullopt, *found);
  if (found->size() == 0) return false;
  frames.Keep("lakewake$remaining", found);
  return true;
}

}  // namespace lakewake::pipelines
