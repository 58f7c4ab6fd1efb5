#include "lakewake/sinks/deleted_keys.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "lakewake/base/gather.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/key_set.h"
#include "lakewake/base/memory.h"

namespace lakewake::sinks {
namespace {

// What a sought key takes in the map and the filter, beyond its own bytes.
constexpr int64_t kBytesPerSoughtKey = 80;
// Each share costs a pass over the source's keys, so a low memory limit must not make the shares tiny.
constexpr int64_t kLeastShareBytes = 64 * kMiB;

}  // namespace

Fingerprints SoughtKeys::FingerprintsOf(const arrow::ArrayVector& keys) const {
  Fingerprints prints = ZeroFingerprints(keys.front()->length());
  for (size_t i = 0; i < keys.size(); ++i) AddHashes(*keys[i], seed_.Child(i), prints);
  return prints;
}

Predicate SoughtKeys::Filter(const std::vector<size_t>& places) const {
  Predicate all;
  for (size_t i = 0; i < places.size(); ++i) {
    const auto& [numbers, texts] = values_[i];
    if (numbers.empty() && texts.empty()) continue;
    all.children.push_back(
        {.op = Predicate::Op::kIn,
         .column = places[i],
         .keys = texts.empty() ? std::make_shared<const KeySet>(numbers) : std::make_shared<const KeySet>(texts)});
  }
  return all;
}

BatchPtr SoughtKeys::Among(const BatchPtr& rows, const std::vector<size_t>& places) const {
  CheckInterrupt();
  arrow::ArrayVector keys;
  for (const size_t place : places) keys.push_back(rows->columns()[place]);
  const Fingerprints prints = FingerprintsOf(keys);
  std::vector<uint32_t> picks;
  for (uint32_t row = 0; row < rows->num_rows(); ++row) {
    const uint32_t number = numbers_.Find(prints[row]);
    if (number != FingerprintMap::kAbsent && is_gone_[number] != 0) picks.push_back(row);
  }
  return picks.empty() ? nullptr : Gather(rows, picks);
}

DeletedKeys::DeletedKeys(std::vector<Field> key) : key_(std::move(key)), changes_(MemoryBudget() / 32) {}

void DeletedKeys::Add(arrow::ArrayVector keys, const std::vector<uint8_t>& is_delete) {
  const int64_t deletes = std::ranges::count(is_delete, 1);
  if (is_delete.empty() || (changes_.size() == 0 && deletes == 0)) return;
  const int64_t rows = std::ssize(is_delete);
  sought_bytes_ += deletes * (kBytesPerSoughtKey + 2 * BytesOf(*BatchOf(keys)) / rows);
  keys.push_back(std::make_shared<arrow::UInt8Array>(rows, arrow::Buffer::FromVector(is_delete)));
  changes_.Append(BatchOf(keys));
}

void DeletedKeys::ForEachShare(const std::function<void(const SoughtKeys&)>& search) const {
  const uint64_t shares = 1 + sought_bytes_ / std::max(kLeastShareBytes, MemoryBudget() / 8);
  for (uint64_t share = 0; share < shares; ++share) {
    if (const SoughtKeys sought = Share(share, shares); std::ranges::count(sought.is_gone_, 1) > 0) search(sought);
  }
}

SoughtKeys DeletedKeys::Share(uint64_t share, uint64_t shares) const {
  SoughtKeys sought;
  sought.seed_ = seed_;
  sought.values_.resize(key_.size());
  for (size_t i = 0; i < changes_.size(); ++i) {
    CheckInterrupt();
    arrow::ArrayVector keys = changes_.At(i)->columns();
    const auto is_delete = std::static_pointer_cast<arrow::UInt8Array>(keys.back());
    keys.pop_back();
    const Fingerprints prints = sought.FingerprintsOf(keys);
    std::vector<uint32_t> added;
    for (uint32_t row = 0; row < is_delete->length(); ++row) {
      if (prints[row].high % shares != share) continue;
      const uint32_t number =
          is_delete->Value(row) != 0 ? sought.numbers_.FindOrAdd(prints[row]) : sought.numbers_.Find(prints[row]);
      if (number == FingerprintMap::kAbsent) continue;
      if (number == sought.is_gone_.size()) {
        sought.is_gone_.emplace_back();
        added.push_back(row);
      }
      sought.is_gone_[number] = is_delete->Value(row);
    }
    if (!added.empty()) AddValues(keys, added, sought);
  }
  return sought;
}

void DeletedKeys::AddValues(const arrow::ArrayVector& keys, const std::vector<uint32_t>& rows,
                            SoughtKeys& sought) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!HasBounds(key_[i])) continue;
    const ArrayPtr values = Gather(keys[i], rows);
    if (arrow::is_binary_like(values->type_id())) {
      for (const auto text : static_cast<const arrow::BinaryArray&>(*values)) {
        if (text) sought.values_[i].texts.emplace_back(*text);
      }
      continue;
    }
    const PaddedArray<int64_t> numbers = AsBounds(*values);
    for (int64_t row = 0; row < values->length(); ++row) {
      if (values->IsValid(row)) sought.values_[i].numbers.push_back(numbers[row]);
    }
  }
}

}  // namespace lakewake::sinks
