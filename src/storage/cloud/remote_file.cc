// A request's latency equals the time to transfer a megabyte, so a remote file is read in pieces much larger than its
// pages. Prefetch joins neighbouring ranges into pieces and fetches them on other threads. Whichever thread needs a
// piece first fetches it, so a reader never waits behind other prefetches, and sees any failure on its own thread.

#include "lakewake/storage/cloud/remote_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/lazy.h"
#include "lakewake/base/memory.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/thread_pool.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

constexpr int64_t kLargestGap = 256 * kKiB;
constexpr int64_t kLargestPiece = 8 * kMiB;
constexpr int64_t kSmallestUnforeseen = 512 * kKiB;
constexpr size_t kMostUnforeseen = 4;
constexpr int kPiecesAtOnce = 16;

int64_t EndOf(ByteRange range) { return range.offset + range.length; }

struct Object {
  BucketSource bucket;
  std::string path;
  int64_t size = 0;
  std::string version;
};

class Piece {
 public:
  Piece(Object object, ByteRange range) : object_(std::move(object)), range_(range) {}

  ByteRange range() const { return range_; }

  const char* Bytes() const {
    return bytes_
        .Get([this] {
          PaddedArray<char> bytes(range_.length);
          object_.bucket()->Read(object_.path, object_.size, object_.version, range_.offset, bytes.span());
          return bytes;
        })
        .data();
  }

 private:
  Object object_;
  ByteRange range_;
  Lazy<PaddedArray<char>> bytes_;
};

using PiecePtr = std::shared_ptr<const Piece>;

class Download {
 public:
  Download(std::vector<PiecePtr> pieces, int64_t bytes, MemoryMeter& meter)
      : pieces_(std::move(pieces)), charge_(meter) {
    charge_.Set(bytes);
    thread_.Start([this] {
      const InterruptScope scope([this] { return is_dropped_.load(); });
      // Whoever needs a piece that failed here fetches it again.
      Succeeds([&] {
        ParallelFor(kPiecesAtOnce, pieces_.size(), [&](size_t i) {
          if (!is_dropped_) pieces_[i]->Bytes();
        });
      });
    });
  }
  ~Download() { is_dropped_ = true; }
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

 private:
  std::vector<PiecePtr> pieces_;
  MemoryCharge charge_;
  std::atomic<bool> is_dropped_ = false;
  ThreadGroup thread_;
};

// Sorted, inside [0, end), and with small gaps closed.
std::vector<ByteRange> Coalesced(std::span<const ByteRange> wanted, int64_t end) {
  std::vector<ByteRange> ranges(wanted.begin(), wanted.end());
  std::erase_if(ranges,
                [end](ByteRange range) { return range.offset < 0 || range.offset >= end || range.length <= 0; });
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<ByteRange> joined;
  for (ByteRange range : ranges) {
    range.length = std::min(range.length, end - range.offset);
    if (joined.empty() || range.offset > EndOf(joined.back()) + kLargestGap) joined.push_back(range);
    joined.back().length = std::max(EndOf(joined.back()), EndOf(range)) - joined.back().offset;
  }
  return joined;
}

class RemoteFile : public File {
 public:
  RemoteFile(const BucketSource& bucket, const std::string& path, Bucket::Tail tail)
      : File(path, tail.file_size),
        object_{bucket, path, tail.file_size, std::move(tail.version)},
        tail_(std::move(tail.bytes)),
        tail_offset_(size() - std::ssize(tail_)) {}

  Prefetched Prefetch(std::span<const ByteRange> ranges, MemoryMeter& meter) const override {
    const std::lock_guard lock(mutex_);
    std::erase_if(pieces_, [](const auto& placed) { return placed.second.expired(); });
    std::vector<PiecePtr> pieces;
    int64_t bytes = 0;
    for (const ByteRange range : Coalesced(ranges, tail_offset_)) {
      for (int64_t at = range.offset; at < EndOf(range); at = EndOf(pieces.back()->range())) {
        const PiecePtr piece = PieceAt(at, std::min(EndOf(range) - at, kLargestPiece));
        if (piece.use_count() == 1) bytes += piece->range().length;
        pieces.push_back(piece);
      }
    }
    if (pieces.empty() || !meter.has_room_for(bytes)) return nullptr;
    return std::make_shared<Download>(std::move(pieces), bytes, meter);
  }

 private:
  void Fetch(int64_t offset, std::span<char> into) const override {
    while (!into.empty() && offset < tail_offset_) {
      std::unique_lock lock(mutex_);
      const PiecePtr piece = PieceAt(offset, std::clamp(std::ssize(into), kSmallestUnforeseen, 4 * kLargestPiece));
      if (piece.use_count() == 1 && piece->range().length <= kSmallestUnforeseen)
        unforeseen_[misses_++ % kMostUnforeseen] = piece;
      lock.unlock();
      const int64_t length = std::min(std::ssize(into), EndOf(piece->range()) - offset);
      std::memcpy(into.data(), piece->Bytes() + (offset - piece->range().offset), length);
      into = into.subspan(length);
      offset += length;
    }
    if (!into.empty()) tail_.copy(into.data(), into.size(), offset - tail_offset_);
  }

  // The piece that holds `offset`, or else a new one from there. Pieces never overlap.
  PiecePtr PieceAt(int64_t offset, int64_t length) const {
    auto next = pieces_.upper_bound(offset);
    if (next != pieces_.begin()) {
      PiecePtr piece = std::prev(next)->second.lock();
      if (piece && offset < EndOf(piece->range())) return piece;
    }
    while (next != pieces_.end() && next->second.expired()) next = pieces_.erase(next);
    const int64_t end = next == pieces_.end() ? tail_offset_ : next->first;
    auto piece = std::make_shared<const Piece>(object_, ByteRange{offset, std::min(length, end - offset)});
    pieces_[offset] = piece;
    return piece;
  }

  Object object_;
  std::string tail_;
  int64_t tail_offset_;
  mutable std::mutex mutex_;
  mutable std::map<int64_t, std::weak_ptr<const Piece>> pieces_;
  mutable std::array<PiecePtr, kMostUnforeseen> unforeseen_;
  mutable size_t misses_ = 0;
};

}  // namespace

FilePtr OpenRemoteFile(const BucketSource& bucket, const std::string& path) {
  const bool is_read_whole =
      path.ends_with(".json") || path.ends_with(".gz") || FileName(ParentFolder(path)) == "metadata";
  return std::make_shared<RemoteFile>(bucket, path,
                                      bucket()->ReadTail(path, is_read_whole ? kLargestPiece : 256 * kKiB));
}

}  // namespace lakewake
