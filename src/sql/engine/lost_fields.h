// DuckDB's cast to a struct drops the fields that the struct lacks. A write must not.
#pragma once

#include <duckdb/common/types/value.hpp>

#include <optional>
#include <string>

namespace lakewake::sql {

// Whether the types allow FindLostField to find one.
bool MayLoseFields(const duckdb::LogicalType& from, const duckdb::LogicalType& to);

struct LostField {
  std::string name;
  std::string twin;  // Another field whose name differs only in case, if that is the reason.
};

// A field or key, at any depth of `value`, that is not NULL and has no place of its own in `to`.
std::optional<LostField> FindLostField(const duckdb::Value& value, const duckdb::LogicalType& to);

}  // namespace lakewake::sql
