// A consumer that knows rows by their key takes the delete of one row for the end of that key. If the key repeats in
// the table, another row may still have it. This finds such rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/fingerprint_map.h"
#include "lakewake/diff/query.h"
#include "lakewake/write/batch_store.h"

namespace lakewake::sinks {

// Follows the changes of one range. It keeps about a million deleted keys, and passes over any more.
class DeletedKeys {
 public:
  // `key` has places in `schema`, in which the table's rows will be read.
  DeletedKeys(TablePtr table, Range range, Schema schema, std::vector<size_t> key);

  // Takes changes in their order. `keys` has an array for each column of the key, and `is_delete` a mark for each row.
  // Any other change than a delete brings its key back.
  void Add(const arrow::ArrayVector& keys, const std::vector<uint8_t>& is_delete);

  // Appends the rows that have a deleted key at the range's end. With an `ordinal`, they
  // have the form of the inserts of a commit. It reads only the files whose statistics allow one of the keys. If those
  // are far larger than the files that the range changed, it reads nothing and finds nothing.
  void FindRemainingRows(std::optional<int32_t> ordinal, BatchStore& found) const;

 private:
  struct SoughtValues {
    std::vector<int64_t> numbers;
    std::vector<std::string> texts;
  };

  Fingerprints FingerprintsOf(const arrow::ArrayVector& keys) const;
  void AddValues(const arrow::ArrayVector& keys, const std::vector<uint32_t>& rows);
  Predicate Filter(const std::vector<size_t>& places) const;
  bool IsAffordable(const Plan& scan) const;
  void Search(Query query, const std::vector<size_t>& places, const std::function<bool(const BatchPtr&)>& take) const;

  TablePtr table_;
  Range range_;
  Schema schema_;
  std::vector<size_t> key_;
  Seed seed_ = Seed::Random();
  FingerprintMap numbers_;
  std::vector<uint8_t> is_gone_;      // For each of `numbers_`.
  std::vector<SoughtValues> values_;  // For each column of the key.
  int64_t bytes_ = 0;
};

}  // namespace lakewake::sinks
