#include "lakewake/diff/match_buckets.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lakewake/diff/match_buckets.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakewake::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Buckets = std::span<MatchBucket>;
using Probes = std::span<const MatchProbe>;

constexpr size_t kMostBucketsTried = 4;
constexpr size_t kProbesAhead = 48;
constexpr uint32_t kAllPlaces = (1U << MatchBucket::kPlaces) - 1;

// Bit i is set if place i has the tag. The bit after the places stands for the bucket's `passed`.
HWY_INLINE uint32_t WordsWith(const MatchBucket& bucket, uint32_t tag) {
  const hn::CappedTag<uint32_t, 8> d;
  const auto* words = reinterpret_cast<const uint32_t*>(&bucket);
  uint32_t found = 0;
  for (size_t first = 0; first < 8; first += hn::Lanes(d)) {
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, words + first), hn::Set(d, tag)), bits.data());
    found |= uint32_t{bits[0]} << first;
  }
  return found;
}

HWY_INLINE MatchBucket& BucketAfter(Buckets buckets, size_t home, size_t step) {
  return buckets[(home + step) & (buckets.size() - 1)];
}

// A stored tag also says how far its row lies from its home. Otherwise a probe could take a row of another home that
// happens to have its tag, and would then lower `passed` in buckets which that row never passed.
HWY_INLINE uint32_t TagAt(uint32_t tag, size_t step) {
  return tag | static_cast<uint32_t>(step) << MatchProbe::kTagBits;
}

HWY_INLINE bool Put(Buckets buckets, size_t home, uint32_t tag, MatchRef ref, size_t most_steps) {
  for (size_t step = 0; step < most_steps; ++step) {
    MatchBucket& bucket = BucketAfter(buckets, home, step);
    if (const uint32_t free = WordsWith(bucket, 0) & kAllPlaces; free != 0) {
      bucket.tags[std::countr_zero(free)] = TagAt(tag, step);
      bucket.refs[std::countr_zero(free)] = ref;
      while (step > 0) ++BucketAfter(buckets, home, --step).passed;
      return true;
    }
  }
  return false;
}

// Removes and returns a row with the tag, which must be `wanted` unless that is zero. Returns zero if there is none.
HWY_INLINE MatchRef Take(Buckets buckets, size_t home, uint32_t tag, MatchRef wanted) {
  for (size_t step = 0; step < buckets.size(); ++step) {
    MatchBucket& bucket = BucketAfter(buckets, home, step);
    for (uint32_t places = WordsWith(bucket, TagAt(tag, step)) & kAllPlaces; places != 0; places &= places - 1) {
      const int place = std::countr_zero(places);
      if (wanted != 0 && bucket.refs[place] != wanted) continue;
      bucket.tags[place] = 0;
      while (step > 0) --BucketAfter(buckets, home, --step).passed;
      return bucket.refs[place];
    }
    if (bucket.passed == 0) break;
  }
  return 0;
}

HWY_INLINE void PrefetchFirst(Buckets buckets, Probes probes, int bits) {
  for (const MatchProbe probe : probes.first(std::min(probes.size(), kProbesAhead)))
    __builtin_prefetch(&buckets[probe.bucket(bits)], 1);
}

HWY_INLINE void PrefetchAhead(Buckets buckets, Probes probes, size_t now, int bits) {
  if (now + kProbesAhead < probes.size()) __builtin_prefetch(&buckets[probes[now + kProbesAhead].bucket(bits)], 1);
}

int64_t OfferRows(Buckets buckets, Probes probes, MatchRef first_ref, MatchRef* partners) {
  const int bits = std::countr_zero(buckets.size());
  int64_t growth = 0;
  PrefetchFirst(buckets, probes, bits);
  for (size_t i = 0; i < probes.size(); ++i) {
    PrefetchAhead(buckets, probes, i, bits);
    const MatchProbe probe = probes[i];
    MatchBucket& bucket = buckets[probe.bucket(bits)];
    // Whether a row finds its partner cannot be predicted, so the usual cases share one path. The partners' places are
    // in the low byte, and the free places in the next, but only if no partner can lie in a later bucket.
    const uint32_t free = WordsWith(bucket, 0);
    const uint32_t places = (WordsWith(bucket, probe.tag() ^ 1) & kAllPlaces) | (free & -(free >> 7) & kAllPlaces) << 8;
    if (places != 0) [[likely]] {
      const uint32_t choice = std::countr_zero(places);
      const uint32_t if_found = (choice >> 3) - 1;
      partners[probe.row()] = std::exchange(bucket.refs[choice & 7], first_ref + probe.row()) & if_found;
      bucket.tags[choice & 7] = probe.tag() & ~if_found;
      growth += static_cast<int32_t>(if_found | 1);
    } else if (const MatchRef partner = Take(buckets, probe.bucket(bits), probe.tag() ^ 1, 0); partner != 0) {
      partners[probe.row()] = partner;
      --growth;
    } else if (Put(buckets, probe.bucket(bits), probe.tag(), first_ref + probe.row(), kMostBucketsTried)) {
      ++growth;
    }
  }
  return growth;
}

int64_t WithdrawRows(Buckets buckets, Probes probes, MatchRef first_ref) {
  const int bits = std::countr_zero(buckets.size());
  int64_t withdrawn = 0;
  PrefetchFirst(buckets, probes, bits);
  for (size_t i = 0; i < probes.size(); ++i) {
    PrefetchAhead(buckets, probes, i, bits);
    if (Take(buckets, probes[i].bucket(bits), probes[i].tag(), first_ref + probes[i].row()) != 0) ++withdrawn;
  }
  return withdrawn;
}

// No row is dropped here, however far it has to go, because its block counts on it.
void MoveRows(Buckets from, size_t count, const Fingerprint* const* prints, Buckets to) {
  struct Row {
    uint32_t tag;
    MatchRef ref;
  };
  const PaddedArray<Row> rows(count + 1);
  Row* next = rows.data();
  for (const MatchBucket& bucket : from) {
    for (size_t place = 0; place < MatchBucket::kPlaces; ++place) {
      *next = {bucket.tags[place] & MatchProbe::kTagMask, bucket.refs[place]};
      next += bucket.tags[place] != 0 ? 1 : 0;
    }
  }
  const int bits = std::countr_zero(to.size());
  const auto print_of = [prints](Row row) { return prints[row.ref >> kRefRowBits] + (row.ref & kRefRowMask); };
  for (size_t i = 0; i < count; ++i) {
    __builtin_prefetch(print_of(rows[std::min(i + kProbesAhead, count - 1)]));
    Put(to, MatchProbe(*print_of(rows[i]), 0, 0).bucket(bits), rows[i].tag, rows[i].ref, to.size());
  }
}

}  // namespace
}  // namespace lakewake::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakewake {
namespace {

// On average. With the first few buckets overflow, and with the second few rows are dropped.
constexpr size_t kRowsPerAmpleBucket = 3;
constexpr size_t kRowsPerCrowdedBucket = 5;

HWY_EXPORT(OfferRows);
HWY_EXPORT(WithdrawRows);
HWY_EXPORT(MoveRows);

}  // namespace

void MatchBuckets::Reserve(size_t rows, const Fingerprint* const* prints, int64_t ample_bytes) {
  const auto buckets_for = [&](size_t rows_per_bucket) {
    return std::min(std::bit_ceil((waiting_ + rows) / rows_per_bucket + 2), size_t{1} << MatchProbe::kMostBucketBits);
  };
  const size_t ample = buckets_for(kRowsPerAmpleBucket);
  const size_t wanted = ample <= ample_bytes / sizeof(MatchBucket) ? ample : buckets_for(kRowsPerCrowdedBucket);
  if (wanted <= buckets_.size()) return;
  PaddedArray<MatchBucket> larger(wanted);
  std::memset(larger.data(), 0, larger.bytes());
  HWY_DYNAMIC_DISPATCH(MoveRows)(buckets_.span(), waiting_, prints, larger.span());
  buckets_ = std::move(larger);
}

int64_t MatchBuckets::Offer(std::span<const MatchProbe> probes, MatchRef first_ref, MatchRef* partners) {
  const int64_t growth = HWY_DYNAMIC_DISPATCH(OfferRows)(buckets_.span(), probes, first_ref, partners);
  waiting_ += growth;
  return growth;
}

int64_t MatchBuckets::Withdraw(std::span<const MatchProbe> probes, MatchRef first_ref) {
  if (waiting_ == 0) return 0;
  const int64_t withdrawn = HWY_DYNAMIC_DISPATCH(WithdrawRows)(buckets_.span(), probes, first_ref);
  waiting_ -= withdrawn;
  return withdrawn;
}

}  // namespace lakewake
#endif
