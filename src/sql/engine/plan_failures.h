// What a view's plan could give away by failing.
#pragma once

#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

namespace lakewake::sql {

// False only if all that the plan evaluates is known to succeed on any value. DuckDB's own flag does not serve, since
// some functions that throw lack it.
bool MayFailOnValue(const duckdb::LogicalOperator& plan);

// Whether it has rows from one of DuckDB's table functions that reads something, such as a file.
bool ReadsOutsideWarehouse(const duckdb::LogicalOperator& plan);

// Whether its rows follow from its arguments alone.
bool IsPureTableFunction(const duckdb::LogicalGet& scan);

}  // namespace lakewake::sql
