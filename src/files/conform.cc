#include "lakewake/files/conform.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/core.h>

#include <algorithm>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/files/variant_columns.h"

namespace lakewake {
namespace {

using arrow::Type;

constexpr const char* kParquetIdKey = "PARQUET:field_id";
constexpr const char* kOrcIdKey = "iceberg.id";

std::optional<int64_t> StoredId(const arrow::Field& field) {
  if (!field.metadata()) return std::nullopt;
  const int at = std::max(field.metadata()->FindKey(kParquetIdKey), field.metadata()->FindKey(kOrcIdKey));
  return at < 0 ? std::nullopt : ParseInteger(field.metadata()->value(at));
}

const Literal* FindConstant(const Field& field, const Constants& constants) {
  const auto found = std::ranges::find(constants, field.stable_name, &Constant::stable_name);
  return found == constants.end() ? nullptr : &found->value;
}

[[noreturn]] void Refuse(const arrow::DataType& stored, const Field& wanted) {
  throw UnsupportedError(fmt::format("It stores column '{}' as {}, which cannot be read as the schema's {}.",
                                     wanted.name, stored.ToString(), wanted.type->ToString()));
}

ArrayPtr Relabel(const ArrayPtr& array, const TypePtr& type) {
  const auto data = array->data()->Copy();
  data->type = type;
  return arrow::MakeArray(data);
}

// Arrow restores the in-memory layout of the arrays in a file that it wrote. This converts them to the usual layout.
ArrayPtr InUsualLayout(const ArrayPtr& array) {
  const auto as = [&array](const TypePtr& type) { return InUsualLayout(Unwrap(arrow::compute::Cast(*array, type))); };
  const arrow::DataType& type = *array->type();
  switch (type.id()) {
    case Type::EXTENSION: return InUsualLayout(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case Type::DICTIONARY: return as(static_cast<const arrow::DictionaryType&>(type).value_type());
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW: return as(arrow::binary());
    case Type::LARGE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
    case Type::FIXED_SIZE_LIST: return as(arrow::list(type.field(0)));
    default: return array;
  }
}

ArrayPtr UuidsAsText(const ArrayPtr& stored) {
  const ArrayPtr bytes = Unwrap(arrow::compute::Cast(*stored, arrow::binary()));
  arrow::StringBuilder text;
  for (const auto uuid : static_cast<const arrow::BinaryArray&>(*bytes)) {
    Check(uuid ? text.Append(FormatUuid(*uuid)) : text.AppendNull());
  }
  return Unwrap(text.Finish());
}

// Arrow's cast rounds towards zero, which would move a time before 1970 forwards.
ArrayPtr CoarsenTimes(const ArrayPtr& stored, const TypePtr& type) {
  const int64_t divisor = UnitsPerSecond(*stored->type()) / UnitsPerSecond(*type);
  const auto data = stored->data()->Copy();
  const std::span values(data->GetValues<int64_t>(1, 0), data->offset + data->length);
  const BufferPtr coarse = Allocate(static_cast<int64_t>(values.size_bytes()));
  std::ranges::transform(values, coarse->mutable_data_as<int64_t>(),
                         [divisor](int64_t units) { return FloorDivide(units, divisor); });
  data->type = type;
  data->buffers[1] = coarse;
  return arrow::MakeArray(data);
}

bool IsBytes(Type::type id) { return arrow::is_binary_like(id) || id == Type::FIXED_SIZE_BINARY; }

ArrayPtr ConformLeaf(const ArrayPtr& stored, const Field& wanted) {
  const arrow::DataType& from = *stored->type();
  const arrow::DataType& to = *wanted.type;
  if (wanted.role == Field::Role::kUuid && from.id() != Type::STRING && IsBytes(from.id())) return UuidsAsText(stored);
  if (from.Equals(to)) return stored;
  const bool both_times = (from.id() == Type::TIMESTAMP && to.id() == Type::TIMESTAMP) ||
                          (arrow::is_time(from.id()) && arrow::is_time(to.id()));
  if (both_times && UnitsPerSecond(from) > UnitsPerSecond(to)) return CoarsenTimes(stored, wanted.type);
  const bool same_bits = (arrow::is_binary_like(from.id()) && arrow::is_binary_like(to.id())) ||
                         (both_times && UnitsPerSecond(from) == UnitsPerSecond(to)) ||
                         (from.id() == Type::INT64 && (to.id() == Type::TIME64 || to.id() == Type::TIMESTAMP)) ||
                         (from.id() == Type::INT32 && to.id() == Type::DATE32);
  if (same_bits) return Relabel(stored, wanted.type);
  // The cast checks each value, so these are safe even where the stored type is the wider one.
  const bool same_family = both_times || (arrow::is_integer(from.id()) && arrow::is_integer(to.id())) ||
                           (arrow::is_decimal(from.id()) && arrow::is_decimal(to.id())) ||
                           (from.id() == Type::UINT64 && arrow::is_decimal(to.id())) ||
                           (IsBytes(from.id()) && IsBytes(to.id()));
  if (!same_family && !IsWidening(from, to)) Refuse(from, wanted);
  return Unwrap(arrow::compute::Cast(*stored, wanted.type));
}

BufferPtr ValidityOf(const arrow::Array& array) {
  if (array.null_count() == 0) return nullptr;
  return Unwrap(arrow::internal::CopyBitmap(arrow::default_memory_pool(), array.null_bitmap_data(), array.offset(),
                                            array.length()));
}

// Where a struct is null, a required child holds filler that is not null. A variant must not decode that filler.
ArrayPtr StoredChild(const arrow::StructArray& stored, int index, const Field& wanted) {
  return HoldsVariant(wanted) ? Unwrap(stored.GetFlattenedField(index)) : stored.field(index);
}

ArrayPtr ConformStruct(const arrow::StructArray& stored, const Field& wanted, const Constants& constants) {
  if (wanted.role == Field::Role::kVariant) return ReadVariants(stored, wanted);
  const bool is_step = wanted.role == Field::Role::kPathStep;
  arrow::ArrayVector children;
  arrow::FieldVector fields;
  for (const Field& child : wanted.children) {
    const auto index = FindStored(stored.type()->fields(), child, constants);
    children.push_back(index ? Conform(StoredChild(stored, *index, child), child, constants)
                             : FillAbsent(child, constants, stored.length()));
    fields.push_back(arrow::field(child.name, child.type));
  }
  const auto result = std::make_shared<arrow::StructArray>(is_step ? arrow::struct_(fields) : wanted.type,
                                                           stored.length(), children, ValidityOf(stored));
  return is_step ? Unwrap(result->GetFlattenedField(0)) : result;
}

// Levels of lists and maps are matched by shape, since writers name them in many ways.
ArrayPtr ConformList(const arrow::ListArray& stored, const Field& wanted, const Constants& constants) {
  ArrayPtr values = stored.values();
  if (wanted.type->id() == Type::LIST) {
    values = Conform(values, wanted.children[0], constants);
  } else {
    if (values->type_id() != Type::STRUCT || values->num_fields() != 2) Refuse(*stored.type(), wanted);
    const auto& entries = static_cast<const arrow::StructArray&>(*values);
    const arrow::ArrayVector children = {Conform(entries.field(0), wanted.children[0], constants),
                                         Conform(entries.field(1), wanted.children[1], constants)};
    if (children[0]->null_count() > 0) throw MalformedData(fmt::format("map '{}' has a null key", wanted.name));
    values = std::make_shared<arrow::StructArray>(wanted.type->field(0)->type(), entries.length(), children);
  }
  const auto data = stored.data()->Copy();
  data->type = wanted.type;
  data->child_data = {values->data()};
  return arrow::MakeArray(data);
}

}  // namespace

std::shared_ptr<arrow::Field> WithFieldId(const std::shared_ptr<arrow::Field>& field, std::optional<int32_t> id) {
  return id ? field->WithMetadata(arrow::key_value_metadata({kParquetIdKey}, {std::to_string(*id)})) : field;
}

std::optional<int> FindStored(const arrow::FieldVector& stored, const Field& wanted, const Constants& constants) {
  if (FindConstant(wanted, constants) != nullptr) return std::nullopt;
  std::optional<int> same_name;
  std::optional<int> same_letters;
  for (int i = 0; i < std::ssize(stored); ++i) {
    if (const auto id = wanted.id ? StoredId(*stored[i]) : std::nullopt) {
      if (id == wanted.id) return i;
      continue;
    }
    for (const std::string& name : wanted.stored_names) {
      if (!same_name && name == stored[i]->name()) same_name = i;
      if (!same_letters && EqualsIgnoringCase(name, stored[i]->name())) same_letters = i;
    }
  }
  return same_name ? same_name : same_letters;
}

const Literal& AbsentValue(const Field& wanted, const Constants& constants) {
  const Literal* constant = FindConstant(wanted, constants);
  return constant != nullptr ? *constant : wanted.initial_default;
}

ArrayPtr FillAbsent(const Field& wanted, const Constants& constants, int64_t length) {
  return Repeat(AbsentValue(wanted, constants), wanted.type, length);
}

ArrayPtr Conform(const ArrayPtr& stored, const Field& wanted, const Constants& constants) {
  const ArrayPtr array = InUsualLayout(stored);
  const Type::type from = array->type_id();
  const Type::type to = wanted.role == Field::Role::kPathStep ? Type::STRUCT : wanted.type->id();
  if (from == Type::NA || to == Type::NA) return Repeat({}, wanted.type, array->length());
  if (!arrow::is_nested(to)) return ConformLeaf(array, wanted);
  if (to == Type::STRUCT && from == Type::STRUCT) {
    return ConformStruct(static_cast<const arrow::StructArray&>(*array), wanted, constants);
  }
  if (to == Type::STRUCT || (from != Type::LIST && from != Type::MAP)) Refuse(*array->type(), wanted);
  return ConformList(static_cast<const arrow::ListArray&>(*array), wanted, constants);
}

}  // namespace lakewake
