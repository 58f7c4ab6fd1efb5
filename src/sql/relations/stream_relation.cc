#include "lakewake/sql/relations/stream_relation.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/types.h"
#include "lakewake/sql/relations/reshaping.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/records.h"

namespace lakewake::sql {
namespace {

// Moves the commit's columns behind those of CHANGES.
void AddCommitColumns(Relation& relation) {
  relation.own_columns.insert(relation.own_columns.end(), {arrow::field("METADATA$COMMIT_VERSION", arrow::int64()),
                                                           arrow::field("METADATA$COMMIT_TIMESTAMP", InstantType()),
                                                           arrow::field("METADATA$ORDINAL", arrow::int32())});
  relation.prepare = [prepare = relation.prepare](Query& query, const std::vector<bool>& wanted) -> Reshape {
    return [reshape = prepare(query, wanted)](const BatchPtr& batch) {
      return WithColumns(reshape(batch), {batch->columns().end() - 3, batch->columns().end()});
    };
  };
}

}  // namespace

Relation BindStream(StatementContext& context, const CatalogEntry& stream) {
  Transaction& transaction = context.transaction();
  context.access().RequireReadable(stream);
  context.NoteSource(transaction.state()->FindById(stream.stream().source_id()));
  const std::vector<StreamSource> sources = RequireFresh(transaction, stream);
  const StreamMove move = NextMove(transaction, stream, sources);
  Query query = PrepareRecords(transaction.OpenStream(stream), sources.at(0), move.to.at(0));
  for (const std::string& warning : sources[0].table->warnings()) context.Warn(warning);
  for (const std::string& warning : query.plan.warnings) context.Warn(warning);
  context.NoteStream(move);
  Relation relation = WithMetadataColumns(stream.name, std::move(query));
  if (stream.stream().every_commit) AddCommitColumns(relation);
  return relation;
}

CatalogEntry StreamNamed(StatementContext& context, const std::string& name) {
  std::optional<CatalogEntry> entry = context.FindEntry(name);
  if (!entry || !entry->is_stream())
    throw StatementError(fmt::format("There is no stream {}. SHOW STREAMS lists them.", name));
  context.access().RequireReadable(*entry);
  return *std::move(entry);
}

}  // namespace lakewake::sql
