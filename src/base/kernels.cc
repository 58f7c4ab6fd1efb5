#include "lakewake/base/kernels.h"

#include <algorithm>
#include <array>

#include "lakewake/base/bytes.h"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lakewake/base/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakewake::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A keyed permutation of 64-bit words. Each half of a fingerprint uses it with its own two keys.
template <typename D, typename V>
HWY_INLINE V Mix(D d, V word, V inner_key, V outer_key) {
  V x = hn::Xor(word, inner_key);
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<32>(x)), hn::Set(d, 0xbf58476d1ce4e5b9ULL));
  x = hn::Add(hn::Xor(x, hn::ShiftRight<29>(x)), outer_key);
  x = hn::Mul(x, hn::Set(d, 0x94d049bb133111ebULL));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<32>(x)), hn::Set(d, 0x9e3779b97f4a7c15ULL));
  return hn::Xor(x, hn::ShiftRight<29>(x));
}

// Returns how many words it hashed: all that fill whole vectors.
template <typename D>
HWY_INLINE size_t HashWholeVectors(D d, const uint64_t* words, const Seed& seed, std::span<Fingerprint> sums) {
  size_t done = 0;
  for (; done + hn::Lanes(d) <= sums.size(); done += hn::Lanes(d)) {
    const auto word = hn::LoadU(d, words + done);
    uint64_t* halves = &sums[done].low;
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
    hn::LoadInterleaved2(d, halves, low, high);
    low = hn::Add(low, Mix(d, word, hn::Set(d, seed.inner.low), hn::Set(d, seed.outer.low)));
    high = hn::Add(high, Mix(d, word, hn::Set(d, seed.inner.high), hn::Set(d, seed.outer.high)));
    hn::StoreInterleaved2(low, high, d, halves);
  }
  return done;
}

void HashWords(const uint64_t* words, const Seed& shared_seed, std::span<Fingerprint> sums) {
  const Seed seed = shared_seed;  // A copy cannot alias the sums, so it stays in registers.
  const size_t done = HashWholeVectors(hn::ScalableTag<uint64_t>(), words, seed, sums);
  HashWholeVectors(hn::CappedTag<uint64_t, 1>(), words + done, seed, sums.subspan(done));
}

void LookUp(const Fingerprint* table, const uint32_t* indices, std::span<Fingerprint> sums) {
  const hn::CappedTag<uint64_t, 2> d;
  HWY_UNROLL(4)
  for (size_t i = 0; i < sums.size(); ++i) {
    for (size_t half = 0; half < 2; half += hn::Lanes(d)) {
      uint64_t* sum = &sums[i].low + half;
      hn::StoreU(hn::Add(hn::LoadU(d, sum), hn::LoadU(d, &table[indices[i]].low + half)), d, sum);
    }
  }
}

void Unpack(const uint8_t* packed, int width, size_t groups, uint32_t* values) {
  const auto mask = static_cast<uint32_t>((uint64_t{1} << width) - 1);
#if HWY_TARGET != HWY_SCALAR
  // Up to this width a value and its shift fit one lane, and four values fit one 16-byte load.
  if (width <= 25) {
    const hn::FixedTag<uint32_t, 4> d;
    const hn::FixedTag<uint8_t, 16> bytes;
    const int second_start = width / 2;
    std::array<uint32_t, 8> picks{};
    std::array<uint32_t, 8> shifts{};
    for (int i = 0; i < 8; ++i) {
      picks[i] = 0x03020100U + 0x01010101U * (i * width / 8 - (i < 4 ? 0 : second_start));
      shifts[i] = i * width % 8;
    }
    for (size_t group = 0; group < groups; ++group, packed += width, values += 8) {
      for (size_t half = 0; half < 2; ++half) {
        const auto loaded = hn::LoadU(bytes, packed + half * second_start);
        const auto picked = hn::TableLookupBytes(loaded, hn::BitCast(bytes, hn::LoadU(d, &picks[4 * half])));
        const auto shifted = hn::Shr(hn::BitCast(d, picked), hn::LoadU(d, &shifts[4 * half]));
        hn::StoreU(hn::And(shifted, hn::Set(d, mask)), d, values + 4 * half);
      }
    }
    return;
  }
#endif
  for (size_t i = 0, bit = 0; i < groups * 8; ++i, bit += width) {
    values[i] = static_cast<uint32_t>(LoadUnaligned<uint64_t>(packed + bit / 8) >> (bit % 8)) & mask;
  }
}

uint32_t FindLargest(std::span<const uint32_t> values) {
  const hn::ScalableTag<uint32_t> d;
  auto lanes = hn::Zero(d);
  size_t done = 0;
  for (; done + hn::Lanes(d) <= values.size(); done += hn::Lanes(d))
    lanes = hn::Max(lanes, hn::LoadU(d, &values[done]));
  uint32_t largest = hn::GetLane(hn::MaxOfLanes(d, lanes));
  for (; done < values.size(); ++done) largest = std::max(largest, values[done]);
  return largest;
}

}  // namespace
}  // namespace lakewake::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakewake {
namespace {

HWY_EXPORT(HashWords);
HWY_EXPORT(LookUp);
HWY_EXPORT(Unpack);
HWY_EXPORT(FindLargest);

const std::vector<int64_t>& AllTargets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

void AddWordHashes(const uint64_t* words, const Seed& seed, std::span<Fingerprint> sums) {
  HWY_DYNAMIC_DISPATCH(HashWords)(words, seed, sums);
}

void AddFromTable(const Fingerprint* table, const uint32_t* indices, std::span<Fingerprint> sums) {
  HWY_DYNAMIC_DISPATCH(LookUp)(table, indices, sums);
}

void UnpackBits(const uint8_t* packed, int width, size_t groups, uint32_t* values) {
  HWY_DYNAMIC_DISPATCH(Unpack)(packed, width, groups, values);
}

uint32_t Largest(std::span<const uint32_t> values) { return HWY_DYNAMIC_DISPATCH(FindLargest)(values); }

std::vector<std::string> VectorTargets() {
  std::vector<std::string> names;
  for (const int64_t target : AllTargets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void UseVectorTarget(const std::string& name) {
  for (const int64_t target : AllTargets()) {
    if (name == hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  throw UsageError("This machine has no vector target '" + name + "'.");
}

}  // namespace lakewake
#endif
