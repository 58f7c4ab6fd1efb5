// The value of a path is text that may spell a number. Its type tells it from other text while a query is bound, so
// that DuckDB does not round '7.4' to compare it with an integer.
#pragma once

#include <duckdb/common/types.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

namespace lakewake::sql {

// A path's value that meets an exact number is read with this many decimals, which leaves room for any BIGINT.
constexpr int kDecimalsOfPathNumber = 19;
// The most decimals that the other number may have. The rest tell a close value from an equal one.
constexpr int kDecimalsBesidePath = 12;

// It has the bytes and the name of VARCHAR, so it is plain text again in any SQL that is written from a plan.
duckdb::LogicalType PathValueType();
bool IsPathValue(const duckdb::LogicalType& type);
// Whether the type is that of a path's value, or has it among its parts.
bool HoldsPathValue(const duckdb::LogicalType& type);
// `type` with plain text in the place of each path's value.
duckdb::LogicalType WithoutPathValues(const duckdb::LogicalType& type);

duckdb::LogicalType PathNumberType();

// Registers the type's casts, and the rule for its meeting another type.
void RegisterPathValues(duckdb::ExtensionLoader& loader);

}  // namespace lakewake::sql
