#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "lakewake/base/fingerprint.h"

namespace lakewake {

// A reference to a row has its block's slot in the high bits, and a row of that block in the low kRefRowBits. No block
// has slot zero.
using MatchRef = uint32_t;
constexpr int kRefRowBits = 15;
constexpr uint32_t kRefRowMask = (1U << kRefRowBits) - 1;

// What the buckets need to know of a row, in one word. From the top: bits that choose a bucket, the row, and a tag
// whose lowest bit is the side.
class MatchProbe {
 public:
  static constexpr int kTagBits = 28;
  static constexpr uint32_t kTagMask = (1U << kTagBits) - 1;
  static constexpr int kMostBucketBits = 64 - kRefRowBits - kTagBits;

  MatchProbe(const Fingerprint& print, uint32_t row, int side)
      : bits_((print.high & ~(uint64_t{kRefRowMask} << kTagBits | 3U)) | uint64_t{row} << kTagBits | (2U | side)) {}

  size_t bucket(int bucket_bits) const { return bits_ >> (64 - bucket_bits); }
  uint32_t row() const { return bits_ >> kTagBits & kRefRowMask; }
  uint32_t tag() const { return bits_ & kTagMask; }  // Never zero.

 private:
  uint64_t bits_;
};

// One cache line. A tag of zero marks a free place.
struct alignas(64) MatchBucket {
  static constexpr size_t kPlaces = 7;

  std::array<uint32_t, kPlaces> tags;
  uint32_t passed;  // How many rows found this bucket full, and lie in a later one.
  std::array<MatchRef, kPlaces> refs;
};

// A hash table in which rows wait for a row of the other side with the same tag. It holds no whole fingerprints, so the
// caller must confirm each pair. A row that finds several buckets full is dropped, which happens to the copies of a
// much repeated row. Not safe to use from several threads.
class MatchBuckets {
 public:
  int64_t bytes() const { return buckets_.bytes(); }

  // Makes room for `rows` more. `prints` has, by slot, the fingerprints of the blocks whose rows are waiting.
  // Beyond `ample_bytes` the buckets get crowded before they grow, which is slower.
  void Reserve(size_t rows, const Fingerprint* const* prints, int64_t ample_bytes);

  // For each probe, removes a row of the other side and stores it in `partners[probe.row()]`, or else lets the probe's
  // row wait, as `first_ref + probe.row()`. The partners must be zero before, and Reserve must have made room. Returns
  // by how much the number of waiting rows has grown.
  int64_t Offer(std::span<const MatchProbe> probes, MatchRef first_ref, MatchRef* partners);

  // Removes those of the rows that are still waiting, and returns how many there were.
  int64_t Withdraw(std::span<const MatchProbe> probes, MatchRef first_ref);

 private:
  PaddedArray<MatchBucket> buckets_;
  int64_t waiting_ = 0;
};

}  // namespace lakewake
