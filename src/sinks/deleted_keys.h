// A consumer that knows rows by their key takes the delete of one row for the end of that key. If the key repeats in
// the source, another row may still have it. These classes tell which keys to look for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lakewake/base/fingerprint_map.h"
#include "lakewake/diff/query.h"
#include "lakewake/write/batch_store.h"

namespace lakewake::sinks {

// As many deleted keys as fit in memory. Its methods take the places at which some rows have the key's columns.
class SoughtKeys {
 public:
  // Allows at least the rows that have one of the keys.
  Predicate Filter(const std::vector<size_t>& places) const;
  // The rows that have one of the keys. Null if there is none.
  BatchPtr Among(const BatchPtr& rows, const std::vector<size_t>& places) const;

 private:
  friend class DeletedKeys;

  struct Values {
    std::vector<int64_t> numbers;
    std::vector<std::string> texts;
  };

  Fingerprints FingerprintsOf(const arrow::ArrayVector& keys) const;

  Seed seed_{};
  FingerprintMap numbers_;
  std::vector<uint8_t> is_gone_;  // For each of `numbers_`.
  std::vector<Values> values_;    // For each column of the key.
};

// Follows the changes of one range. Their keys spill if there are many.
class DeletedKeys {
 public:
  explicit DeletedKeys(std::vector<Field> key);

  // Takes changes in their order. `keys` has an array for each column of the key, and `is_delete` a mark for each row.
  // Any other change than a delete brings its key back.
  void Add(arrow::ArrayVector keys, const std::vector<uint8_t>& is_delete);

  // Calls `search` for each share of the keys whose last change was a delete. There is one share unless they are many.
  void ForEachShare(const std::function<void(const SoughtKeys&)>& search) const;

 private:
  SoughtKeys Share(uint64_t share, uint64_t shares) const;
  void AddValues(const arrow::ArrayVector& keys, const std::vector<uint32_t>& rows, SoughtKeys& sought) const;

  std::vector<Field> key_;
  Seed seed_ = Seed::Random();
  BatchStore changes_;  // From the first delete on: the keys, and a byte that is 1 for a delete.
  int64_t sought_bytes_ = 0;
};

}  // namespace lakewake::sinks
