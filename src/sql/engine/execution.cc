#include "lakewake/sql/engine/execution.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/common/arrow/arrow_format.hpp>
#include <duckdb/main/query_result_stream.hpp>
#include <duckdb/planner/bound_parameter_map.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "lakewake/base/budget.h"
#include "lakewake/base/cores.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/memory.h"
#include "lakewake/sql/engine/engine_threads.h"
#include "lakewake/sql/engine/memory_governor.h"
#include "lakewake/sql/engine/resource_settings.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

using duckdb::QueryResultState;

// DuckDB counts neither the batches that its threads are filling nor those that wait for the reader.
duckdb::idx_t RowsPerBatch() { return std::clamp<int64_t>(MemoryBudget() / (16 * kKiB), 8 * kKiB, 64 * kKiB); }

// A submitted statement, and all that its errors need.
class Execution {
 public:
  Execution(Engine& engine, ParsedSql parsed, ParameterValues values)
      : engine_(engine),
        context_(engine.statement()),
        script_(std::move(parsed.script)),
        rewritten_(std::move(parsed.rewritten)) {
    const duckdb::StatementType type = parsed.statement->type;
    const duckdb::QueryParameters as_arrow(duckdb::make_shared_ptr<duckdb::ArrowFormat>(RowsPerBatch()));
    retained_ = engine.connection().Submit(std::move(parsed.statement), values, as_arrow);
    RequireSuccess(*retained_);
    is_bound_ = true;
    if (retained_->MetadataAvailable() && duckdb::StreamsByDefault(type, *retained_, false)) {
      ReadColumns(*retained_);
      stream_.emplace(std::move(retained_));
      return;
    }
    retained_->Materialize();
    while (!duckdb::IsTerminal(Work(*retained_))) continue;
    retained_->Complete();
    RequireSuccess(*retained_);
    if (retained_->GetStatementProperties().return_type != duckdb::StatementReturnType::NOTHING) {
      ReadColumns(*retained_);
    }
  }

  ~Execution() {
    stream_.reset();
    retained_.reset();
    engine_.memory().Recount();
  }
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  const std::vector<std::string>& type_names() const { return type_names_; }

  BatchPtr Next() {
    if (!schema_) return nullptr;
    const ThreadLimit limit(engine_.threads().count());
    const auto array = stream_ ? Fetch(*stream_) : retained_->Fetch<duckdb::ArrowFormat>();
    return array ? Unwrap(arrow::ImportRecordBatch(&array->arrow_array, schema_)) : nullptr;
  }

 private:
  template <typename Handle>
  void RequireSuccess(const Handle& handle) const {
    if (!handle.HasError()) return;
    context_->RethrowFailure();
    try {
      ThrowEngineError(handle.GetErrorObject(), *script_, rewritten_);
    } catch (const DataError&) {
      if (!context_->hides_values_in_errors) throw;
    } catch (const Error&) {
      // Some functions report a value as they would a mistake in the statement, such as an unknown time zone.
      const bool is_out_of_memory = handle.GetErrorObject().Type() == duckdb::ExceptionType::OUT_OF_MEMORY;
      if (!context_->hides_values_in_errors || !is_bound_ || is_out_of_memory) throw;
    }
    throw DataError(
        "An expression failed on a row. The row may be one that a view hides, so only a user who may read the view's "
        "tables is shown the cause.");
  }

  // This thread takes part in the work, and between two tasks looks whether it should stop.
  template <typename Handle>
  QueryResultState Work(Handle& handle) {
    try {
      CheckInterrupt();
    } catch (const Interrupted&) {
      engine_.connection().Interrupt();
      throw;
    }
    engine_.memory().Recount();
    engine_.threads().Recruit();
    const QueryResultState state = handle.ExecuteTask();
    if (state == QueryResultState::BLOCKED || state == QueryResultState::NO_TASKS_AVAILABLE) handle.WaitForTask();
    return state;
  }

  duckdb::unique_ptr<duckdb::ArrowArrayWrapper> Fetch(duckdb::QueryResultStream<duckdb::ArrowFormat>& stream) {
    duckdb::unique_ptr<duckdb::ArrowArrayWrapper> array;
    while (!duckdb::IsTerminal(stream.TryFetch(array)) && !array) Work(stream);
    RequireSuccess(stream);
    engine_.threads().Recruit();  // The next batches are worked out while the caller uses this one.
    return array;
  }

  void ReadColumns(const duckdb::QueryResult& result) {
    duckdb::vector<std::string> names = duckdb::IdentifiersToStrings(result.GetNames());
    for (std::string& name : names) name = rewritten_.UserName(name);
    schema_ = ToArrow(result.GetTypes(), names, result.client_properties);
    for (const duckdb::LogicalType& type : result.GetTypes()) type_names_.push_back(type.ToString());
  }

  Engine& engine_;
  std::shared_ptr<StatementContext> context_;
  std::shared_ptr<const Script> script_;
  Rewritten rewritten_;
  bool is_bound_ = false;
  duckdb::unique_ptr<duckdb::QueryResult> retained_;
  std::optional<duckdb::QueryResultStream<duckdb::ArrowFormat>> stream_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::string> type_names_;
};

}  // namespace

std::shared_ptr<Result> Submit(Engine& engine, ParsedSql parsed, ParameterValues values) {
  const ResourceSettings settings(engine, *parsed.statement);
  const auto execution = std::make_shared<Execution>(engine, std::move(parsed), std::move(values));
  settings.Adopt();
  return std::make_shared<Result>(engine.statement(), execution->schema(), execution->type_names(),
                                  [execution] { return execution->Next(); });
}

std::shared_ptr<arrow::Schema> ToArrow(const duckdb::vector<duckdb::LogicalType>& types,
                                       const duckdb::vector<std::string>& names, duckdb::ClientProperties properties) {
  ArrowSchema exported{};
  duckdb::ArrowConverter::ToArrowSchema(&exported, types, names, properties);
  return Unwrap(arrow::ImportSchema(&exported));
}

}  // namespace lakewake::sql
