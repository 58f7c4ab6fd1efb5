#include "lakewake/sinks/kafka/value_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <utility>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/base/variant.h"
#include "lakewake/sinks/kafka/connect_schema.h"

namespace lakewake::sinks::kafka {
namespace {

constexpr int32_t kFirstDayOfYear0 = -719'528;
constexpr int32_t kFirstDayOfYear10000 = 2'932'897;
constexpr int64_t kDecimalWidth = 16;

// For text that needs no escapes.
void AddQuoted(std::string_view text, JsonBuffer& out) {
  out.Add('"');
  out.Add(text);
  out.Add('"');
}

void AddDecimalText(const arrow::Decimal128& value, size_t scale, JsonBuffer& out) {
  const arrow::Decimal128 magnitude = arrow::Decimal128::Abs(value);
  const fmt::format_int low_digits(magnitude.low_bits());
  const std::string all_digits = magnitude.high_bits() == 0 ? "" : magnitude.ToIntegerString();
  const std::string_view digits =
      all_digits.empty() ? std::string_view(low_digits.data(), low_digits.size()) : all_digits;
  const size_t whole = digits.size() - std::min(digits.size(), scale);
  out.Add('"');
  if (value.IsNegative()) out.Add('-');
  out.Add(whole == 0 ? "0" : digits.substr(0, whole));
  if (scale > 0) out.Add('.');
  for (size_t count = digits.size(); count < scale; ++count) out.Add('0');
  out.Add(digits.substr(whole));
  out.Add('"');
}

// The fewest bytes of two's complement, the most significant first, as Java's BigInteger has them.
void AddDecimalBytes(const uint8_t* little_endian, JsonBuffer& out) {
  std::array<char, kDecimalWidth> bytes{};
  std::reverse_copy(little_endian, little_endian + kDecimalWidth, bytes.begin());
  size_t start = 0;
  const auto sign_of = [](char byte) { return static_cast<uint8_t>(byte) < 0x80 ? '\x00' : '\xff'; };
  while (start + 1 < bytes.size() && bytes[start] == sign_of(bytes[start + 1])) ++start;
  AddQuoted(ToBase64({bytes.data() + start, bytes.size() - start}), out);
}

void AddDigits(unsigned number, size_t count, JsonBuffer& out) {
  char* digits = out.Extend(count);
  for (; count > 0; number /= 10) digits[--count] = static_cast<char>('0' + number % 10);
}

// ISO 8601 gives a sign to a year that does not fit four digits.
void AddDate(int64_t days, JsonBuffer& out) {
  if (days < kFirstDayOfYear0 || days >= kFirstDayOfYear10000) {
    if (days > 0) out.Add('+');
    out.Add(FormatDate(days));
    return;
  }
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  AddDigits(static_cast<int>(date.year()), 4, out);
  out.Add('-');
  AddDigits(static_cast<unsigned>(date.month()), 2, out);
  out.Add('-');
  AddDigits(static_cast<unsigned>(date.day()), 2, out);
}

// SQL keeps its infinite dates and times as the largest number and its negative.
bool AddIfInfinite(int64_t units, int64_t largest, JsonBuffer& out) {
  if (units != largest && units != -largest) return false;
  AddQuoted(units < 0 ? "-infinity" : "infinity", out);
  return true;
}

void AddDateText(int32_t days, JsonBuffer& out) {
  if (AddIfInfinite(days, INT32_MAX, out)) return;
  out.Add('"');
  AddDate(days, out);
  out.Add('"');
}

}  // namespace

ValueWriter::ValueWriter(const Field& field, const RecordFormat& format, std::string column)
    : column_(std::move(column)),
      label_(',' + QuotedName(field.name) + ':'),
      format_(format),
      declared_type_(field.type->id()),
      is_string_(IsConnectString(field)) {
  for (const Field& child : field.children) children_.emplace_back(child, format, column_);
}

void ValueWriter::Bind(const std::shared_ptr<arrow::ArrayData>& array) {
  const auto buffer = [&array](size_t i) {
    return i < array->buffers.size() && array->buffers[i] ? array->buffers[i]->data() : nullptr;
  };
  array_ = array;
  variants_ = HasVariantShape(*array->type) ? arrow::MakeArray(array) : nullptr;
  type_ = array->type->id();
  offset_ = array->offset;
  validity_ = buffer(0);
  values_ = buffer(1);
  bytes_ = reinterpret_cast<const char*>(buffer(2));
  if (type_ == arrow::Type::DECIMAL128) scale_ = DecimalScale(*array->type);
  const auto& parts = type_ == arrow::Type::MAP ? array->child_data.at(0)->child_data : array->child_data;
  for (size_t i = 0; i < parts.size(); ++i) children_.at(i).Bind(parts[i]);
}

bool ValueWriter::IsNull(int64_t row) const {
  return validity_ != nullptr ? !arrow::bit_util::GetBit(validity_, offset_ + row) : type_ == arrow::Type::NA;
}

template <typename T>
const T& ValueWriter::At(int64_t row) const {
  return reinterpret_cast<const T*>(values_)[offset_ + row];
}

std::string_view ValueWriter::BytesAt(int64_t row) const {
  if (type_ != arrow::Type::FIXED_SIZE_BINARY) return {bytes_ + At<int32_t>(row), bytes_ + At<int32_t>(row + 1)};
  const size_t width = array_->type->byte_width();
  return {reinterpret_cast<const char*>(values_) + (offset_ + row) * width, width};
}

template <typename Real>
void ValueWriter::WriteReal(Real value, JsonBuffer& out) const {
  if (std::isfinite(value)) {
    // Readers take a number without a point or an exponent for an integer, which has no negative zero.
    const size_t start = out.view().size();
    out.AddNumber(value);
    if (out.view().find_first_of(".e", start) == std::string_view::npos) out.Add(".0");
    return;
  }
  const char* infinity = value < 0 ? "-Infinity" : "Infinity";
  const char* text = std::isnan(value) ? "NaN" : infinity;
  if (!format_.allows_nonfinite) {
    throw DataError(
        fmt::format("The column '{}' holds {}, for which JSON has no number. The option "
                    "nonfinite.floats=true sends it as a string, but Kafka Connect reads that as 0.",
                    column_, text));
  }
  AddQuoted(text, out);
}

void ValueWriter::WriteTimestamp(int64_t units, JsonBuffer& out) const {
  if (format_.has_schemas && !is_string_) {
    // Debezium has numbers of its own for the infinities.
    if (units == INT64_MAX) units = 9'223'372'036'825'200'000;
    if (units == -INT64_MAX) units = -9'223'372'036'832'400'000;
    out.AddNumber(units);
    return;
  }
  if (AddIfInfinite(units, INT64_MAX, out)) return;
  const int64_t per_second = UnitsPerSecond(*array_->type);
  const int64_t per_day = per_second * kSecondsPerDay;
  out.Add('"');
  AddDate(FloorDivide(units, per_day), out);
  out.Add('T');
  out.Add(FormatTimeOfDay((units % per_day + per_day) % per_day, per_second));
  out.Add(is_string_ ? "Z\"" : "\"");
}

// Most readers of JSON would keep only one of the two values.
void ValueWriter::RequireDistinctKeys(int64_t begin, int64_t end) const {
  if (end - begin < 2) return;
  std::vector<std::string_view> keys;
  for (int64_t item = begin; item < end; ++item) keys.push_back(children_[0].BytesAt(item));
  std::ranges::sort(keys);
  if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end())
    throw DataError(
        fmt::format("The column '{}' holds a map that has the key '{}' twice.", column_, Printable(*twice)));
}

void ValueWriter::WriteItems(int64_t row, JsonBuffer& out) const {
  const bool is_map = type_ == arrow::Type::MAP;
  const bool is_object = is_map && children_[0].is_string_;
  const bool has_pairs = is_map && !is_object;
  const int64_t shift = is_map ? array_->child_data[0]->offset : 0;
  if (is_object && arrow::is_base_binary_like(children_[0].type_))
    RequireDistinctKeys(At<int32_t>(row) + shift, At<int32_t>(row + 1) + shift);
  out.Add(is_object ? '{' : '[');
  for (int64_t item = At<int32_t>(row); item < At<int32_t>(row + 1); ++item) {
    if (item > At<int32_t>(row)) out.Add(',');
    if (has_pairs) out.Add('[');
    children_[0].Write(item + shift, out);
    if (!is_map) continue;
    out.Add(is_object ? ':' : ',');
    children_[1].Write(item + shift, out);
    if (has_pairs) out.Add(']');
  }
  out.Add(is_object ? '}' : ']');
}

// A schema cannot describe a value of any shape, so with schemas the JSON travels as a string.
void ValueWriter::WriteVariant(int64_t row, JsonBuffer& out) const {
  std::string json;
  if (const auto variant = FindVariant(*variants_, row)) {
    AppendVariantJson(*variant, json);
  } else {
    JsonBuffer plain_struct;
    WriteObject(children_, offset_ + row, plain_struct);
    json = plain_struct.view();
  }
  if (!format_.has_schemas) {
    out.Add(json);
  } else if (!out.AddString(json)) {
    throw DataError(fmt::format("The column '{}' holds text that is not UTF-8, which JSON cannot hold.", column_));
  }
}

void ValueWriter::WriteObject(std::span<const ValueWriter> members, int64_t row, JsonBuffer& out) {
  out.Add('{');
  for (size_t skipped = 1; const ValueWriter& member : members) {
    out.Add(std::string_view(member.label_).substr(std::exchange(skipped, 0)));
    member.Write(row, out);
  }
  out.Add('}');
}

void ValueWriter::Write(int64_t row, JsonBuffer& out) const {
  using arrow::Type;
  if (IsNull(row)) {
    out.Add("null");
    return;
  }
  switch (type_) {
    case Type::BOOL: out.Add(arrow::bit_util::GetBit(values_, offset_ + row) ? "true" : "false"); break;
    case Type::INT8: out.AddNumber(At<int8_t>(row)); break;
    case Type::INT16: out.AddNumber(At<int16_t>(row)); break;
    case Type::INT32: out.AddNumber(At<int32_t>(row)); break;
    case Type::INT64: out.AddNumber(At<int64_t>(row)); break;
    case Type::FLOAT:
      declared_type_ == Type::DOUBLE ? WriteReal<double>(At<float>(row), out) : WriteReal(At<float>(row), out);
      break;
    case Type::DOUBLE: WriteReal(At<double>(row), out); break;
    case Type::DECIMAL128: {
      const uint8_t* value = values_ + (offset_ + row) * kDecimalWidth;
      format_.has_schemas ? AddDecimalBytes(value, out) : AddDecimalText(arrow::Decimal128(value), scale_, out);
      break;
    }
    case Type::DATE32:
      format_.has_schemas ? out.AddNumber(At<int32_t>(row)) : AddDateText(At<int32_t>(row), out);
      break;
    case Type::TIME64:
      format_.has_schemas ? out.AddNumber(At<int64_t>(row))
                          : AddQuoted(FormatTimeOfDay(At<int64_t>(row), UnitsPerSecond(*array_->type)), out);
      break;
    case Type::TIMESTAMP: WriteTimestamp(At<int64_t>(row), out); break;
    case Type::STRING:
      if (out.AddString(BytesAt(row))) break;
      throw DataError(fmt::format("The column '{}' holds text that is not UTF-8, which JSON cannot hold.", column_));
    case Type::BINARY:
    case Type::FIXED_SIZE_BINARY: AddQuoted(ToBase64(BytesAt(row)), out); break;
    case Type::STRUCT: variants_ ? WriteVariant(row, out) : WriteObject(children_, offset_ + row, out); break;
    case Type::LIST:
    case Type::MAP: WriteItems(row, out); break;
    default:
      throw UnsupportedError(fmt::format("The column '{}' arrives as {}, which a Kafka sink cannot send.", column_,
                                         array_->type->ToString()));
  }
}

}  // namespace lakewake::sinks::kafka
