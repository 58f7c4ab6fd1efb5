#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <set>

#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/catalog/commit_listing.h"
#include "lakewake/sql/relations/clause.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

// It is called on one of DuckDB's threads, which needs its own connection to the catalog. A catalog in memory has no
// second connection, and is read at once.
std::function<StatementTexts()> TextReader(StatementContext& context, const NamedTable& source) {
  const std::shared_ptr<Warehouse>& warehouse = context.transaction().shared_warehouse();
  const CatalogEntry* entry = context.transaction().state()->FindById(source.id);
  if (entry == nullptr || !entry->is_owned()) return [] { return StatementTexts(); };
  const auto user = context.access().is_administrator() ? std::nullopt : std::optional(context.access().user());
  if (warehouse->catalog().leases() == nullptr)
    return [texts = StatementStore(warehouse->catalog()).TextsOf(source.id, user)] { return texts; };
  return [warehouse, id = source.id, user] { return StatementStore(warehouse->Reopen()->catalog()).TextsOf(id, user); };
}

// Whoever may name the table here may read its history.
Relation BindSnapshots(StatementContext& context, const NamedTable& source, std::string description) {
  static const std::vector<std::string> names = {
      "version",      "committed_at",  "operation",    "user",       "statement",      "rows_inserted",
      "rows_updated", "rows_deleted",  "engine",       "job",        "parent_version", "is_compaction",
      "files_added",  "files_removed", "delete_files", "rows_added", "rows_removed"};
  const auto make_rows = [table = source.table, texts = TextReader(context, source)](const std::vector<bool>& wanted) {
    const bool wants_texts = wanted[std::ranges::find(names, "statement") - names.begin()];
    return CommitListing{table, wants_texts ? texts() : StatementTexts()}.Rows(names, wanted);
  };
  return {.description = std::move(description), .make_rows = make_rows, .own_columns = CommitListing::Columns(names)};
}

BatchPtr Files(const std::vector<LiveFile>& files) {
  enum Content : uint8_t { kData, kPositions, kEquality };
  std::vector<Literal::Items> rows;
  const auto add = [&rows](Content content, const auto& file) {
    rows.push_back({{int64_t{content}}, {file.path}, NumberOrNull(file.rows), {file.size_bytes}});
  };
  std::set<std::string> listed;
  for (const LiveFile& live : files) {
    add(kData, *live.file);
    for (const DeleteFilePtr& file : live.deletes) {
      if (listed.insert(file->Identity()).second) add(IsEquality(file) ? kEquality : kPositions, *file);
    }
  }
  return MakeBatch({arrow::field("content", arrow::int32()), arrow::field("file_path", arrow::utf8()),
                    arrow::field("record_count", arrow::int64()), arrow::field("file_size_in_bytes", arrow::int64())},
                   rows);
}

BatchPtr Metadata(const Table& table) {
  return MakeBatch({arrow::field("location", arrow::utf8()), arrow::field("metadata_location", arrow::utf8())},
                   {{{table.location()}, {table.metadata_location()}}});
}

BatchPtr MetadataRows(const Table& table, Draft* draft, std::string_view suffix) {
  if (EqualsIgnoringCase(suffix, "$metadata")) return Metadata(table);
  return Files(draft != nullptr ? draft->Files() : table.CompareFiles(std::nullopt, table.Newest()).after);
}

}  // namespace

bool IsMetadataTable(std::string_view suffix) {
  return std::ranges::count(std::array{"$snapshots", "$files", "$metadata"}, Lowercase(suffix)) > 0;
}

Relation BindMetadataTable(StatementContext& context, const NamedTable& source, std::string_view suffix) {
  if (!IsMetadataTable(suffix))
    throw StatementError("A table is described by t$snapshots, t$files and t$metadata, and by no other.");
  if (EqualsIgnoringCase(suffix, "$snapshots"))
    return BindSnapshots(context, source, source.name + std::string(suffix));
  const BatchPtr rows = MetadataRows(*source.table, context.transaction().FindDraft(source.id), suffix);
  return {
      .description = source.name + std::string(suffix), .fixed_rows = {rows}, .own_columns = rows->schema()->fields()};
}

}  // namespace lakewake::sql
