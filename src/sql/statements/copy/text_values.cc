#include "lakewake/sql/statements/copy/text_values.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <string_view>

#include "lakewake/sql/column_types.h"
#include "lakewake/sql/script.h"

namespace lakewake::sql {
namespace {

std::string Refusal(const std::string& text, const Field& column, std::string_view problem) {
  return fmt::format("error({} || {} || {})", QuoteString("The value '"), text,
                     QuoteString(fmt::format("' in column '{}' {}", column.name, problem)));
}

std::string ReadTime(const std::string& text, const Field& column, const TextFormats& formats) {
  const std::string type = SqlType(column);
  const bool is_date = column.type->id() == arrow::Type::DATE32;
  std::string parsed = fmt::format("TRY_CAST({} AS {})", text, type);
  if (const std::string& format = is_date ? formats.date : formats.timestamp; !format.empty()) {
    parsed = fmt::format("CAST(try_strptime({}, {}) AS {})", text, QuoteString(format), type);
  } else {
    if (type == "TIMESTAMP" || type == "TIMESTAMP_NS") {
      parsed = fmt::format(R"(if(regexp_matches({0}, ':.*[-+]\d'), TRY_CAST({0} AS {1})::{2}, {3}))", text,
                           type == "TIMESTAMP" ? "TIMESTAMPTZ" : "TIMESTAMPTZ_NS", type, parsed);
    }
    parsed = fmt::format(R"(if(regexp_matches({}, '^\s*\d{{1,3}}\D'), NULL, {}))", text, parsed);
  }
  const char* problem =
      is_date ? "is no date like 2026-01-31. Give its layout, as in DATEFORMAT '%d/%m/%y'."
              : "is no time like 2026-01-31 12:00:00. Give its layout, as in TIMESTAMPFORMAT '%d/%m/%y %H:%M'.";
  return fmt::format("if({} IS NULL, NULL, coalesce({}, {}))", text, parsed, Refusal(text, column, problem));
}

std::string ReadBinary(const std::string& text, const Field& column, const TextFormats& formats) {
  if (formats.binary == "hex") return fmt::format("from_hex({})", text);
  if (formats.binary == "escape") return text + "::BLOB";
  return fmt::format(
      "if(regexp_full_match({0}, '([0-9a-fA-F]{{2}})+'), {1}, {0}::BLOB)", text,
      Refusal(text, column, "may be hexadecimal, or the bytes themselves. Give BINARY_FORMAT 'hex' or 'escape'."));
}

// JSON's numbers are doubles, so it is used only for what the plain cast gets wrong: escapes, and maps.
std::string ReadNested(const std::string& text, const std::string& type) {
  return fmt::format(R"(if(regexp_matches({0}, '{2}') AND json_valid({0}), {0}::JSON::{1}, {0}::{1}))", text, type,
                     type.find("MAP(") == std::string::npos ? R"(\\)" : R"(\\|":)");
}

}  // namespace

std::optional<std::string> ReadFromText(const std::string& text, const Field& column, const TextFormats& formats) {
  switch (column.type->id()) {
    case arrow::Type::BOOL: return fmt::format("trim({})::BOOLEAN", text);
    case arrow::Type::DATE32:
    case arrow::Type::TIMESTAMP: return ReadTime(text, column, formats);
    case arrow::Type::BINARY:
    case arrow::Type::FIXED_SIZE_BINARY: return ReadBinary(text, column, formats);
    case arrow::Type::LIST:
    case arrow::Type::MAP:
    case arrow::Type::STRUCT: return ReadNested(text, SqlType(column));
    default: return std::nullopt;
  }
}

}  // namespace lakewake::sql
