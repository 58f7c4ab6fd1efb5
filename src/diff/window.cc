// The window holds the blocks that were read last, from both sides, with their pages still decompressed. Each row of a
// new block cancels an equal row of the other side, or waits in a table for one.
//
// A block leaves in one of two ways. If the other side has passed it by, its unmatched rows have really changed: they
// are built from the pages at hand, so nothing is decompressed twice. If it is pushed out while its rows may yet find
// their copies, only their fingerprints are kept, in the backlog. A shuffled rewrite would have most blocks pushed out
// and read again, so if memory allows, the window grows to hold one whole side, and the other streams past it.
//
// Threads read, match and build blocks side by side. The window's lock covers only the choice of the next block, and
// the counts that decide when a block leaves.
#include "lakewake/diff/window.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "lakewake/base/gather.h"
#include "lakewake/base/parallel.h"
#include "lakewake/diff/backlog.h"
#include "lakewake/diff/lanes.h"
#include "lakewake/diff/match_table.h"

namespace lakewake {
namespace {

static_assert(RowGroup::kMostBlockRows <= 1 << kRefRowBits);

// The other slots are for blocks that are arriving or leaving.
constexpr size_t kMostBlocks = MatchTable::kSlots / 2;
// Ordered rewrites need far less, and shuffled ones gain little from more unless it holds a whole side.
constexpr int64_t kUsualWindow = 256 * kMiB;
// The thread that evicts a block also builds its rows, so no thread takes all that are due.
constexpr size_t kMostEvictedAtOnce = 4;

// A block in the window, with its fingerprints and the state of their matching.
struct WindowBlock {
  WindowBlock(LaneBlock next, uint32_t free_slot, MemoryMeter& meter)
      : lane(std::move(next.lane)), block(std::move(next.block)), slot(free_slot), charge(meter) {}

  bool HasMatched(size_t numerator, size_t denominator) const {
    return (selected - unmatched) * denominator >= selected * numerator;
  }

  std::shared_ptr<Lane> lane;
  Block block;
  uint32_t slot;
  Fingerprints prints;
  std::vector<uint8_t> is_unmatched;  // For each row: it belongs to the input, and has not found its copy.
  size_t selected = 0;
  size_t unmatched = 0;
  MemoryCharge charge;

  int64_t matched_at = 0;  // How many blocks the other side had read when this one last had a match.
  int64_t reachable = 0;   // Rows in the match table, or that a thread has taken from it and not yet reported.
  bool is_withdrawn = false;
  bool is_deferred = false;
};

// The blocks that one thread sees out of the window.
struct Departures {
  std::vector<WindowBlock*> evicted;                      // These still have rows in the match table.
  std::vector<std::unique_ptr<WindowBlock>> unreachable;  // No other thread uses these.
};

bool IsOnSide(const InputFile& input, int side) { return input.takes_whole_file() && input.adds_rows == (side == 1); }

class Window {
 public:
  Window(Workspace& workspace, const Layout& layout, const Comparison& comparison, std::span<const size_t> columns,
         std::span<const InputFile> inputs, Netting& netting)
      : workspace_(workspace),
        layout_(layout),
        comparison_(comparison),
        columns_(columns),
        inputs_(inputs),
        netting_(netting),
        usual_budget_(std::min(workspace.window_budget(), kUsualWindow + workspace.threads * 16 * kMiB)),
        backlog_(workspace),
        table_(std::in_place, workspace.threads, workspace.read_memory, workspace.window_budget() / 32),
        lanes_(WholeFiles(0), WholeFiles(1), workspace.threads) {}

  SurvivingRows Run() {
    RunJobs(workspace_.threads, [this] { return NextJob(); });
    table_.reset();
    for (WindowBlock* entry : entries_)
      entry->is_deferred = has_deferred_[1 - entry->lane->side] && !entry->HasMatched(7, 8);
    // Going by the slots, no block's rows are lost even if the table has lost track of one of them.
    std::erase(slots_, nullptr);
    ParallelFor(workspace_.threads, slots_.size(), [this](size_t i) { Release(std::move(slots_[i])); });
    return backlog_.Survivors();
  }

 private:
  CursorQueue WholeFiles(int side) const {
    std::vector<InputFile> chosen;
    std::ranges::copy_if(inputs_, std::back_inserter(chosen),
                         [side](const InputFile& input) { return IsOnSide(input, side); });
    for (InputFile& input : chosen) input.scanned = columns_;
    return {workspace_, layout_, std::move(chosen)};
  }

  Job NextJob() {
    std::unique_lock lock(mutex_);
    WaitUntil(slot_freed_, lock, [this] { return !free_slots_.empty() || slots_.size() < MatchTable::kSlots; });
    std::optional<LaneBlock> next = lanes_.Next(workspace_.read_memory.used() < usual_budget_ * 2 / 3, blocks_read_);
    if (!next) return {};
    ++in_flight_[next->lane->side];
    if (free_slots_.empty()) {
      free_slots_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const uint32_t slot = free_slots_.back();
    free_slots_.pop_back();
    slots_[slot] = std::make_unique<WindowBlock>(*std::move(next), slot, workspace_.read_memory);
    return [this, entry = slots_[slot].get()] { SeeOut(Enter(*entry, LoadAndMatch(*entry))); };
  }

  MatchTable::Outcome LoadAndMatch(WindowBlock& entry) {
    const Selection rows = entry.block.Select();
    entry.is_unmatched.assign(entry.block.range().size(), rows ? 0 : 1);
    if (rows) {
      for (const uint32_t row : *rows) entry.is_unmatched[row] = 1;
    }
    entry.selected = entry.unmatched = rows ? rows->size() : entry.is_unmatched.size();
    if (entry.selected == 0) return {};
    entry.prints = entry.block.Hash(columns_);
    entry.charge.Set(entry.prints.bytes() + std::ssize(entry.is_unmatched));
    return table_.value().Match(entry.slot, entry.lane->side, entry.prints.span(), AsPicks(rows),
                                entry.is_unmatched.data());
  }

  // Books a matched block into the window, and chooses the blocks that leave.
  Departures Enter(WindowBlock& entry, const MatchTable::Outcome& outcome) {
    workspace_.statistics.rows_cancelled_early += 2 * int64_t{outcome.matched.rows};
    const int side = entry.lane->side;
    Departures departures;
    const std::lock_guard lock(mutex_);
    --in_flight_[side];
    ++blocks_read_[side];
    entries_.push_back(&entry);
    entry.matched_at = blocks_read_[1 - side];
    entry.reachable += outcome.waiting;
    NoteMatches(entry, outcome.matched);
    for (const MatchTable::Claim& claim : outcome.claims) {
      WindowBlock& other = *slots_[claim.slot];
      NoteMatches(other, claim.matched);
      other.reachable -= claim.taken;
      TakeIfUnreachable(other, departures);
    }
    Evict(departures);
    return departures;
  }

  void NoteMatches(WindowBlock& entry, MatchTable::Matched matched) {
    if (matched.rows == 0) return;
    Lane& lane = *entry.lane;
    entry.unmatched -= matched.rows;
    lane.matched_at = entry.matched_at = blocks_read_[1 - lane.side];
    lane.matched_end = std::max(lane.matched_end, entry.block.range().begin + matched.end);
  }

  // Whether the block's unmatched rows are, as far as can be told, rows that really changed.
  bool IsSettled(const WindowBlock& entry, bool other_side_is_over) const {
    if (entry.unmatched == 0 || other_side_is_over) return true;
    const int64_t idle = blocks_read_[1 - entry.lane->side] - entry.matched_at;
    if (entry.HasMatched(31, 32)) return idle > workspace_.threads;
    return entry.HasMatched(1, 4) && entry.lane->matched_end > entry.block.range().end &&
           idle > 8 + 2 * workspace_.threads;
  }

  void Evict(Departures& departures) {
    const auto is_over = [this](int side) {
      return in_flight_[side] == 0 && !has_deferred_[side] && lanes_.IsExhausted(side);
    };
    const std::array over = {is_over(0), is_over(1)};
    size_t evicted = 0;
    for (auto entry = entries_.begin(); entry != entries_.end() && evicted < kMostEvictedAtOnce;) {
      const bool is_settled = IsSettled(**entry, over[1 - (*entry)->lane->side]);
      evicted += is_settled ? 1 : 0;
      entry = is_settled ? Remove(entry, departures) : std::next(entry);
    }
    // An evicted block's memory is freed only later, so at most two are pushed out for each block that arrives.
    for (; evicted < 2 && IsOverfull(); ++evicted) {
      // The other side will look for its next matches in a lane's newest block, so that block is evicted last.
      auto oldest = std::ranges::find_if(entries_, [](const WindowBlock* entry) {
        return entry->lane->cursor.done() || entry->block.range().end < entry->lane->cursor.position();
      });
      if (oldest == entries_.end()) {
        lanes_.ReleaseCaches();
        oldest = entries_.begin();
      }
      if (oldest == entries_.end()) break;
      WindowBlock& entry = **oldest;
      entry.is_deferred = !entry.HasMatched(7, 8);
      has_deferred_[entry.lane->side] |= entry.is_deferred;
      Remove(oldest, departures);
    }
  }

  bool IsOverfull() {
    const auto is_overfull = [this] {
      return workspace_.read_memory.used() > budget_ || entries_.size() > kMostBlocks;
    };
    if (is_overfull() && !std::exchange(has_been_full_, true)) {
      if (const std::optional<int> side = SideToHold()) {
        lanes_.FinishFirst(*side);
        budget_ = workspace_.window_budget();
      }
    }
    return is_overfull();
  }

  // The smaller side, if the full window's rows are far from their copies and that side is likely to fit beside them.
  std::optional<int> SideToHold() const {
    size_t rows = 0;
    size_t unmatched = 0;
    for (const WindowBlock* entry : entries_) {
      rows += entry->is_unmatched.size();
      unmatched += entry->unmatched;
    }
    if (unmatched * 2 <= rows || std::ssize(entries_) * 2 < blocks_read_[0] + blocks_read_[1]) return std::nullopt;
    const std::array sizes = {ClaimedRows(0), ClaimedRows(1)};
    const int side = sizes[1] < sizes[0] ? 1 : 0;
    const double growth = 1 + sizes[side] / static_cast<double>(rows);
    const bool fits = growth * static_cast<double>(budget_) < static_cast<double>(workspace_.window_budget()) &&
                      growth * static_cast<double>(entries_.size()) < kMostBlocks;
    return fits ? std::optional(side) : std::nullopt;
  }

  // Infinite if the table's metadata does not say.
  double ClaimedRows(int side) const {
    double rows = 0;
    for (const InputFile& input : inputs_) {
      if (!IsOnSide(input, side)) continue;
      const std::optional<int64_t> claimed = input.file->rows;
      rows += claimed ? static_cast<double>(*claimed) : std::numeric_limits<double>::infinity();
    }
    return rows;
  }

  std::vector<WindowBlock*>::iterator Remove(std::vector<WindowBlock*>::iterator place, Departures& departures) {
    WindowBlock& entry = **place;
    entry.is_withdrawn = entry.reachable == 0;
    if (!entry.is_withdrawn) departures.evicted.push_back(&entry);
    TakeIfUnreachable(entry, departures);
    return entries_.erase(place);
  }

  // A block that has left goes with the last thread that has any of its rows in hand.
  void TakeIfUnreachable(const WindowBlock& entry, Departures& departures) {
    if (!entry.is_withdrawn || entry.reachable > 0) return;
    departures.unreachable.push_back(std::move(slots_[entry.slot]));
    free_slots_.push_back(entry.slot);
    slot_freed_.notify_one();
  }

  void SeeOut(Departures departures) {
    for (WindowBlock* entry : departures.evicted) {
      const int64_t withdrawn = table_.value().Withdraw(entry->slot, entry->lane->side, entry->prints.size());
      const std::lock_guard lock(mutex_);
      entry->is_withdrawn = true;
      entry->reachable -= withdrawn;
      TakeIfUnreachable(*entry, departures);
    }
    for (std::unique_ptr<WindowBlock>& entry : departures.unreachable) Release(std::move(entry));
  }

  void Release(std::unique_ptr<WindowBlock> entry) {
    if (entry->unmatched == 0) return;
    const std::vector<uint32_t> rows = OffsetsOfOnes(entry->is_unmatched);
    if (entry->is_deferred) {
      backlog_.Add(entry->block, entry->prints.span(), rows);
    } else {
      netting_.Add(FetchSignedRows(entry->block, rows, layout_, comparison_, {columns_, entry->prints.span()}));
    }
  }

  Workspace& workspace_;
  const Layout& layout_;
  const Comparison& comparison_;
  std::span<const size_t> columns_;
  std::span<const InputFile> inputs_;
  Netting& netting_;
  int64_t usual_budget_;
  Backlog backlog_;
  std::optional<MatchTable> table_;

  std::mutex mutex_;
  std::condition_variable slot_freed_;
  Lanes lanes_;
  int64_t budget_ = usual_budget_;
  bool has_been_full_ = false;
  // Owns each block for as long as the match table may reach it, also if the block's own thread fails.
  std::vector<std::unique_ptr<WindowBlock>> slots_ = std::vector<std::unique_ptr<WindowBlock>>(1);
  std::vector<uint32_t> free_slots_;
  std::vector<WindowBlock*> entries_;  // The blocks that have been matched and not evicted, oldest first.
  std::array<int64_t, 2> blocks_read_{};
  std::array<int, 2> in_flight_{};
  std::array<bool, 2> has_deferred_{};
};

}  // namespace

std::vector<InputFile> CancelCopies(Workspace& workspace, const Layout& layout, const Comparison& comparison,
                                    std::span<const size_t> columns, std::span<const InputFile> inputs,
                                    Netting& netting) {
  return Narrowed(inputs, Window(workspace, layout, comparison, columns, inputs, netting).Run());
}

}  // namespace lakewake
