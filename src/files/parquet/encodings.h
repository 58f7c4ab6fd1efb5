// The three ways in which our writer stores values in a page.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "lakewake/base/bytes.h"

namespace lakewake {

template <typename Value>
constexpr bool kIsText = std::is_same_v<Value, std::string_view>;

// Lowest bit first, in groups of eight values.
template <typename Number>
void AppendPacked(std::span<const Number> numbers, int width, std::string& out) {
  const size_t start = out.size();
  const size_t bytes = (numbers.size() + 7) / 8 * width;
  out.resize(start + bytes + sizeof(uint64_t));
  char* at = &out[start];
  uint64_t bits = 0;
  int count = 0;
  for (const Number number : numbers) {
    bits |= uint64_t{number} << count;
    count += width;
    std::memcpy(at, &bits, sizeof bits);
    at += count / 8;
    bits >>= count & ~7;
    count &= 7;
  }
  out.resize(start + bytes);
}

// Parquet's hybrid encoding, as one run of either kind.
template <typename Number>
void AppendRun(std::span<const Number> numbers, int width, std::string& out) {
  if (numbers.empty()) return;
  if (std::memcmp(numbers.data(), numbers.data() + 1, numbers.size_bytes() - sizeof(Number)) == 0) {
    AppendVarint(numbers.size() << 1, out);
    out.append(reinterpret_cast<const char*>(numbers.data()), (width + 7) / 8);
  } else {
    AppendVarint((numbers.size() + 7) / 8 << 1 | 1, out);
    AppendPacked(numbers, width, out);
  }
}

template <typename Value>
void AppendPlain(std::span<const Value> values, std::string& out) {
  if constexpr (kIsText<Value>) {
    size_t size = out.size();
    for (const std::string_view value : values) size += sizeof(uint32_t) + value.size();
    const size_t start = out.size();
    out.resize(size);
    char* at = &out[start];
    for (const std::string_view value : values) {
      const auto length = static_cast<uint32_t>(value.size());
      std::memcpy(at, &length, sizeof length);
      at = std::ranges::copy(value, at + sizeof length).out;
    }
  } else {
    out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
}

}  // namespace lakewake
