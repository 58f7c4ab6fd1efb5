// The numbers by which the Variant encoding tells its types apart.
#pragma once

#include <cstdint>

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

}  // namespace lakewake::variant_codes
