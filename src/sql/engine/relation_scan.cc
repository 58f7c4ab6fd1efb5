#include "lakewake/sql/engine/relation_scan.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/partition_info.hpp>
#include <duckdb/main/profiler/profiling_node.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include <chrono>

#include "lakewake/base/interrupt.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/engine/arrow_chunks.h"
#include "lakewake/sql/engine/engine.h"
#include "lakewake/sql/engine/join_keys.h"
#include "lakewake/sql/engine/pushdown.h"
#include "lakewake/sql/engine/scan_filters.h"
#include "lakewake/sql/engine/where.h"

namespace lakewake::sql {
namespace {

using duckdb::ClientContext;
using duckdb::FunctionData;
using duckdb::LogicalTypeId;
using duckdb::unique_ptr;

struct BinderInfo : duckdb::TableFunctionInfo {
  BinderInfo(std::string function, RelationBinder binder, StatementFinder finder)
      : name(std::move(function)), bind(binder), find(finder) {}

  std::shared_ptr<StatementContext> StatementOf(ClientContext& context) const {
    return find != nullptr ? find(context) : Engine::Of(context).statement();
  }
  std::string name;
  RelationBinder bind;
  StatementFinder find;
};

struct KeysOfColumn {
  size_t column = 0;
  std::shared_ptr<const JoinKeys> keys;
  bool is_coarse = false;
};

struct BoundScan : duckdb::TableFunctionData {
  unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<BoundScan>(*this); }
  bool Equals(const FunctionData& other) const override { return this == &other; }
  // A prepared statement must see the table of the transaction that runs it.
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<StatementContext> statement;
  std::shared_ptr<const Relation> relation;
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::virtual_column_map_t hidden_columns;  // Numbered from VIRTUAL_COLUMN_START.
  Predicate filter;
  std::vector<KeysOfColumn> join_keys;
};

struct SharedScan : duckdb::GlobalTableFunctionState {
  SharedScan(const BoundScan& bound, std::vector<size_t> columns, const Predicate& filter)
      : statement(bound.statement), reader(*bound.relation, std::move(columns), filter) {}
  ~SharedScan() override {
    if (reader.statistics() != nullptr) statement->AddStatistics(*reader.statistics());
  }
  duckdb::idx_t MaxThreads() const override { return MAX_THREADS; }

  std::shared_ptr<StatementContext> statement;
  std::timed_mutex mutex;
  RelationReader reader;
  duckdb::idx_t batches = 0;
};

struct ThreadScan : duckdb::LocalTableFunctionState {
  ThreadScan(ClientContext& context, const duckdb::TableFunctionInitInput& input, const arrow::Schema& schema)
      : chunks(context, schema), filter(context, input, chunks.types()) {}
  ArrowChunks chunks;
  ExactFilter filter;
  duckdb::idx_t batch_index = 0;
};

Argument ToArgument(const duckdb::Value& value) {
  if (value.IsNull()) return {};
  if (value.type().id() != LogicalTypeId::LIST) return {value.ToString(), std::nullopt};
  std::vector<std::string> items;
  for (const duckdb::Value& item : duckdb::ListValue::GetChildren(value)) items.push_back(item.ToString());
  return {std::nullopt, std::move(items)};
}

// Adds the names and types of the columns that are not hidden.
unique_ptr<BoundScan> MakeBoundScan(ClientContext& context, std::shared_ptr<StatementContext> statement,
                                    const FilteredRelation& source, duckdb::vector<duckdb::LogicalType>& types,
                                    duckdb::vector<duckdb::Identifier>& names) {
  auto bound = duckdb::make_uniq<BoundScan>();
  bound->statement = std::move(statement);
  bound->relation = source.relation;
  bound->filter = source.filter;
  const arrow::FieldVector columns = bound->relation->Columns();
  bound->types = ArrowChunks(context, arrow::Schema(columns)).types();
  const size_t visible =
      columns.size() - (bound->relation->hides_own_columns ? bound->relation->own_columns.size() : 0);
  for (size_t i = 0; i < columns.size(); ++i) {
    const duckdb::Identifier name(columns[i]->name());
    if (i < visible) {
      names.push_back(name);
      types.push_back(bound->types[i]);
    } else {
      bound->hidden_columns.emplace(duckdb::VIRTUAL_COLUMN_START + i, duckdb::TableColumn(name, bound->types[i]));
    }
  }
  duckdb::QueryResult::DeduplicateColumns(names);
  // What count(*) reads.
  bound->hidden_columns.emplace(duckdb::COLUMN_IDENTIFIER_EMPTY,
                                duckdb::TableColumn(duckdb::Identifier(""), duckdb::LogicalType::BOOLEAN));
  return bound;
}

// The condition may be from a view that someone else wrote, so it is locked down whoever runs the statement.
void BindConditionOf(ClientContext& context, const StatementContext& statement, const Relation& relation) {
  duckdb::Value zone;
  context.TryGetCurrentSetting(duckdb::Identifier("TimeZone"), zone);
  relation.bind_condition([&](const std::string& text, const Schema& schema) {
    return BindCondition(text, schema, {}, Login{.memory_limit = statement.access().memory_limit()},
                         zone.IsNull() ? "UTC" : zone.ToString());
  });
}

unique_ptr<FunctionData> BindScan(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                  duckdb::vector<duckdb::LogicalType>& types,
                                  duckdb::vector<duckdb::Identifier>& names) {
  const auto& info = input.info->Cast<BinderInfo>();
  const Call call = ToCall(info.name, input);
  const std::shared_ptr<StatementContext> statement = info.StatementOf(context);
  const auto relation = std::make_shared<Relation>(statement->Guard([&] { return info.bind(*statement, call); }));
  if (relation->bind_condition) statement->Guard([&] { BindConditionOf(context, *statement, *relation); });
  if (const auto limit = statement->access().memory_limit(); limit && relation->query)
    relation->query->resources.memory_limit = limit;
  if (relation->query) statement->WatchReadsOfTarget(*relation->query);
  return MakeBoundScan(context, statement, {relation}, types, names);
}

// Null if the relation's columns are not those of a table.
const Schema* TableSchemaOf(const Relation* relation) {
  if (relation == nullptr) return nullptr;
  return relation->query && relation->shows_table_columns ? &relation->query->schema : relation->filtered_columns.get();
}

std::optional<size_t> TableColumnOf(const duckdb::LogicalGet& get, const duckdb::ColumnBinding& binding) {
  const Schema* schema = TableSchemaOf(RelationOf(get));
  if (schema == nullptr || binding.table_index != get.table_index) return std::nullopt;
  const size_t column = get.GetColumnIndex(binding).GetPrimaryIndex();
  return column < schema->columns.size() ? std::optional(column) : std::nullopt;
}

void AddFilter(ClientContext& context, duckdb::LogicalGet& get, const duckdb::Expression& condition, bool is_coarse) {
  const Schema* schema = TableSchemaOf(RelationOf(get));
  if (schema == nullptr) return;
  Predicate test = ToPredicate(context, condition, *schema, std::bind_front(TableColumnOf, std::cref(get)));
  test.is_coarse = is_coarse;
  get.bind_data->Cast<BoundScan>().filter.children.push_back(std::move(test));
}

void PushFilters(ClientContext& context, duckdb::LogicalGet& get, FunctionData* /*data*/,
                 duckdb::vector<unique_ptr<duckdb::Expression>>& filters) {
  for (const auto& filter : filters) AddFilter(context, get, *filter, false);
}

// It holds only an estimate, so that wrong statistics in a table cannot mislead DuckDB into a wrong result.
unique_ptr<duckdb::BaseStatistics> EstimateColumn(ClientContext& /*context*/, const FunctionData* data,
                                                  duckdb::column_t column) {
  const auto& bound = data->Cast<BoundScan>();
  const std::optional<int64_t> distinct =
      bound.statement->Guard([&] { return bound.relation->EstimatedDistinctValues(column); });
  if (!distinct) return nullptr;
  auto statistics = duckdb::BaseStatistics::CreateUnknown(bound.types[column]).ToUnique();
  statistics->SetDistinctCount(*distinct);
  return statistics;
}

unique_ptr<duckdb::GlobalTableFunctionState> Start(ClientContext& context, duckdb::TableFunctionInitInput& input) {
  const auto& bound = input.bind_data->Cast<BoundScan>();
  Predicate filter = bound.filter;
  for (const auto& [column, keys, is_coarse] : bound.join_keys)
    filter.children.push_back({.children = {keys->Test(column)}, .is_coarse = is_coarse});
  if (const Schema* schema = TableSchemaOf(bound.relation.get()))
    filter.children.push_back(HintsOfJoins(context, input, *schema));
  std::vector<size_t> columns;
  for (const duckdb::column_t id : input.column_ids)
    columns.push_back(id >= duckdb::VIRTUAL_COLUMN_START ? id - duckdb::VIRTUAL_COLUMN_START : id);
  return bound.statement->Guard([&] { return duckdb::make_uniq<SharedScan>(bound, std::move(columns), filter); });
}

unique_ptr<duckdb::LocalTableFunctionState> StartThread(duckdb::ExecutionContext& context,
                                                        duckdb::TableFunctionInitInput& input,
                                                        duckdb::GlobalTableFunctionState* shared) {
  return duckdb::make_uniq<ThreadScan>(context.client, input, *shared->Cast<SharedScan>().reader.schema());
}

BatchPtr NextBatchOf(ClientContext& context, SharedScan& shared, ThreadScan& own) {
  const InterruptScope scope([&context] { return context.IsInterrupted(); });
  return shared.statement->Guard([&] {
    // The thread that waits here may be the only one that hears of Ctrl-C, and the next batch may be minutes away.
    try {
      const auto lock = WaitForLock(shared.mutex);
      CheckInterrupt();
      own.batch_index = shared.batches++;
      return shared.reader.Next();
    } catch (const Interrupted&) {
      // DuckDB also stops its other threads this way when one has failed, and that failure is the one to report.
      if (context.IsInterrupted()) throw duckdb::InterruptException();
      throw;
    }
  });
}

void ScanChunk(ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  auto& own = input.local_state->Cast<ThreadScan>();
  do {
    while (!own.chunks.Next(output)) {
      const BatchPtr batch = NextBatchOf(context, input.global_state->Cast<SharedScan>(), own);
      if (!batch) return;
      own.chunks.Start(*batch);
    }
  } while (!own.filter.Apply(output));
}

void ReportMetrics(duckdb::TableFunctionGetMetricsInput& input) {
  const Statistics* statistics =
      input.global_state ? input.global_state->Cast<SharedScan>().reader.statistics() : nullptr;
  if (statistics == nullptr) return;
  const auto report = [&input](const char* name, int64_t count) {
    input.operator_metrics.AddExtraInfo(name, std::to_string(count));
  };
  report("Files Read", statistics->reads->files);
  report("Bytes Read", statistics->reads->bytes);
  report("Files Skipped", statistics->files_skipped);
  report("Bytes Skipped", statistics->bytes_skipped);
  report("Rows Passed Over", statistics->rows_passed_over);
}

// The optimizer copies plans by serialising them. Binding again could look names up in another view's scope, so the
// bound scan waits in the statement instead.
void KeepScan(duckdb::Serializer& out, const duckdb::optional_ptr<FunctionData> data,
              const duckdb::BoundTableFunction& /*function*/) {
  const auto& bound = data->Cast<BoundScan>();
  const auto kept = std::make_shared<FilteredRelation>(FilteredRelation{bound.relation, bound.filter});
  out.WriteProperty<std::string>(100, "key", bound.statement->kept_relations().Keep(kept));
}

unique_ptr<FunctionData> RestoreScan(duckdb::Deserializer& in, duckdb::BoundTableFunction& function) {
  auto& context = in.Get<ClientContext&>();
  const auto statement = function.function_info->Cast<BinderInfo>().StatementOf(context);
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<duckdb::Identifier> names;
  return MakeBoundScan(context, statement, *statement->kept_relations().Get(in.ReadProperty<std::string>(100, "key")),
                       types, names);
}

}  // namespace

duckdb::TableFunction MakeRelationScan(const std::string& name, RelationBinder bind, StatementFinder find) {
  duckdb::TableFunction function(duckdb::Identifier(name), duckdb::vector<duckdb::LogicalType>(), ScanChunk, BindScan,
                                 Start, StartThread);
  function.GetSignature().AddArgs("arguments", duckdb::LogicalType::ANY);
  function.GetSignature().AddKwargs("options", duckdb::LogicalType::ANY);
  function.function_info = duckdb::make_shared_ptr<BinderInfo>(name, bind, find);
  function.projection_pushdown = true;
  function.filter_pushdown = true;
  function.pushdown_complex_filter = PushFilters;
  function.pushdown_expression = [](ClientContext&, const duckdb::LogicalGet&, duckdb::Expression&) { return true; };
  function.statistics = EstimateColumn;
  function.get_metrics = ReportMetrics;
  function.serialize = KeepScan;
  function.deserialize = RestoreScan;
  function.get_virtual_columns = [](ClientContext&, duckdb::optional_ptr<FunctionData> data) {
    return data->Cast<BoundScan>().hidden_columns;
  };
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ThreadScan>().batch_index);
  };
  function.cardinality = [](ClientContext&, const FunctionData* data) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(data->Cast<BoundScan>().relation->EstimatedRows());
  };
  function.to_string = [](duckdb::TableFunctionToStringInput& input) {
    duckdb::InsertionOrderPreservingMap<std::string> lines;
    lines["Table"] = input.bind_data->Cast<BoundScan>().relation->description;
    return lines;
  };
  return function;
}

const Relation* RelationOf(const duckdb::LogicalGet& scan) {
  return scan.function.bind == BindScan ? scan.bind_data->Cast<BoundScan>().relation.get() : nullptr;
}

const Field* TableFieldOf(const duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column) {
  const std::optional<size_t> place = TableColumnOf(scan, column);
  return place ? &TableSchemaOf(RelationOf(scan))->columns[*place] : nullptr;
}

std::optional<Field> RowImageOf(const duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column) {
  const Relation* relation = RelationOf(scan);
  if (relation == nullptr || !relation->query || relation->shows_table_columns ||
      column.table_index != scan.table_index)
    return std::nullopt;
  const size_t place = scan.GetColumnIndex(column).GetPrimaryIndex();
  if (place >= relation->own_columns.size()) return std::nullopt;
  const std::string& name = relation->own_columns[place]->name();
  if (name != "_before" && name != "_after") return std::nullopt;
  return MakeStruct(relation->query.value().schema.columns);
}

void SkipPagesBy(ClientContext& client, duckdb::LogicalGet& scan, const duckdb::Expression& condition) {
  AddFilter(client, scan, condition, true);
}

bool SkipByKeys(duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column, std::shared_ptr<const JoinKeys> keys,
                bool is_coarse) {
  const std::optional<size_t> place = TableColumnOf(scan, column);
  if (!place || !keys->CanTest(TableSchemaOf(RelationOf(scan))->columns[*place])) return false;
  scan.bind_data->Cast<BoundScan>().join_keys.push_back({*place, std::move(keys), is_coarse});
  return true;
}

Call ToCall(const std::string& function, const duckdb::TableFunctionBindInput& input) {
  Call call{function};
  for (const duckdb::Value& value : input.inputs) call.positional.push_back(ToArgument(value));
  for (const auto& [name, value] : input.named_parameters)
    call.named[Lowercase(name.GetIdentifierName())] = ToArgument(value);

  return call;
}

}  // namespace lakewake::sql
