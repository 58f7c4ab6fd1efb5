#include "lakewake/base/value_text.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "lakewake/base/crypto.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/base/utf8.h"
#include "lakewake/base/variant.h"

namespace lakewake {
namespace {

using arrow::Type;

template <typename T>
T NumberAt(const arrow::Array& array, int64_t row) {
  return array.data()->GetValues<T>(1)[row];
}

void AppendInteger(int64_t value, std::string& out) {
  const fmt::format_int digits(value);
  out.append(digits.data(), digits.size());
}

template <typename Real>
void AppendReal(Real value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : (value < 0 ? "-Infinity" : "Infinity");  // NOLINT(*-nested-conditional-operator)
    return;
  }
  const size_t start = out.size();
  fmt::format_to(std::back_inserter(out), "{}", value);
  if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
}

// Arrow would write small values with an exponent.
void AppendDecimal(const arrow::Decimal128& value, size_t scale, std::string& out) {
  std::string digits = value.ToIntegerString();
  if (value.IsNegative()) {
    out += '-';
    digits.erase(0, 1);
  }
  if (scale > 0) {
    if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
    digits.insert(digits.size() - scale, 1, '.');
  }
  out += digits;
}

// SQL keeps its infinite dates and times as the largest number and its negative.
template <typename Units>
bool AppendIfInfinite(Units units, std::string& out) {
  constexpr Units kInfinity = std::numeric_limits<Units>::max();
  if (units != kInfinity && units != -kInfinity) return false;
  out += units < 0 ? "-infinity" : "infinity";
  return true;
}

void AppendTimestamp(const arrow::Array& array, int64_t row, std::string& out) {
  if (AppendIfInfinite(NumberAt<int64_t>(array, row), out)) return;
  const auto& type = static_cast<const arrow::TimestampType&>(*array.type());
  out += FormatDateTime(NumberAt<int64_t>(array, row), UnitsPerSecond(type), 'T');
  if (!type.timezone().empty()) out += 'Z';
}

// Writes an interval as an ISO 8601 duration, such as P14M2D.
void AppendInterval(const arrow::MonthDayNanoIntervalArray& array, int64_t row, std::string& out) {
  const auto [months, days, nanos] = array.GetValue(row);
  out += 'P';
  if (months != 0) out += fmt::format("{}M", months);
  if (days != 0) out += fmt::format("{}D", days);
  if (nanos == 0 && (months != 0 || days != 0)) return;
  std::string fraction = fmt::format(".{:09}", std::abs(nanos % kNanosPerSecond));
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  out += fmt::format("T{}{}{}S", nanos < 0 ? "-" : "", std::abs(nanos / kNanosPerSecond), fraction);
}

void AppendStruct(const arrow::StructArray& structs, int64_t row, std::string& out) {
  if (const auto variant = FindVariant(structs, row)) {
    AppendVariantJson(*variant, out);
    return;
  }
  out += '{';
  for (int field = 0; field < structs.num_fields(); ++field) {
    if (field > 0) out += ',';
    AppendJsonString(structs.type()->field(field)->name(), out);
    out += ':';
    AppendJson(*structs.field(field), row, out);
  }
  out += '}';
}

template <typename Lists>
void AppendList(const Lists& lists, int64_t row, std::string& out) {
  out += '[';
  for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
    if (at > lists.value_offset(row)) out += ',';
    AppendJson(*lists.values(), at, out);
  }
  out += ']';
}

void AppendMap(const arrow::MapArray& maps, int64_t row, std::string& out) {
  out += '{';
  for (int64_t at = maps.value_offset(row); at < maps.value_offset(row + 1); ++at) {
    if (at > maps.value_offset(row)) out += ',';
    std::string key;
    AppendText(*maps.keys(), at, key);
    AppendJsonString(key, out);
    AppendJson(*maps.items(), at, out += ':');
  }
  out += '}';
}

// A union is written as a struct with the one member that it holds.
void AppendUnion(const arrow::SparseUnionArray& unions, int64_t row, std::string& out) {
  const int member = unions.child_id(row);
  AppendJsonString(unions.type()->field(member)->name(), out += '{');
  AppendJson(*unions.field(member), row, out += ':');
  out += '}';
}

bool IsBareInJson(const arrow::Array& array, int64_t row) {
  const Type::type id = array.type_id();
  if (id == Type::FLOAT) return std::isfinite(NumberAt<float>(array, row));
  if (id == Type::DOUBLE) return std::isfinite(NumberAt<double>(array, row));
  // SQL's sums and counts come as decimals without a fraction, which JSON holds exactly.
  if (id == Type::DECIMAL128) return DecimalScale(*array.type()) == 0;
  return id == Type::BOOL || arrow::is_integer(id) || arrow::is_nested(id);
}

// The text of a variant's value for which JSON has no type of its own.
std::string VariantText(const VariantValue& value) {
  using Kind = VariantValue::Kind;
  const auto units = static_cast<int64_t>(value.number);
  const int64_t per_second = value.scale == 9 ? kNanosPerSecond : kMicrosPerSecond;
  switch (value.kind) {
    case Kind::kDate: return FormatDate(units);
    case Kind::kTime: return FormatTimeOfDay(units, per_second);
    case Kind::kInstant: return FormatDateTime(units, per_second, 'T') + 'Z';
    case Kind::kLocalTimestamp: return FormatDateTime(units, per_second, 'T');
    case Kind::kUuid: return FormatUuid(value.bytes);
    default: return ToBase64(value.bytes);
  }
}

void AppendVariantReal(const VariantValue& value, std::string& out, const VariantJsonRules& rules) {
  const bool is_quoted =
      !std::isfinite(value.real) || (rules.quotes_negative_zero && value.real == 0 && std::signbit(value.real));
  if (is_quoted) out += '"';
  value.kind == VariantValue::Kind::kFloat ? AppendReal(static_cast<float>(value.real), out)
                                           : AppendReal(value.real, out);
  if (is_quoted) out += '"';
}

}  // namespace

void AppendVariantJson(const VariantValue& value, std::string& out, const VariantJsonRules& rules) {
  using Kind = VariantValue::Kind;
  const auto append_string = rules.append_string != nullptr ? rules.append_string : AppendJsonString;
  const bool is_object = value.kind == Kind::kObject;
  switch (value.kind) {
    case Kind::kNull: out += "null"; break;
    case Kind::kBoolean: out += value.number != 0 ? "true" : "false"; break;
    case Kind::kExactNumber:
      AppendDecimal({static_cast<int64_t>(value.number >> 64), static_cast<uint64_t>(value.number)}, value.scale, out);
      break;
    case Kind::kFloat:
    case Kind::kDouble: AppendVariantReal(value, out, rules); break;
    case Kind::kString: append_string(value.bytes, out); break;
    case Kind::kArray:
    case Kind::kObject:
      out += is_object ? '{' : '[';
      for (const VariantValue& child : value.children) {
        if (&child != value.children.data()) out += ',';
        if (is_object) {
          append_string(child.key, out);
          out += ':';
        }
        AppendVariantJson(child, out, rules);
      }
      out += is_object ? '}' : ']';
      break;
    default: append_string(VariantText(value), out);
  }
}

void AppendText(const arrow::Array& array, int64_t row, std::string& out) {
  switch (array.type_id()) {
    case Type::BOOL: out += static_cast<const arrow::BooleanArray&>(array).Value(row) ? "true" : "false"; break;
    case Type::INT8: AppendInteger(NumberAt<int8_t>(array, row), out); break;
    case Type::INT16: AppendInteger(NumberAt<int16_t>(array, row), out); break;
    case Type::INT32: AppendInteger(NumberAt<int32_t>(array, row), out); break;
    case Type::INT64: AppendInteger(NumberAt<int64_t>(array, row), out); break;
    case Type::FLOAT: AppendReal(NumberAt<float>(array, row), out); break;
    case Type::DOUBLE: AppendReal(NumberAt<double>(array, row), out); break;
    case Type::DECIMAL128:
      AppendDecimal(arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(array).GetValue(row)),
                    DecimalScale(*array.type()), out);
      break;
    case Type::DATE32:
      if (!AppendIfInfinite(NumberAt<int32_t>(array, row), out)) out += FormatDate(NumberAt<int32_t>(array, row));
      break;
    case Type::TIME64: out += FormatTimeOfDay(NumberAt<int64_t>(array, row), UnitsPerSecond(*array.type())); break;
    case Type::TIMESTAMP: AppendTimestamp(array, row, out); break;
    case Type::INTERVAL_MONTH_DAY_NANO:
      AppendInterval(static_cast<const arrow::MonthDayNanoIntervalArray&>(array), row, out);
      break;
    case Type::STRING: out += static_cast<const arrow::StringArray&>(array).GetView(row); break;
    case Type::BINARY: out += ToHex(static_cast<const arrow::BinaryArray&>(array).GetView(row)); break;
    case Type::FIXED_SIZE_BINARY:
      out += ToHex(static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row));
      break;
    case Type::STRUCT: AppendStruct(static_cast<const arrow::StructArray&>(array), row, out); break;
    case Type::LIST: AppendList(static_cast<const arrow::ListArray&>(array), row, out); break;
    case Type::FIXED_SIZE_LIST: AppendList(static_cast<const arrow::FixedSizeListArray&>(array), row, out); break;
    case Type::MAP: AppendMap(static_cast<const arrow::MapArray&>(array), row, out); break;
    case Type::SPARSE_UNION: AppendUnion(static_cast<const arrow::SparseUnionArray&>(array), row, out); break;
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      AppendText(*coded.dictionary(), coded.GetValueIndex(row), out);
      break;
    }
    default: out += Unwrap(array.GetScalar(row))->ToString();
  }
}

void AppendJson(const arrow::Array& array, int64_t row, std::string& out) {
  if (array.IsNull(row)) {
    out += "null";
  } else if (IsBareInJson(array, row)) {
    AppendText(array, row, out);
  } else {
    std::string text;
    AppendText(array, row, text);
    AppendJsonString(text, out);
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    if (!next.is_valid) {
      out += "\\ufffd";
    } else if (next.code == '"' || next.code == '\\') {
      out += {'\\', text[0]};
    } else if (next.code == '\n') {
      out += "\\n";
    } else if ((next.code < ' ' || next.code > '~') && IsControlCharacter(next.code)) {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<uint32_t>(next.code));
    } else {
      out += text.substr(0, next.size);
    }
    text.remove_prefix(next.size);
  }
  out += '"';
}

}  // namespace lakewake
