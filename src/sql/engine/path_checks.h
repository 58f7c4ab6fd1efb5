// A path gives the number 10 and the string "10" as the same text. Where a result would depend on which one it was, the
// query is made to fail and to ask for a cast.
#pragma once

#include <duckdb/main/config.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/logical_operator.hpp>

namespace lakewake::sql {

// Puts a check around each path's value that `plan` sorts, groups or compares. Throws an error of DuckDB's binder for a
// subscript that was meant as a path, and where such a value lies inside a list or a struct.
void AddPathChecks(duckdb::ClientContext& client, duckdb::LogicalOperator& plan);

// Makes every statement get those checks, and makes DuckDB's own tables keep a path's value as plain text.
void CheckPathsOfStatements(duckdb::DBConfig& config);

// Registers the functions that the checks call.
void RegisterPathChecks(duckdb::ExtensionLoader& loader);

}  // namespace lakewake::sql
