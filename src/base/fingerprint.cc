#include "lakewake/base/fingerprint.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lakewake/base/bytes.h"
#include "lakewake/base/hash_kernels.h"
#include "lakewake/base/types.h"

namespace lakewake {
namespace {

using arrow::Type;
using FlatKind = FlatValues::Kind;

constexpr size_t kStringsPerPiece = 1024;

Fingerprint HashBytes(const void* bytes, size_t size, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, seed);
  return {hash.low64, hash.high64};
}

uint64_t RealToWord(double real) {
  return std::bit_cast<uint64_t>(std::isnan(real) ? std::numeric_limits<double>::quiet_NaN() : real);
}

// Widens values to words in pieces that stay in the first-level cache.
template <typename Stored, size_t kStride = sizeof(Stored)>
void AddAsWords(const uint8_t* values, const Seed& seed, std::span<Fingerprint> sums) {
  std::array<uint64_t, 512> words;  // NOLINT(*-member-init): each piece fills what it uses.
  for (size_t done = 0; done < sums.size(); done += words.size()) {
    const size_t count = std::min(words.size(), sums.size() - done);
    for (size_t i = 0; i < count; ++i) {
      const auto value = LoadUnaligned<Stored>(values + (done + i) * kStride);
      if constexpr (std::is_floating_point_v<Stored>) {
        words[i] = RealToWord(value);
      } else {
        words[i] = static_cast<uint64_t>(static_cast<int64_t>(value));
      }
    }
    AddWordHashes(words.data(), seed, sums.subspan(done, count));
  }
}

void AddIntegers(const uint8_t* values, size_t width, const Seed& seed, std::span<Fingerprint> sums) {
  switch (width) {
    case 1: AddAsWords<int8_t>(values, seed, sums); break;
    case 2: AddAsWords<int16_t>(values, seed, sums); break;
    case 4: AddAsWords<int32_t>(values, seed, sums); break;
    default: AddWordHashes(values, seed, sums);
  }
}

void AddWideDecimals(const uint8_t* values, const Seed& seed, std::span<Fingerprint> sums) {
  AddAsWords<int64_t, 16>(values, seed, sums);
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto halves = LoadUnaligned<std::array<int64_t, 2>>(values + i * 16);
    if (halves[1] != halves[0] >> 63) sums[i] += HashBytes(halves.data(), 16, seed.inner.low);
  }
}

// Adds the whole hash of each string that is longer than a prefix. That hash branches on the length, in steps of 32
// bytes. Taking strings of like length together makes those branches predictable.
[[gnu::flatten]] void AddLongStrings(const FlatValues& values, size_t first, uint64_t seed,
                                     std::span<Fingerprint> sums) {
  constexpr size_t kClasses = 5;  // The first has the short strings.
  // NOLINTNEXTLINE(*-member-init): `counts` says what is filled.
  std::array<std::array<uint16_t, kStringsPerPiece>, kClasses> members;
  std::array<size_t, kClasses> counts{};
  const uint32_t* offsets = values.offsets + first;
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t size = offsets[i + 1] - offsets[i] - values.gap;
    const size_t group = std::min((size - 1) / 32, kClasses - 1) * static_cast<size_t>(size > kHashedPrefix);
    members[group][counts[group]++] = static_cast<uint16_t>(i);
  }
  for (size_t group = 1; group < kClasses; ++group) {
    for (const uint16_t i : std::span(members[group]).first(counts[group])) {
      const uint32_t begin = offsets[i] + values.gap;
      sums[i] += HashBytes(values.data + begin, offsets[i + 1] - begin, seed);
    }
  }
}

void AddStrings(const FlatValues& values, size_t first, const Seed& seed, std::span<Fingerprint> sums) {
  for (size_t done = 0; done < sums.size(); done += kStringsPerPiece) {
    const std::span piece = sums.subspan(done, std::min(kStringsPerPiece, sums.size() - done));
    if (AddPrefixHashes(values, first + done, seed, piece) > kHashedPrefix)
      AddLongStrings(values, first + done, seed.inner.low, piece);
  }
}

// The sum of a struct's fields is hashed again, so that it differs from null and from every other use of the fields'
// seeds.
void AddStructs(const arrow::StructArray& structs, const Seed& seed, std::span<Fingerprint> sums) {
  const Fingerprints fields = ZeroFingerprints(sums.size());
  for (int i = 0; i < structs.num_fields(); ++i) AddHashes(*structs.field(i), seed.Child(i), fields.span());
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += HashBytes(&fields[i], sizeof(Fingerprint), seed.inner.low);
}

void AddLists(const arrow::ListArray& lists, const Seed& seed, std::span<Fingerprint> sums) {
  const int32_t* offsets = lists.raw_value_offsets();
  const Fingerprints elements = ZeroFingerprints(offsets[sums.size()] - offsets[0]);
  AddHashes(*lists.values()->Slice(offsets[0], std::ssize(elements)), seed.Child(0), elements.span());
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t size = (offsets[i + 1] - offsets[i]) * sizeof(Fingerprint);
    sums[i] += HashBytes(elements.data() + (offsets[i] - offsets[0]), size, seed.inner.low);
  }
}

void AddBooleans(const arrow::BooleanArray& booleans, const Seed& seed, std::span<Fingerprint> sums) {
  const PaddedArray<uint8_t> bytes(sums.size());
  for (int64_t i = 0; i < booleans.length(); ++i) bytes[i] = booleans.Value(i) ? 1 : 0;
  AddIntegers(bytes.data(), 1, seed, sums);
}

// Hashes the slots of null values too, whatever they hold.
void AddSlots(const arrow::Array& array, const Seed& seed, std::span<Fingerprint> sums) {
  const arrow::ArrayData& data = *array.data();
  FlatValues values{.kind = FlatValues::KindOf(*data.type)};
  switch (array.type_id()) {
    case Type::STRUCT: AddStructs(static_cast<const arrow::StructArray&>(array), seed, sums); return;
    case Type::LIST:
    case Type::MAP: AddLists(static_cast<const arrow::ListArray&>(array), seed, sums); return;
    case Type::BOOL: AddBooleans(static_cast<const arrow::BooleanArray&>(array), seed, sums); return;
    case Type::STRING:
    case Type::BINARY:
      values.offsets = data.GetValues<uint32_t>(1, 0);
      values.data = data.GetValues<uint8_t>(2, 0);
      break;
    default: values.width = data.type->byte_width(); values.data = data.GetValues<uint8_t>(1, 0);
  }
  AddHashes(values, data.offset, seed, sums);
}

}  // namespace

Fingerprints ZeroFingerprints(size_t count) {
  Fingerprints zeros(count);
  std::memset(zeros.data(), 0, zeros.bytes());
  return zeros;
}

Seed Seed::Random() {
  std::random_device device;
  std::uniform_int_distribution<uint64_t> any;
  return {{any(device), any(device)}, {any(device), any(device)}};
}

Seed Seed::Child(size_t index) const {
  return {HashBytes(this, sizeof(Seed), 2 * index), HashBytes(this, sizeof(Seed), 2 * index + 1)};
}

FlatKind FlatValues::KindOf(const arrow::DataType& type) {
  if (arrow::is_floating(type.id())) return FlatKind::kReal;
  if (type.id() == Type::DECIMAL128) return FlatKind::kDecimal;
  return arrow::is_binary_like(type.id()) || type.id() == Type::FIXED_SIZE_BINARY ? FlatKind::kBytes
                                                                                  : FlatKind::kInteger;
}

void AddHashes(const FlatValues& values, size_t first, const Seed& seed, std::span<Fingerprint> sums) {
  const uint8_t* fixed = values.data + first * values.width;
  if (values.offsets != nullptr) {
    AddStrings(values, first, seed, sums);
  } else if (values.kind == FlatKind::kBytes) {
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += HashBytes(fixed + i * values.width, values.width, seed.inner.low);
  } else if (values.kind == FlatKind::kReal) {
    (values.width == sizeof(float) ? AddAsWords<float> : AddAsWords<double>)(fixed, seed, sums);
  } else if (values.width == 16) {
    AddWideDecimals(fixed, seed, sums);
  } else {
    AddIntegers(fixed, values.width, seed, sums);
  }
}

void AddHashes(const arrow::Array& array, const Seed& seed, std::span<Fingerprint> sums) {
  if (array.null_count() == array.length()) return;
  if (array.null_count() == 0) {
    AddSlots(array, seed, sums);
    return;
  }
  const Fingerprints slots = ZeroFingerprints(sums.size());
  AddSlots(array, seed, slots.span());
  for (int64_t i = 0; i < array.length(); ++i) {
    if (array.IsValid(i)) sums[i] += slots[i];
  }
}

bool HashesAlike(const arrow::DataType& stored, const arrow::DataType& wanted) {
  if (stored.id() != wanted.id()) {
    return (arrow::is_signed_integer(stored.id()) && arrow::is_signed_integer(wanted.id())) ||
           (arrow::is_binary_like(stored.id()) && arrow::is_binary_like(wanted.id())) ||
           (stored.id() == Type::FLOAT && wanted.id() == Type::DOUBLE);
  }
  if (stored.id() == Type::DECIMAL128) return DecimalScale(stored) == DecimalScale(wanted);
  if (stored.id() == Type::TIMESTAMP) return UnitsPerSecond(stored) == UnitsPerSecond(wanted);
  return stored.Equals(wanted);
}

}  // namespace lakewake
