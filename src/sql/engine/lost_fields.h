// DuckDB's cast to a struct drops the fields that the struct lacks. A write must not.
#pragma once

#include <duckdb/common/types/value.hpp>

#include <optional>
#include <string>

namespace lakewake::sql {

// Whether the types allow FindLostField to find one.
bool MayLoseFields(const duckdb::LogicalType& from, const duckdb::LogicalType& to);

// The name of a field or key, at any depth of `value`, that is not NULL and has no place in `to`.
std::optional<std::string> FindLostField(const duckdb::Value& value, const duckdb::LogicalType& to);

}  // namespace lakewake::sql
