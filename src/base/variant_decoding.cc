#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "lakewake/base/bytes.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/time.h"
#include "lakewake/base/utf8.h"
#include "lakewake/base/variant.h"
#include "lakewake/base/variant_codes.h"

namespace lakewake {
namespace {

uint32_t UnsignedAt(std::string_view numbers, size_t index, size_t width) {
  uint32_t number = 0;
  std::memcpy(&number, numbers.data() + index * width, width);
  return number;
}

void RequireUtf8InVariant(std::string_view text) {
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    if (!next.is_valid) throw MalformedData("it has text that is not UTF-8");
    text.remove_prefix(next.size);
  }
}

class VariantDecoder {
 public:
  VariantDecoder(const std::vector<std::string_view>& keys, size_t size) : keys_(keys), unclaimed_(size) {}

  // The value starts where `bytes` do, and may end before them.
  void Decode(std::string_view bytes, int depth, VariantValue& value) {
    ByteReader reader(bytes);
    const auto first = reader.LittleEndian<uint8_t>();
    const int basic = first & 3;
    const int header = first >> 2;
    if (basic == variant_codes::kObject || basic == variant_codes::kArray) {
      Claim(1);
      DecodeContainer(reader, basic == variant_codes::kObject, header, depth + 1, value);
      return;
    }
    value = basic == variant_codes::kPrimitive ? ReadPrimitive(reader, header)
                                               : VariantValue{.kind = Kind::kString, .bytes = reader.Take(header)};
    Claim(bytes.size() - reader.rest().size());
    RequireValidPrimitive(value);
  }

 private:
  using Kind = VariantValue::Kind;

  // If values could share their bytes, a short variant could stand for a tree of any size.
  void Claim(size_t size) {
    if (size > unclaimed_) throw MalformedData("its values overlap");
    unclaimed_ -= size;
  }

  template <typename Stored>
  static VariantValue ReadNumber(ByteReader& reader, Kind kind, uint8_t scale = 0) {
    return {.kind = kind, .scale = scale, .number = reader.LittleEndian<Stored>()};
  }

  template <typename Stored>
  static VariantValue ReadDecimal(ByteReader& reader) {
    const auto scale = reader.LittleEndian<uint8_t>();
    return ReadNumber<Stored>(reader, Kind::kExactNumber, scale);
  }

  static VariantValue ReadPrimitive(ByteReader& reader, int code) {
    using enum variant_codes::Primitive;
    switch (code) {
      case kNull: return {};
      case kTrue: return {.kind = Kind::kBoolean, .number = 1};
      case kFalse: return {.kind = Kind::kBoolean};
      case kInt8: return ReadNumber<int8_t>(reader, Kind::kExactNumber);
      case kInt16: return ReadNumber<int16_t>(reader, Kind::kExactNumber);
      case kInt32: return ReadNumber<int32_t>(reader, Kind::kExactNumber);
      case kInt64: return ReadNumber<int64_t>(reader, Kind::kExactNumber);
      case kDecimal4: return ReadDecimal<int32_t>(reader);
      case kDecimal8: return ReadDecimal<int64_t>(reader);
      case kDecimal16: return ReadDecimal<__int128>(reader);
      case kFloat: return {.kind = Kind::kFloat, .real = reader.LittleEndian<float>()};
      case kDouble: return {.kind = Kind::kDouble, .real = reader.LittleEndian<double>()};
      case kDate: return ReadNumber<int32_t>(reader, Kind::kDate);
      case kTimeMicros: return ReadNumber<int64_t>(reader, Kind::kTime, 6);
      case kInstantMicros: return ReadNumber<int64_t>(reader, Kind::kInstant, 6);
      case kInstantNanos: return ReadNumber<int64_t>(reader, Kind::kInstant, 9);
      case kLocalMicros: return ReadNumber<int64_t>(reader, Kind::kLocalTimestamp, 6);
      case kLocalNanos: return ReadNumber<int64_t>(reader, Kind::kLocalTimestamp, 9);
      case kBinary: return {.kind = Kind::kBinary, .bytes = reader.Take(reader.LittleEndian<uint32_t>())};
      case kString: return {.kind = Kind::kString, .bytes = reader.Take(reader.LittleEndian<uint32_t>())};
      case kUuid: return {.kind = Kind::kUuid, .bytes = reader.Take(16)};
      default: throw MalformedData(fmt::format("it has a value of the unknown type {}", code));
    }
  }

  void DecodeContainer(ByteReader& reader, bool is_object, int header, int depth, VariantValue& container) {
    if (depth > kDeepestVariant)
      throw MalformedData(fmt::format("it nests deeper than the limit of {} levels", kDeepestVariant));
    const size_t offset_width = (header & 3) + 1;
    const size_t id_width = is_object ? (header >> 2 & 3) + 1 : 0;
    const bool is_large = (header & (is_object ? 16 : 4)) != 0;
    const size_t count = is_large ? reader.LittleEndian<uint32_t>() : reader.LittleEndian<uint8_t>();
    const std::string_view ids = reader.Take(count * id_width);
    const std::string_view offsets = reader.Take((count + 1) * offset_width);
    const std::string_view values = reader.Take(UnsignedAt(offsets, count, offset_width));
    Claim(ids.size() + offsets.size());
    container.kind = is_object ? Kind::kObject : Kind::kArray;
    container.children.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const size_t offset = UnsignedAt(offsets, i, offset_width);
      if (offset >= values.size()) throw TruncatedData();
      Decode(values.substr(offset), depth, container.children[i]);
      if (!is_object) continue;
      const size_t id = UnsignedAt(ids, i, id_width);
      if (id >= keys_.size()) throw MalformedData("an object uses a key that its metadata lacks");
      container.children[i].key = keys_[id];
      variant_codes::CountKeyBytes(keys_[id], key_bytes_);
    }
    if (is_object) SortFields(container);
  }

  const std::vector<std::string_view>& keys_;
  size_t unclaimed_;
  size_t key_bytes_ = 0;
};

}  // namespace

void RequireValidPrimitive(const VariantValue& value) {
  using Kind = VariantValue::Kind;
  constexpr __int128 kTenToThe19 = 10'000'000'000'000'000'000U;
  constexpr __int128 kTenToThe38 = kTenToThe19 * kTenToThe19;
  if (value.kind == Kind::kString) RequireUtf8InVariant(value.bytes);
  if (value.scale > 38 || value.number >= kTenToThe38 || value.number <= -kTenToThe38)
    throw MalformedData("it has a decimal of more than 38 digits");
  if (value.kind == Kind::kTime && (value.number < 0 || value.number >= __int128{kSecondsPerDay} * kMicrosPerSecond))
    throw MalformedData("it has a time that is outside the day");
}

void SortFields(VariantValue& object) {
  auto& fields = object.children;
  if (!std::ranges::is_sorted(fields, {}, &VariantValue::key)) std::ranges::sort(fields, {}, &VariantValue::key);
  if (const auto twice = std::ranges::adjacent_find(fields, {}, &VariantValue::key); twice != fields.end())
    throw MalformedData(fmt::format("an object has the key '{}' twice", Printable(twice->key)));
}

void VariantDictionary::Load(std::string_view metadata) {
  if (!metadata_.empty() && metadata == metadata_) return;
  metadata_ = {};
  keys_.clear();
  ByteReader reader(metadata);
  const auto header = reader.LittleEndian<uint8_t>();
  if ((header & 15) != variant_codes::kVersion)
    throw MalformedData(fmt::format("its encoding has the unknown version {}", header & 15));
  const size_t width = (header >> 6) + 1;
  // The specification's own examples leave out the one offset of an empty dictionary.
  if (const size_t count = UnsignedAt(reader.Take(width), 0, width); count > 0) {
    const std::string_view offsets = reader.Take((count + 1) * width);
    reader.Take(UnsignedAt(offsets, 0, width));
    for (size_t i = 0; i < count; ++i) {
      keys_.push_back(reader.Take(uint64_t{UnsignedAt(offsets, i + 1, width)} - UnsignedAt(offsets, i, width)));
      RequireUtf8InVariant(keys_.back());
    }
  }
  metadata_ = metadata;
}

VariantValue VariantDictionary::Decode(std::string_view value, int depth) const {
  VariantValue decoded;
  VariantDecoder(keys_, value.size()).Decode(value, depth, decoded);
  return decoded;
}

bool HasVariantShape(const arrow::DataType& type) {
  const auto has_part = [&type](int place, std::string_view name) {
    return type.field(place)->name() == name && type.field(place)->type()->id() == arrow::Type::BINARY;
  };
  return type.id() == arrow::Type::STRUCT && type.num_fields() == 2 && has_part(0, "metadata") && has_part(1, "value");
}

std::optional<VariantValue> FindVariant(const arrow::Array& array, int64_t row) {
  if (!HasVariantShape(*array.type())) return std::nullopt;
  const auto& parts = static_cast<const arrow::StructArray&>(array);
  const auto& metadata = static_cast<const arrow::BinaryArray&>(*parts.field(0));
  const auto& values = static_cast<const arrow::BinaryArray&>(*parts.field(1));
  if (metadata.IsNull(row) || values.IsNull(row)) return std::nullopt;
  try {
    VariantDictionary dictionary;
    dictionary.Load(metadata.GetView(row));
    return dictionary.Decode(values.GetView(row));
  } catch (const MalformedData&) {
    return std::nullopt;
  }
}

}  // namespace lakewake
