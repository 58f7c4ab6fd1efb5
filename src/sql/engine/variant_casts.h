// In SQL a table's variant is the struct of its bytes, which keeps every value's type and compares by value. Wherever a
// query makes JSON or text of that struct, it gets the variant's JSON.
#pragma once

#include <duckdb/common/types.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/expression.hpp>

namespace lakewake::sql {

bool IsVariantStruct(const duckdb::LogicalType& type);
bool HoldsVariantStruct(const duckdb::LogicalType& type);

void RegisterVariantCasts(duckdb::DatabaseInstance& database);
// For a condition that is bound by itself, and so misses what RegisterVariantCasts does to a statement's plan.
void CastVariantsOfCondition(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& condition);

}  // namespace lakewake::sql
