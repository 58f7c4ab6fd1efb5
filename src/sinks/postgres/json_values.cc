#include "lakewake/sinks/postgres/json_values.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <vector>

#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/base/variant.h"
#include "lakewake/sinks/postgres/names.h"

namespace lakewake::sinks::postgres {
namespace {

using arrow::Type;

template <typename T>
T StoredNumber(const arrow::Array& array, int64_t row) {
  return array.data()->GetValues<T>(1)[row];
}

template <typename T>
void AppendJsonInteger(const arrow::Array& array, int64_t row, std::string& out) {
  const fmt::format_int digits(+StoredNumber<T>(array, row));
  out.append(digits.data(), digits.size());
}

template <typename Real>
void AppendJsonReal(Real value, std::string& out) {
  if (std::isnan(value)) {
    out += R"("NaN")";
  } else if (std::isinf(value)) {
    out += value < 0 ? R"("-Infinity")" : R"("Infinity")";
  } else if (value == 0 && std::signbit(value)) {
    out += R"("-0.0")";
  } else {
    fmt::format_to(std::back_inserter(out), "{}", value);
  }
}

void AppendJsonText(std::string_view text, std::string& out) {
  RequireStorableText(text);
  out += '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) < ' ') {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') out += '\\';
    out += byte;
  }
  out += '"';
}

// In the form that a cast to bytea reads.
template <typename Binaries>
void AppendJsonBytes(const arrow::Array& array, int64_t row, std::string& out) {
  fmt::format_to(std::back_inserter(out), R"("\\x{}")", ToHex(static_cast<const Binaries&>(array).GetView(row)));
}

// SQL keeps its infinite dates and times as the largest number and its negative. Empty for any other.
template <typename Units>
std::string_view InfinityText(Units units) {
  if (units == std::numeric_limits<Units>::max()) return "infinity";
  return units == -std::numeric_limits<Units>::max() ? "-infinity" : "";
}

std::string DateText(int32_t days) {
  const std::string_view infinity = InfinityText(days);
  return infinity.empty() ? FormatDate(days) : std::string(infinity);
}

std::string TimestampText(int64_t units, const arrow::TimestampType& type) {
  if (const std::string_view infinity = InfinityText(units); !infinity.empty()) return std::string(infinity);
  return FormatDateTime(units, UnitsPerSecond(type), 'T') + (type.timezone().empty() ? "" : "Z");
}

void AppendJsonStruct(const arrow::StructArray& structs, int64_t row, std::string& out) {
  if (const auto variant = FindVariant(structs, row)) {
    AppendVariantJson(*variant, out, {.append_string = AppendJsonText, .quotes_negative_zero = true});
    return;
  }
  out += '{';
  for (int field = 0; field < structs.num_fields(); ++field) {
    if (field > 0) out += ',';
    AppendJsonText(structs.type()->field(field)->name(), out);
    AppendJsonValue(*structs.field(field), row, out += ':');
  }
  out += '}';
}

template <typename Lists>
void AppendJsonList(const Lists& lists, int64_t row, std::string& out) {
  const int64_t first = lists.value_offset(row);
  out += '[';
  for (int64_t at = first; at < first + lists.value_length(row); ++at) {
    if (at > first) out += ',';
    AppendJsonValue(*lists.values(), at, out);
  }
  out += ']';
}

void AppendJsonPairs(const arrow::MapArray& maps, int64_t row, std::string& out) {
  out += '[';
  for (int64_t at = maps.value_offset(row); at < maps.value_offset(row + 1); ++at) {
    if (at > maps.value_offset(row)) out += ',';
    AppendJsonValue(*maps.keys(), at, out += R"({"key":)");
    AppendJsonValue(*maps.items(), at, out += R"(,"value":)");
    out += '}';
  }
  out += ']';
}

void AppendJsonObject(const arrow::MapArray& maps, int64_t row, std::string& out) {
  const auto& keys = static_cast<const arrow::StringArray&>(*maps.keys());
  std::vector<std::string_view> seen;
  out += '{';
  for (int64_t at = maps.value_offset(row); at < maps.value_offset(row + 1); ++at) {
    if (!seen.empty()) out += ',';
    if (keys.IsNull(at)) throw UnfitValue("a map with a NULL key");
    AppendJsonText(seen.emplace_back(keys.GetView(at)), out);
    AppendJsonValue(*maps.items(), at, out += ':');
  }
  out += '}';
  std::ranges::sort(seen);
  if (const auto twice = std::ranges::adjacent_find(seen); twice != seen.end())
    throw UnfitValue(fmt::format("a map that has the key '{}' twice", Printable(*twice)));
}

void AppendJsonMap(const arrow::MapArray& maps, int64_t row, std::string& out) {
  if (maps.keys()->type_id() == Type::STRING) {
    AppendJsonObject(maps, row, out);
  } else {
    AppendJsonPairs(maps, row, out);
  }
}

}  // namespace

void RequireStorableText(std::string_view text) {
  if (IsStorableText(text)) return;
  throw UnfitValue(text.find('\0') != std::string_view::npos ? "text with a zero byte" : "text that is not UTF-8");
}

void AppendJsonValue(const arrow::Array& array, int64_t row, std::string& out) {
  if (array.IsNull(row)) {
    out += "null";
    return;
  }
  const arrow::DataType& type = *array.type();
  switch (type.id()) {
    case Type::BOOL: out += static_cast<const arrow::BooleanArray&>(array).Value(row) ? "true" : "false"; break;
    case Type::INT8: AppendJsonInteger<int8_t>(array, row, out); break;
    case Type::INT16: AppendJsonInteger<int16_t>(array, row, out); break;
    case Type::INT32: AppendJsonInteger<int32_t>(array, row, out); break;
    case Type::INT64: AppendJsonInteger<int64_t>(array, row, out); break;
    case Type::UINT8: AppendJsonInteger<uint8_t>(array, row, out); break;
    case Type::UINT16: AppendJsonInteger<uint16_t>(array, row, out); break;
    case Type::UINT32: AppendJsonInteger<uint32_t>(array, row, out); break;
    case Type::UINT64: AppendJsonInteger<uint64_t>(array, row, out); break;
    case Type::FLOAT: AppendJsonReal(StoredNumber<float>(array, row), out); break;
    case Type::DOUBLE: AppendJsonReal(StoredNumber<double>(array, row), out); break;
    case Type::DECIMAL128: out += static_cast<const arrow::Decimal128Array&>(array).FormatValue(row); break;
    case Type::DATE32: AppendJsonText(DateText(StoredNumber<int32_t>(array, row)), out); break;
    case Type::TIME64:
      AppendJsonText(FormatTimeOfDay(StoredNumber<int64_t>(array, row), UnitsPerSecond(type)), out);
      break;
    case Type::TIMESTAMP:
      AppendJsonText(TimestampText(StoredNumber<int64_t>(array, row), static_cast<const arrow::TimestampType&>(type)),
                     out);
      break;
    case Type::INTERVAL_MONTH_DAY_NANO: {
      const auto [months, days, nanos] = static_cast<const arrow::MonthDayNanoIntervalArray&>(array).GetValue(row);
      fmt::format_to(std::back_inserter(out), R"({{"months":{},"days":{},"nanoseconds":{}}})", months, days, nanos);
      break;
    }
    case Type::STRING: AppendJsonText(static_cast<const arrow::StringArray&>(array).GetView(row), out); break;
    case Type::BINARY: AppendJsonBytes<arrow::BinaryArray>(array, row, out); break;
    case Type::FIXED_SIZE_BINARY: AppendJsonBytes<arrow::FixedSizeBinaryArray>(array, row, out); break;
    case Type::STRUCT: AppendJsonStruct(static_cast<const arrow::StructArray&>(array), row, out); break;
    case Type::LIST: AppendJsonList(static_cast<const arrow::ListArray&>(array), row, out); break;
    case Type::FIXED_SIZE_LIST: AppendJsonList(static_cast<const arrow::FixedSizeListArray&>(array), row, out); break;
    case Type::MAP: AppendJsonMap(static_cast<const arrow::MapArray&>(array), row, out); break;
    default: throw UnfitValue(fmt::format("a value of the type {}", type.ToString()));
  }
}

}  // namespace lakewake::sinks::postgres
