#include "lakewake/base/literal.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "lakewake/base/bytes.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"

namespace lakewake {
namespace {

using arrow::Type;

[[noreturn]] void Mismatch(const Literal& literal, const arrow::DataType& type) {
  const auto* text = std::get_if<std::string>(&literal.value);
  throw MalformedData(fmt::format("the partition or default value {}is not of type {}",
                                  text != nullptr ? "'" + *text + "' " : "", type.ToString()));
}

template <typename T>
const T& Expect(const Literal& literal, const arrow::DataType& type) {
  if (const auto* value = std::get_if<T>(&literal.value)) return *value;
  Mismatch(literal, type);
}

std::optional<int64_t> ParseUnits(const std::string& text, const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      if (EqualsIgnoringCase(text, "true")) return 1;
      return EqualsIgnoringCase(text, "false") ? std::optional<int64_t>(0) : std::nullopt;
    case Type::DATE32: {
      const auto seconds = ParseDateTime(text, 1);
      return seconds ? std::optional(FloorDivide(*seconds, kSecondsPerDay)) : std::nullopt;
    }
    case Type::TIME64: return ParseTimeOfDay(text);
    case Type::TIMESTAMP: return ParseDateTime(text, UnitsPerSecond(type));
    default: return ParseInteger(text);
  }
}

template <typename Builder, typename Value = Builder::value_type>
arrow::Status AppendUnits(const Literal& literal, arrow::ArrayBuilder& builder) {
  const TypePtr type = builder.type();
  const auto* text = std::get_if<std::string>(&literal.value);
  const auto units = text != nullptr ? ParseUnits(*text, *type) : Expect<int64_t>(literal, *type);
  if (!units || static_cast<int64_t>(static_cast<Value>(*units)) != *units) Mismatch(literal, *type);
  return static_cast<Builder&>(builder).Append(static_cast<Value>(*units));
}

template <typename Builder>
arrow::Status AppendReal(const Literal& literal, arrow::ArrayBuilder& builder) {
  using Value = Builder::value_type;
  Value number = 0;
  if (const auto* text = std::get_if<std::string>(&literal.value)) {
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
    if (error != std::errc() || end != text->data() + text->size()) Mismatch(literal, *builder.type());
  } else if (const auto* whole = std::get_if<int64_t>(&literal.value)) {
    number = static_cast<Value>(*whole);
  } else {
    number = static_cast<Value>(Expect<double>(literal, *builder.type()));
  }
  return static_cast<Builder&>(builder).Append(number);
}

arrow::Status AppendDecimal(const Literal& literal, arrow::ArrayBuilder& builder) {
  const TypePtr type = builder.type();
  arrow::Decimal128 number;
  int32_t precision = 0;
  int32_t scale = 0;
  const int32_t wanted_scale = DecimalScale(*type);
  if (!arrow::Decimal128::FromString(Expect<std::string>(literal, *type), &number, &precision, &scale).ok() ||
      std::abs(scale - wanted_scale) > arrow::Decimal128::kMaxScale) {
    Mismatch(literal, *type);
  }
  return static_cast<arrow::Decimal128Builder&>(builder).Append(Unwrap(number.Rescale(scale, wanted_scale)));
}

void Append(const Literal& literal, arrow::ArrayBuilder& builder);

arrow::Status AppendNested(const Literal& literal, arrow::ArrayBuilder& builder) {
  const TypePtr type = builder.type();
  const auto& items = Expect<Literal::Items>(literal, *type);
  if (type->id() == Type::STRUCT) {
    if (std::ssize(items) != builder.num_children()) Mismatch(literal, *type);
    for (int i = 0; i < builder.num_children(); ++i) Append(items[i], *builder.child(i));
    return static_cast<arrow::StructBuilder&>(builder).Append();
  }
  if (type->id() == Type::LIST) {
    auto& list = static_cast<arrow::ListBuilder&>(builder);
    Check(list.Append());
    for (const Literal& item : items) Append(item, *list.value_builder());
  } else {
    auto& map = static_cast<arrow::MapBuilder&>(builder);
    Check(map.Append());
    for (size_t i = 0; i < items.size(); ++i) Append(items[i], i % 2 == 0 ? *map.key_builder() : *map.item_builder());
  }
  return arrow::Status::OK();
}

arrow::Status AppendValue(const Literal& literal, arrow::ArrayBuilder& builder) {
  const TypePtr type = builder.type();
  switch (type->id()) {
    case Type::BOOL: return AppendUnits<arrow::BooleanBuilder>(literal, builder);
    case Type::INT8: return AppendUnits<arrow::Int8Builder>(literal, builder);
    case Type::INT16: return AppendUnits<arrow::Int16Builder>(literal, builder);
    case Type::INT32: return AppendUnits<arrow::Int32Builder>(literal, builder);
    case Type::INT64: return AppendUnits<arrow::Int64Builder>(literal, builder);
    case Type::DATE32: return AppendUnits<arrow::Date32Builder>(literal, builder);
    case Type::TIME64: return AppendUnits<arrow::Time64Builder>(literal, builder);
    case Type::TIMESTAMP: return AppendUnits<arrow::TimestampBuilder>(literal, builder);
    case Type::FLOAT: return AppendReal<arrow::FloatBuilder>(literal, builder);
    case Type::DOUBLE: return AppendReal<arrow::DoubleBuilder>(literal, builder);
    case Type::DECIMAL128: return AppendDecimal(literal, builder);
    case Type::STRING:
    case Type::BINARY: return static_cast<arrow::BinaryBuilder&>(builder).Append(Expect<std::string>(literal, *type));
    case Type::FIXED_SIZE_BINARY:
      if (std::ssize(Expect<std::string>(literal, *type)) != type->byte_width()) Mismatch(literal, *type);
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(Expect<std::string>(literal, *type));
    case Type::STRUCT:
    case Type::LIST:
    case Type::MAP: return AppendNested(literal, builder);
    default: Mismatch(literal, *type);
  }
}

void Append(const Literal& literal, arrow::ArrayBuilder& builder) {
  Check(literal.is_null() ? builder.AppendNull() : AppendValue(literal, builder));
}

}  // namespace

ArrayPtr Repeat(const Literal& literal, const TypePtr& type, int64_t length) {
  if (literal.is_null()) return Unwrap(arrow::MakeArrayOfNull(type, length));
  const auto builder = Unwrap(arrow::MakeBuilder(type));
  Append(literal, *builder);
  ArrayPtr one = Unwrap(builder->Finish());
  if (length == 1) return one;
  return Unwrap(arrow::MakeArrayFromScalar(*Unwrap(one->GetScalar(0)), length));
}

BatchPtr MakeBatch(const arrow::FieldVector& columns, const std::vector<Literal::Items>& rows) {
  arrow::ArrayVector arrays;
  for (const auto& column : columns) {
    const auto builder = Unwrap(arrow::MakeBuilder(column->type()));
    for (const Literal::Items& row : rows) Append(row.at(arrays.size()), *builder);
    arrays.push_back(Unwrap(builder->Finish()));
  }
  return arrow::RecordBatch::Make(arrow::schema(columns), std::ssize(rows), std::move(arrays));
}

Literal ValueAt(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  const arrow::ArrayData& data = *array.data();
  Literal::Items items;
  switch (array.type_id()) {
    case Type::BOOL: return {int64_t{static_cast<const arrow::BooleanArray&>(array).Value(row)}};
    case Type::FLOAT: return {double{data.GetValues<float>(1)[row]}};
    case Type::DOUBLE: return {data.GetValues<double>(1)[row]};
    case Type::DECIMAL128: return {static_cast<const arrow::Decimal128Array&>(array).FormatValue(row)};
    case Type::STRING:
    case Type::BINARY: return {static_cast<const arrow::BinaryArray&>(array).GetString(row)};
    case Type::FIXED_SIZE_BINARY: return {static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(row)};
    case Type::STRUCT:
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(array).fields())
        items.push_back(ValueAt(*field, row));
      return {std::move(items)};
    case Type::LIST:
    case Type::MAP: {
      const auto& lists = static_cast<const arrow::ListArray&>(array);
      for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
        Literal item = ValueAt(*lists.values(), at);
        if (array.type_id() == Type::LIST) {
          items.push_back(std::move(item));
        } else {
          std::ranges::move(item.items(), std::back_inserter(items));
        }
      }
      return {std::move(items)};
    }
    default: {
      const int64_t width = array.type()->byte_width();
      return {SignedLittleEndian({data.GetValues<char>(1, (data.offset + row) * width), static_cast<size_t>(width)})};
    }
  }
}

void AppendKey(const Literal& literal, std::string& key) {
  const auto out = std::back_inserter(key);
  if (const auto* whole = std::get_if<int64_t>(&literal.value)) {
    fmt::format_to(out, "i{}", *whole);
  } else if (const auto* real = std::get_if<double>(&literal.value)) {
    fmt::format_to(out, "r{}", std::isnan(*real) ? NAN : *real);
  } else if (const auto* text = std::get_if<std::string>(&literal.value)) {
    fmt::format_to(out, "s{}:{}", text->size(), *text);
  } else if (const auto* items = std::get_if<Literal::Items>(&literal.value)) {
    key += '(';
    for (const Literal& item : *items) AppendKey(item, key);
  }
  key += ';';
}

}  // namespace lakewake
