// What the Variant encoding's reader and writer share, above all the numbers that tell its types apart.
#pragma once

#include <cstdint>
#include <string_view>

#include "lakewake/base/error.h"

namespace lakewake::variant_codes {

constexpr uint8_t kVersion = 1;

// The lower two bits of a value's first byte.
enum Basic : uint8_t { kPrimitive, kShortString, kObject, kArray };

// The upper six bits of a primitive's first byte.
enum Primitive : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kInstantMicros,
  kLocalMicros,
  kFloat,
  kBinary,
  kString,
  kTimeMicros,
  kInstantNanos,
  kLocalNanos,
  kUuid,
};

// Many objects can share one long key, so the work of comparing and showing keys is not bounded by a variant's size.
inline void CountKeyBytes(std::string_view key, size_t& total) {
  total += key.size();
  if (total > size_t{1} << 30) throw MalformedData("the keys of its objects add up to more than the limit of 1 GiB");
}

}  // namespace lakewake::variant_codes
