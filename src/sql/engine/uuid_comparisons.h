// A UUID column is read as lower-case text, so DuckDB would compare it with other text letter by letter. Here the other
// text is first given the column's spelling, which leaves the column bare for the filters that skip files.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/logical_operator.hpp>

#include "lakewake/base/schema.h"

namespace lakewake::sql {

void CompareUuidsByValue(duckdb::ClientContext& context, duckdb::LogicalOperator& plan);
// For a condition whose first columns are those of `schema`.
void CompareUuidsByValue(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& condition,
                         const Schema& schema);

// Registers the function that those two call.
void RegisterUuidSpelling(duckdb::ExtensionLoader& loader);

}  // namespace lakewake::sql
