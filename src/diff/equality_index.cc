#include "lakewake/diff/equality_index.h"

#include <arrow/array/array_base.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

constexpr uint32_t kNone = FingerprintMap::kAbsent;

const Field& LeafOf(const Field& field) {
  return field.role == Field::Role::kPathStep ? LeafOf(field.children[0]) : field;
}

bool AreSameColumns(const std::vector<Field>& a, const std::vector<Field>& b) {
  return std::ranges::equal(a, b, [](const Field& x, const Field& y) { return LeafOf(x).id == LeafOf(y).id; });
}

}  // namespace

bool EqualityIndex::Keys::Contains(const Fingerprint& key, const std::vector<bool>& files) const {
  const uint32_t number = numbers_.Find(key);
  for (uint32_t at = number == kNone ? kNone : first_links_[number]; at != kNone; at = links_[at].next) {
    if (links_[at].file < files.size() && files[links_[at].file]) return true;
  }
  return false;
}

void EqualityIndex::Keys::Add(std::span<const Fingerprint> keys, uint32_t file) {
  for (const Fingerprint& key : keys) {
    const uint32_t number = numbers_.FindOrAdd(key);
    if (number == first_links_.size()) first_links_.push_back(kNone);
    if (first_links_[number] != kNone && links_[first_links_[number]].file == file) continue;
    links_.push_back({file, std::exchange(first_links_[number], links_.size())});
    filter_.Add(key);
  }
  if (numbers_.size() > filter_.capacity()) {
    filter_ = FingerprintFilter(2 * numbers_.size());
    numbers_.ForEach([this](const Fingerprint& key) { filter_.Add(key); });
  }
}

int64_t EqualityIndex::Keys::bytes() const {
  return numbers_.bytes() + static_cast<int64_t>(first_links_.size() * sizeof(uint32_t) + links_.size() * sizeof(Link));
}

void EqualityIndex::Load(std::span<const ChangeTask* const> tasks, Storage& storage, int threads, int64_t budget) {
  // What earlier steps loaded is worth keeping only while there is room.
  if (bytes() > budget / 2) {
    files_.clear();
    keys_.clear();
  }
  std::vector<const DeleteFile*> unread;
  for (const ChangeTask* task : tasks) {
    for (const DeleteSet* set : {&task->picking(), &task->hiding()}) {
      for (const DeleteFilePtr& file : *set) {
        if (!IsEquality(file) || files_.contains(file->path)) continue;
        files_.emplace(file->path, Loaded{&KeysFor(*file), static_cast<uint32_t>(files_.size())});
        unread.push_back(file.get());
      }
    }
  }
  std::mutex mutex;
  if (!unread.empty() && IsRemote(unread[0]->path)) threads = ReadersFor(unread[0]->path);
  ParallelFor(threads, unread.size(), [&](size_t index) {
    const DeleteFile& file = *unread[index];
    const Loaded loaded = files_.at(file.path);
    const FileReader reader(storage, file.path, file.format);
    for (const Field& column : loaded.keys->columns()) {
      if (reader.Stores(column)) continue;
      Reading(file.path, [&] { throw MalformedData(fmt::format("it lacks its equality column '{}'", column.name)); });
    }
    reader.ReadAll(loaded.keys->columns(), [&](const arrow::ArrayVector& columns) {
      const Fingerprints keys = ZeroFingerprints(columns.front()->length());
      for (size_t i = 0; i < columns.size(); ++i) AddHashes(*columns[i], loaded.keys->SeedOf(i), keys.span());
      const std::lock_guard lock(mutex);
      loaded.keys->Add(keys.span(), loaded.number);
      if (bytes() > budget) {
        throw Error(
            fmt::format("The memory limit is too small for this range's equality deletes: their keys need more "
                        "than the {} that it leaves them. Raise it, or compact the table.",
                        FormatByteSize(budget)));
      }
    });
  });
}

std::vector<EqualityIndex::Selection> EqualityIndex::Select(const DeleteSet& deletes) const {
  std::vector<Selection> selections;
  for (const DeleteFilePtr& file : deletes) {
    if (!IsEquality(file)) continue;
    const Loaded loaded = files_.at(file->path);
    auto selection = std::ranges::find(selections, loaded.keys, &Selection::keys);
    if (selection == selections.end())
      selection = selections.insert(selection, {loaded.keys, std::vector<bool>(files_.size())});
    selection->files[loaded.number] = true;
  }
  return selections;
}

EqualityIndex::Keys& EqualityIndex::KeysFor(const DeleteFile& file) {
  for (Keys& keys : keys_) {
    if (AreSameColumns(keys.columns(), *file.equality_columns)) return keys;
  }
  return keys_.emplace_back(file.equality_columns, seed_);
}

int64_t EqualityIndex::bytes() const {
  int64_t total = 0;
  for (const Keys& keys : keys_) total += keys.bytes();
  return total;
}

}  // namespace lakewake
