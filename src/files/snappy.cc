// Snappy is most of the cost of a Delta diff. Its elements average a few bytes in Parquet pages, and both Debian's
// library and Arrow's spend more on each than this does: padded buffers allow one unconditional 16-byte move, and the
// choice between a literal and a copy takes no branch. On the benchmark's pages it needs 30% less time than the faster.
#include "lakewake/files/snappy.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "lakewake/base/bytes.h"

namespace lakewake {
namespace {

constexpr size_t kMove = 16;
constexpr uint8_t kLong = 255;  // In place of a length that the fast path cannot take.

enum Kind : uint8_t { kLiteral, kNearCopy, kCopy, kFarCopy };

// What an element's first byte says.
struct Element {
  uint8_t length;
  uint16_t offset_high;
  uint32_t offset_mask;  // Of the four bytes that follow.
};

constexpr std::array<Element, 256> kElements = [] {
  std::array<Element, 256> elements{};
  for (size_t tag = 0; tag < elements.size(); ++tag) {
    const auto length = static_cast<uint8_t>((tag >> 2) + 1);
    switch (tag & 3) {
      case kLiteral: elements[tag] = {length, 0, 0}; break;
      case kNearCopy:
        elements[tag] = {static_cast<uint8_t>((tag >> 2 & 7) + 4), static_cast<uint16_t>(tag >> 5 << 8), 0xff};
        break;
      case kCopy: elements[tag] = {length, 0, 0xffff}; break;
      default: elements[tag] = {kLong, 0, 0xffffffff};
    }
  }
  return elements;
}();

struct Cursor {
  const uint8_t* in;
  const uint8_t* in_end;
  uint8_t* out;
  uint8_t* out_begin;
  uint8_t* out_end;
};

void Move(uint8_t* to, const uint8_t* from) {
  const auto bytes = LoadUnaligned<std::array<uint8_t, kMove>>(from);
  std::memcpy(to, bytes.data(), kMove);
}

bool TakeLongLiteral(Cursor& at, size_t tag) {
  constexpr size_t kLongestInTag = 60;
  size_t length = (tag >> 2) + 1;
  const size_t length_bytes = length > kLongestInTag ? length - kLongestInTag : 0;
  if (length_bytes > 0)
    length = (LoadUnaligned<uint32_t>(at.in + 1) & 0xffffffffU >> (32 - 8 * length_bytes)) + size_t{1};
  at.in += 1 + length_bytes;
  if (static_cast<ptrdiff_t>(length) > at.in_end - at.in || static_cast<ptrdiff_t>(length) > at.out_end - at.out)
    return false;
  std::memcpy(at.out, at.in, length);
  at.in += length;
  at.out += length;
  return true;
}

// A copy may overlap its own output, and then repeats it.
bool TakeAwkwardCopy(Cursor& at, size_t tag, size_t offset) {
  const size_t length = (tag & 3) == kFarCopy ? (tag >> 2) + 1 : kElements[tag].length;
  if (offset == 0 || std::cmp_greater(offset, at.out - at.out_begin) ||
      static_cast<ptrdiff_t>(length) > at.out_end - at.out)
    return false;
  const uint8_t* from = at.out - offset;
  if (offset >= kMove) {
    for (size_t i = 0; i < length; i += kMove) Move(at.out + i, from + i);
  } else {
    for (size_t i = 0; i < length; ++i) at.out[i] = from[i];
  }
  at.in += (tag & 3) == kFarCopy ? 5 : (tag & 3) + 1;
  at.out += length;
  return true;
}

// Steps over a short element and returns the next tag. Both candidates are loaded before one is chosen, since this is
// the chain that bounds the loop's speed.
size_t Advance(const uint8_t*& in, size_t tag) {
  size_t step = (tag >> 2) + 2;  // NOLINT(misc-const-correctness): the assembly writes these two.
  size_t next = in[step];        // NOLINT(misc-const-correctness)
  const size_t copy_step = (tag & 3) + 1;
  const size_t after_copy = in[copy_step];
#ifdef __x86_64__
  // g++ would turn the choice into a branch that cannot be predicted.
  asm("test $3, %b4; cmovne %2, %0; cmovne %3, %1"
      : "+&r"(step), "+&r"(next)
      : "r"(copy_step), "r"(after_copy), "r"(tag)
      : "cc");
#else
  step = (tag & 3) == kLiteral ? step : copy_step;
  next = (tag & 3) == kLiteral ? next : after_copy;
#endif
  in += step;
  return next;
}

}  // namespace

bool Unsnappy(std::string_view compressed, std::span<char> into) {
  ByteReader header(compressed);
  if (header.Varint() != into.size()) return false;
  const auto* in = reinterpret_cast<const uint8_t*>(header.rest().data());
  auto* out = reinterpret_cast<uint8_t*>(into.data());
  Cursor at{in, in + header.rest().size(), out, out, out + into.size()};
  for (size_t tag = *at.in; at.in < at.in_end;) {
    const Element element = kElements[tag];
    const size_t offset = (LoadUnaligned<uint32_t>(at.in + 1) & element.offset_mask) + size_t{element.offset_high};
    const bool is_literal = (tag & 3) == kLiteral;
    const size_t room = offset | (is_literal ? kMove : 0);
    const size_t written = at.out - at.out_begin;
    if (element.length > kMove || element.length > room || offset > written || written > into.size()) [[unlikely]] {
      if (!(is_literal ? TakeLongLiteral(at, tag) : TakeAwkwardCopy(at, tag, offset))) return false;
      tag = *at.in;
      continue;
    }
    const std::array<const uint8_t*, 2> sources = {at.out - offset, at.in + 1};
    tag = Advance(at.in, tag);
    Move(at.out, sources[is_literal ? 1 : 0]);
    at.out += element.length;
  }
  return at.in == at.in_end && at.out == at.out_end;
}

}  // namespace lakewake
