// A shredded variant keeps some of its parts in ordinary columns. Each part is a group of two fields: `typed_value`
// holds the part if it has the type that the writer chose, and `value` holds it in the Variant encoding otherwise.
//   value        typed_value.id.value   typed_value.id.typed_value   the variant
//   {"n": 2}     null                   7                            {"id": 7, "n": 2}
//   null         "x"                    null                         {"id": "x"}
//   null         null                   null                         {}
#include "lakewake/files/variant_columns.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "lakewake/base/bytes.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/base/variant.h"

namespace lakewake {
namespace {

// Arrow restores the in-memory layout of the arrays in a file that it wrote. Text must stay apart from bytes here.
ArrayPtr InPlainLayout(const ArrayPtr& array) {
  using arrow::Type;
  const auto as = [&array](const TypePtr& type) { return InPlainLayout(Unwrap(arrow::compute::Cast(*array, type))); };
  const arrow::DataType& type = *array->type();
  switch (type.id()) {
    case Type::NA: return nullptr;
    case Type::EXTENSION: return InPlainLayout(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case Type::DICTIONARY: return as(static_cast<const arrow::DictionaryType&>(type).value_type());
    case Type::LARGE_STRING:
    case Type::STRING_VIEW: return as(arrow::utf8());
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW: return as(arrow::binary());
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST: return as(arrow::list(type.field(0)));
    case Type::DECIMAL32:
    case Type::DECIMAL64: return as(arrow::decimal128(DecimalPrecision(type), DecimalScale(type)));
    default: return array;
  }
}

std::shared_ptr<arrow::BinaryArray> EncodedPart(const arrow::StructArray& group, const std::string& name) {
  const ArrayPtr stored = group.GetFieldByName(name);
  const ArrayPtr part = stored ? InPlainLayout(stored) : nullptr;
  if (part && part->type_id() != arrow::Type::BINARY)
    throw UnsupportedError(fmt::format("its '{}' has the type {}, and must be binary", name, part->type()->ToString()));
  return std::static_pointer_cast<arrow::BinaryArray>(part);
}

// The kind and the scale of the values in a `typed_value` column.
VariantValue ShreddedKind(const arrow::DataType& type) {
  using arrow::Type;
  using Kind = VariantValue::Kind;
  switch (type.id()) {
    case Type::BOOL: return {.kind = Kind::kBoolean};
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::INT64: return {.kind = Kind::kExactNumber};
    case Type::DECIMAL128:
      if (DecimalScale(type) < 0 || DecimalScale(type) > 38) break;
      return {.kind = Kind::kExactNumber, .scale = static_cast<uint8_t>(DecimalScale(type))};
    case Type::FLOAT: return {.kind = Kind::kFloat};
    case Type::DOUBLE: return {.kind = Kind::kDouble};
    case Type::DATE32: return {.kind = Kind::kDate};
    case Type::TIME64:
      if (UnitsPerSecond(type) != kMicrosPerSecond) break;
      return {.kind = Kind::kTime, .scale = 6};
    case Type::TIMESTAMP:
      if (UnitsPerSecond(type) < kMicrosPerSecond) break;
      return {.kind = static_cast<const arrow::TimestampType&>(type).timezone().empty() ? Kind::kLocalTimestamp
                                                                                        : Kind::kInstant,
              .scale = static_cast<uint8_t>(UnitsPerSecond(type) == kMicrosPerSecond ? 6 : 9)};
    case Type::BINARY: return {.kind = Kind::kBinary};
    case Type::STRING: return {.kind = Kind::kString};
    case Type::FIXED_SIZE_BINARY:
      if (type.byte_width() != 16) break;
      return {.kind = Kind::kUuid};
    case Type::LIST: return {.kind = Kind::kArray};
    case Type::STRUCT: return {.kind = Kind::kObject};
    default: break;
  }
  throw UnsupportedError(fmt::format("it is shredded as {}, which is not a type of a variant", type.ToString()));
}

void ReadShreddedPrimitive(const arrow::Array& typed, int64_t row, VariantValue& value) {
  using arrow::Type;
  const arrow::ArrayData& data = *typed.data();
  switch (typed.type_id()) {
    case Type::BOOL: value.number = static_cast<const arrow::BooleanArray&>(typed).Value(row) ? 1 : 0; break;
    case Type::FLOAT: value.real = data.GetValues<float>(1)[row]; break;
    case Type::DOUBLE: value.real = data.GetValues<double>(1)[row]; break;
    case Type::BINARY:
    case Type::STRING: value.bytes = static_cast<const arrow::BinaryArray&>(typed).GetView(row); break;
    case Type::FIXED_SIZE_BINARY:
      value.bytes = static_cast<const arrow::FixedSizeBinaryArray&>(typed).GetView(row);
      break;
    case Type::DECIMAL128:
      value.number = LoadUnaligned<__int128>(static_cast<const arrow::Decimal128Array&>(typed).GetValue(row));
      break;
    default: {
      const size_t width = data.type->byte_width();
      value.number = SignedLittleEndian({data.GetValues<char>(1, 0) + (data.offset + row) * width, width});
    }
  }
  RequireValidPrimitive(value);
}

// One group of `value` and `typed_value`: the whole variant, a field of an object, or the element of an array.
class ShreddedGroup {
 public:
  ShreddedGroup(const arrow::StructArray& group, std::string key, int depth)
      : group_(group.data()), key_(std::move(key)), depth_(depth), encoded_(EncodedPart(group, "value")) {
    if (depth > kDeepestVariant) throw UnsupportedError("it is shredded too deeply");
    RequireKnownFields();
    if (const ArrayPtr typed = group.GetFieldByName("typed_value")) typed_ = InPlainLayout(typed);
    if (!typed_) return;
    const VariantValue sample = ShreddedKind(*typed_->type());
    kind_ = sample.kind;
    scale_ = sample.scale;
    if (kind_ == Kind::kArray) AddPart(static_cast<const arrow::ListArray&>(*typed_).values(), "");
    for (int i = 0; kind_ == Kind::kObject && i < typed_->num_fields(); ++i)
      AddPart(static_cast<const arrow::StructArray&>(*typed_).field(i), typed_->type()->field(i)->name());
    std::ranges::sort(parts_, {}, &ShreddedGroup::key_);
  }

  // Returns nothing if the value is missing, which is not the same as a variant's null.
  std::optional<VariantValue> Read(int64_t row, const VariantDictionary& dictionary) const {
    if (group_->IsNull(row)) return std::nullopt;
    const bool is_encoded = encoded_ && encoded_->IsValid(row);
    const bool is_typed = typed_ && typed_->IsValid(row);
    if (!is_encoded && !is_typed) return std::nullopt;
    VariantValue value =
        is_encoded ? dictionary.Decode(encoded_->GetView(row), depth_) : VariantValue{.kind = kind_, .scale = scale_};
    if (!is_typed) return value;
    if (is_encoded && (kind_ != Kind::kObject || value.kind != Kind::kObject))
      throw MalformedData("it has both a value and a typed_value, which only an object may have");
    if (kind_ == Kind::kObject) {
      AddFields(row, dictionary, value);
    } else if (kind_ == Kind::kArray) {
      const auto& lists = static_cast<const arrow::ListArray&>(*typed_);
      for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
        if (at % 1024 == 0) CheckInterrupt();
        value.children.push_back(parts_[0].Read(at, dictionary).value_or(VariantValue()));
      }
    } else {
      ReadShreddedPrimitive(*typed_, row, value);
    }
    return value;
  }

 private:
  using Kind = VariantValue::Kind;

  // The specification keeps names that start with an underscore for additions that a reader may ignore.
  void RequireKnownFields() const {
    const auto& type = static_cast<const arrow::StructType&>(*group_->type);
    for (const auto& field : type.fields()) {
      const std::string& name = field->name();
      const bool is_known = name == "value" || name == "typed_value" || (depth_ == 0 && name == "metadata");
      if (is_known ? type.GetFieldIndex(name) < 0 : !name.starts_with('_'))
        throw UnsupportedError(fmt::format("it has the unexpected field '{}'", Printable(name)));
    }
    if (type.GetFieldIndex("value") < 0 && type.GetFieldIndex("typed_value") < 0)
      throw UnsupportedError("it has neither a 'value' nor a 'typed_value'");
  }

  void AddPart(const ArrayPtr& part, const std::string& key) {
    if (part->type_id() != arrow::Type::STRUCT)
      throw UnsupportedError("a shredded field or element is not a group of 'value' and 'typed_value'");
    RequireValidPrimitive({.kind = Kind::kString, .bytes = key});
    parts_.emplace_back(static_cast<const arrow::StructArray&>(*part), key, depth_ + 1);
  }

  void AddFields(int64_t row, const VariantDictionary& dictionary, VariantValue& object) const {
    for (const VariantValue& field : object.children) {
      if (std::ranges::binary_search(parts_, field.key, {}, &ShreddedGroup::key_))
        throw MalformedData(fmt::format("its value has the key '{}', which is also shredded", Printable(field.key)));
    }
    for (const ShreddedGroup& part : parts_) {
      if (auto field = part.Read(row, dictionary)) object.children.emplace_back(std::move(*field)).key = part.key_;
    }
    SortFields(object);
  }

  std::shared_ptr<arrow::ArrayData> group_;
  std::string key_;
  int depth_;
  std::shared_ptr<arrow::BinaryArray> encoded_;  // Either of these two columns may be absent.
  ArrayPtr typed_;
  Kind kind_ = Kind::kNull;
  uint8_t scale_ = 0;
  std::vector<ShreddedGroup> parts_;
};

ArrayPtr RebuildVariants(const arrow::StructArray& stored, const TypePtr& type) {
  const auto metadata = EncodedPart(stored, "metadata");
  if (!metadata) throw UnsupportedError("it has no 'metadata'");
  const ShreddedGroup whole(stored, "", 0);
  VariantDictionary dictionary;
  EncodedVariant encoded;
  arrow::BinaryBuilder dictionaries;
  arrow::BinaryBuilder values;
  for (int64_t row = 0; row < stored.length(); ++row) {
    if (stored.IsNull(row)) {
      Check(dictionaries.AppendNull());
      Check(values.AppendNull());
      continue;
    }
    if (metadata->IsNull(row)) throw MalformedData("its metadata is null");
    CheckInterrupt();
    dictionary.Load(metadata->GetView(row));
    EncodeCanonically(whole.Read(row, dictionary).value_or(VariantValue()), encoded);
    Check(dictionaries.Append(encoded.metadata));
    Check(values.Append(encoded.value));
  }
  const arrow::ArrayVector parts = {Unwrap(dictionaries.Finish()), Unwrap(values.Finish())};
  return std::make_shared<arrow::StructArray>(type, stored.length(), parts, parts[0]->null_bitmap());
}

}  // namespace

ArrayPtr ReadVariants(const arrow::StructArray& stored, const Field& wanted) {
  try {
    return RebuildVariants(stored, wanted.type);
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(
        fmt::format("It stores variant '{}' in a form that Parquet's specification does not allow: {}.", wanted.name,
                    error.what()));
  } catch (const MalformedData& error) {
    throw MalformedData(fmt::format("a value of variant '{}' is not valid, since {}", wanted.name, error.what()));
  }
}

bool HoldsVariant(const Field& field) {
  return field.role == Field::Role::kVariant || std::ranges::any_of(field.children, HoldsVariant);
}

}  // namespace lakewake
