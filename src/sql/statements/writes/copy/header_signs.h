// A header that names no column fails as a row where a number or a date is due. Where only text is due it would be
// loaded, so the first lines are searched for other signs of what they are.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lakewake/base/schema.h"
#include "lakewake/sql/statements/writes/copy/csv_records.h"

namespace lakewake::sql {

enum class FirstLine : uint8_t {
  kRow,
  kUnknown,     // Its values could all be names, or a few of them are like the names of columns.
  kLikeHeader,  // Most of its values are like the names of different columns, as `Full Name` is like `name`.
};

// `first_name` for `FirstName`, and `http_status` for `HTTPStatus`.
std::string InSnakeCase(std::string_view heading);

// Judges the first of `records`, whose values would go into the `columns` at `places`.
FirstLine JudgeFirstLine(std::span<const CsvRecord> records, std::span<const Field> columns,
                         std::span<const size_t> places);

}  // namespace lakewake::sql
