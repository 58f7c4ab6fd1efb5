#include "lakewake/storage/cloud/upload.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/memory.h"
#include "lakewake/base/thread_pool.h"

namespace lakewake {
namespace {

constexpr size_t kFirstPartBytes = 8 * kMiB;
// S3 takes at most 10,000 parts, so they grow.
constexpr int kPartsOfOneSize = 1000;
constexpr std::chrono::seconds kLongestAbort(5);

class PartedUpload : public FileWriter {
 public:
  PartedUpload(BucketSource bucket, std::string path) : bucket_(std::move(bucket)), path_(std::move(path)) {}

  ~PartedUpload() override {
    is_dropped_ = true;
    threads_.Join();
    if (upload_.empty()) return;
    // This thread may have been interrupted, and could then send nothing.
    Succeeds([this] { threads_.Start([this] { Abort(); }); });
    threads_.Join();
  }
  PartedUpload(const PartedUpload&) = delete;
  PartedUpload& operator=(const PartedUpload&) = delete;

  // A full part waits for the next byte, so that the last part is never empty.
  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (filling_.size() == part_bytes()) SendPart(false);
      const size_t taken = std::min(bytes.size(), part_bytes() - filling_.size());
      filling_.append(bytes.substr(0, taken));
      bytes.remove_prefix(taken);
    }
  }

  void Close() override {
    if (is_closed_) return;
    if (parts_ == 0) {
      bucket_()->Put(path_, filling_);
    } else {
      SendPart(true);
      AwaitParts(0);
      bucket_()->FinishUpload(path_, upload_, receipts_, sent_bytes_);
    }
    is_closed_ = true;
    upload_.clear();
    filling_ = std::string();
  }

 private:
  size_t part_bytes() const { return kFirstPartBytes << (parts_ / kPartsOfOneSize); }

  void SendPart(bool is_last) {
    if (parts_ == 0) upload_ = bucket_()->BeginUpload(path_);
    AwaitParts(bucket_()->parts_at_once() - 1);
    const Bucket::Part part{.number = ++parts_, .offset = sent_bytes_, .is_last = is_last};
    sent_bytes_ += std::ssize(filling_);
    const auto send = std::make_shared<std::packaged_task<std::string()>>(
        [this, part, bytes = std::exchange(filling_, std::string())] {
          const InterruptScope scope([this] { return is_dropped_.load(); });
          return bucket_()->PutPart(path_, upload_, {part.number, part.offset, bytes, part.is_last});
        });
    sending_.push_back(send->get_future().share());
    threads_.Start([send] { (*send)(); });
    if (!is_last) filling_.reserve(part_bytes());
  }

  // A part that failed stays in the queue, so the file can never be finished without it.
  void AwaitParts(size_t most_left) {
    while (sending_.size() > most_left) {
      const LongWait wait;
      while (sending_.front().wait_for(kInterruptInterval) != std::future_status::ready) CheckInterrupt();
      receipts_.push_back(sending_.front().get());
      sending_.pop_front();
    }
  }

  void Abort() const {
    const auto deadline = std::chrono::steady_clock::now() + kLongestAbort;
    const InterruptScope scope([deadline] { return std::chrono::steady_clock::now() > deadline; });
    BestEffort(fmt::format("removing the uploaded parts of '{}'", path_),
               [this] { bucket_()->AbortUpload(path_, upload_); });
  }

  BucketSource bucket_;
  std::string path_;
  std::string upload_;  // Empty unless the store holds parts of an unfinished file.
  std::string filling_;
  int parts_ = 0;
  int64_t sent_bytes_ = 0;
  std::deque<std::shared_future<std::string>> sending_;
  std::vector<std::string> receipts_;
  bool is_closed_ = false;
  std::atomic<bool> is_dropped_ = false;
  ThreadGroup threads_;
};

}  // namespace

std::unique_ptr<FileWriter> CreateRemoteFile(BucketSource bucket, const std::string& path) {
  if (auto writer = bucket()->CreateThroughLibrary(path)) return writer;
  return std::make_unique<PartedUpload>(std::move(bucket), path);
}

}  // namespace lakewake
