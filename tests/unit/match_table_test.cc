#include "lakewake/diff/match_table.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <random>

#include "lakewake/base/hash_kernels.h"
#include "lakewake/base/kernels.h"
#include "lakewake/base/parallel.h"

namespace lakewake {
namespace {

constexpr int kMatchingThreads = 24;

struct MatchedBlock {
  int side = 0;
  std::vector<uint64_t> values;
  std::vector<Fingerprint> prints;
  std::vector<uint8_t> is_unmatched;
  MatchTable::Outcome outcome;
  int64_t withdrawn = 0;
};

// Cuts each side's values into blocks. The sides take turns, and block i has slot i + 1.
std::vector<MatchedBlock> BlocksOf(const std::array<std::vector<uint64_t>, 2>& sides) {
  constexpr ptrdiff_t kRows = 500;
  const Seed seed = Seed{{1, 2}, {3, 4}}.Child(0);
  std::vector<MatchedBlock> blocks;
  for (ptrdiff_t first = 0; first < std::ssize(sides[0]); first += kRows) {
    for (const int side : {0, 1}) {
      const auto begin = sides.at(side).begin() + first;
      MatchedBlock& block = blocks.emplace_back(
          MatchedBlock{side, {begin, begin + kRows}, std::vector<Fingerprint>(kRows), std::vector<uint8_t>(kRows, 1)});
      AddWordHashes(block.values.data(), seed, block.prints);
    }
  }
  return blocks;
}

// Matches all blocks at once, and withdraws each when `stays` says no, or else at the end. Checks that rows cancel only
// in equal pairs and that every waiting row is accounted for. Returns how many rows are left.
size_t MatchAll(std::vector<MatchedBlock>& blocks, const std::function<bool(size_t)>& stays, int64_t ample_bytes = 0) {
  MemoryMeter meter;
  MatchTable table(kMatchingThreads, meter, ample_bytes);
  const auto withdraw = [&](size_t i) {
    blocks[i].withdrawn += table.Withdraw(i + 1, blocks[i].side, blocks[i].prints.size());
  };
  ParallelFor(kMatchingThreads, blocks.size(), [&](size_t i) {
    blocks[i].outcome = table.Match(i + 1, blocks[i].side, blocks[i].prints, {}, blocks[i].is_unmatched.data());
    if (!stays(i)) withdraw(i);
  });
  ParallelFor(kMatchingThreads, blocks.size(), withdraw);

  std::map<uint64_t, int> cancelled;
  std::vector<int64_t> taken(blocks.size());
  std::vector<int64_t> matched(blocks.size());
  for (const MatchedBlock& block : blocks) {
    for (size_t row = 0; row < block.values.size(); ++row) {
      if (block.is_unmatched[row] == 0) cancelled[block.values[row]] += block.side == 0 ? -1 : 1;
    }
    for (const MatchTable::Claim& claim : block.outcome.claims) {
      taken[claim.slot - 1] += claim.taken;
      matched[claim.slot - 1] += claim.matched.rows;
    }
  }
  EXPECT_TRUE(std::ranges::all_of(cancelled, [](const auto& value) { return value.second == 0; }));
  size_t left = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    EXPECT_EQ(blocks[i].outcome.waiting, taken[i] + blocks[i].withdrawn) << i;
    EXPECT_EQ(std::ranges::count(blocks[i].is_unmatched, 0), blocks[i].outcome.matched.rows + matched[i]) << i;
    left += std::ranges::count(blocks[i].is_unmatched, 1);
  }
  return left;
}

std::array<std::vector<uint64_t>, 2> ShuffledSides(size_t rows, uint64_t distinct) {
  std::vector<uint64_t> values(rows);
  for (size_t i = 0; i < rows; ++i) values[i] = i % distinct;
  std::array sides = {values, values};
  std::ranges::shuffle(sides[1], std::mt19937(1));
  return sides;
}

bool AlwaysStays(size_t /*block*/) { return true; }

TEST(MatchTable, FindsTheCopiesOfDistinctRowsOnEveryTarget) {
  for (const std::string& target : VectorTargets()) {
    UseVectorTarget(target);
    auto blocks = BlocksOf(ShuffledSides(30'000, 30'000));
    EXPECT_LE(MatchAll(blocks, AlwaysStays, 64 * kMiB), 20U) << target;
  }
  UseVectorTarget(VectorTargets().front());
}

TEST(MatchTable, MatchesARepeatedRowOnlyAsOftenAsTheOtherSideHasIt) {
  for (const uint64_t distinct : {1, 40, 3'000}) {
    auto blocks = BlocksOf(ShuffledSides(30'000, distinct));
    EXPECT_LT(MatchAll(blocks, AlwaysStays), 60'000U) << distinct;
  }
}

TEST(MatchTable, LetsBlocksLeaveWhileOthersTakeTheirRows) {
  auto blocks = BlocksOf(ShuffledSides(60'000, 20'000));
  EXPECT_LT(MatchAll(blocks, [](size_t block) { return block % 3 == 0; }), 120'000U);
}

TEST(MatchTable, DoesNotCancelRowsThatShareOnlyTheirShardBucketAndTag) {
  auto blocks = BlocksOf(ShuffledSides(2'000, 2'000));
  for (MatchedBlock& block : blocks) {
    for (Fingerprint& print : block.prints) print.low += static_cast<uint64_t>(block.side) << 63;
  }
  EXPECT_EQ(MatchAll(blocks, AlwaysStays), 4'000U);
}

TEST(MatchTable, KeepsTrackOfRowsWhoseTagsAreLikeThoseOfOtherBuckets) {
  constexpr uint64_t kShortTags = ~uint64_t{0xFFFF << 12};
  auto blocks = BlocksOf(ShuffledSides(200'000, 200'000));
  for (MatchedBlock& block : blocks) {
    for (Fingerprint& print : block.prints) print.high &= kShortTags;
  }
  EXPECT_LT(MatchAll(blocks, AlwaysStays), 400'000U);
}

}  // namespace
}  // namespace lakewake
