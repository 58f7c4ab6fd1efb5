#include "lakewake/sinks/deleted_keys.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "lakewake/base/gather.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/key_set.h"
#include "lakewake/diff/changes.h"

namespace lakewake::sinks {
namespace {

constexpr size_t kMostDeletedKeys = 1 << 20;
constexpr int64_t kMostDeletedKeyBytes = 32 << 20;
// A search may read the keys of so many rows, and so many more for each row of the files that changed.
constexpr int64_t kSearchedRows = 4'000'000;
constexpr int64_t kSearchedRowsPerChanged = 4;

}  // namespace

DeletedKeys::DeletedKeys(TablePtr table, Range range, Schema schema, std::vector<size_t> key)
    : table_(std::move(table)), range_(range), schema_(std::move(schema)), key_(std::move(key)), values_(key_.size()) {}

Fingerprints DeletedKeys::FingerprintsOf(const arrow::ArrayVector& keys) const {
  Fingerprints prints = ZeroFingerprints(keys.front()->length());
  for (size_t i = 0; i < keys.size(); ++i) AddHashes(*keys[i], seed_.Child(i), prints);
  return prints;
}

void DeletedKeys::Add(const arrow::ArrayVector& keys, const std::vector<uint8_t>& is_delete) {
  if (is_gone_.empty() && std::ranges::count(is_delete, 1) == 0) return;
  const Fingerprints prints = FingerprintsOf(keys);
  const bool has_room = is_gone_.size() < kMostDeletedKeys && bytes_ < kMostDeletedKeyBytes;
  std::vector<uint32_t> added;
  for (uint32_t row = 0; row < is_delete.size(); ++row) {
    const uint32_t number =
        has_room && is_delete[row] != 0 ? numbers_.FindOrAdd(prints[row]) : numbers_.Find(prints[row]);
    if (number == FingerprintMap::kAbsent) continue;
    if (number == is_gone_.size()) {
      is_gone_.emplace_back();
      added.push_back(row);
    }
    is_gone_[number] = is_delete[row];
  }
  if (!added.empty()) AddValues(keys, added);
}

void DeletedKeys::AddValues(const arrow::ArrayVector& keys, const std::vector<uint32_t>& rows) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!HasBounds(schema_.columns[key_[i]])) continue;
    const ArrayPtr values = Gather(keys[i], rows);
    bytes_ += ReferencedBytes(*values);
    if (arrow::is_binary_like(values->type_id())) {
      for (const auto text : static_cast<const arrow::BinaryArray&>(*values)) {
        if (text) values_[i].texts.emplace_back(*text);
      }
      continue;
    }
    const PaddedArray<int64_t> numbers = AsBounds(*values);
    for (int64_t row = 0; row < values->length(); ++row) {
      if (values->IsValid(row)) values_[i].numbers.push_back(numbers[row]);
    }
  }
}

// `places` say where a query has the key's columns.
Predicate DeletedKeys::Filter(const std::vector<size_t>& places) const {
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

bool DeletedKeys::IsAffordable(const Plan& scan) const {
  const auto rows_of = [](const DataFile& file) { return file.rows.value_or(kSearchedRows / 4); };
  const Predicate filter = Filter(key_);
  int64_t rows = 0;
  for (const ChangeTask& task : scan.steps.front().tasks) {
    if (filter.MayMatch([&](size_t column) { return task.file->BoundsOf(schema_.columns[column]); }))
      rows += rows_of(*task.file);
  }
  if (rows <= kSearchedRows) return true;
  const FileSets changed = table_->CompareFiles(range_.from, range_.to);
  for (const LiveFile& live : changed.before) rows -= kSearchedRowsPerChanged * rows_of(*live.file);
  return rows <= kSearchedRows;
}

// Stops once `take` returns false.
void DeletedKeys::Search(Query query, const std::vector<size_t>& places,
                         const std::function<bool(const BatchPtr&)>& take) const {
  query.filter = Filter(places);
  for (const auto rows = RunQuery(std::move(query)); const BatchPtr batch = rows->Next();) {
    CheckInterrupt();
    arrow::ArrayVector keys;
    for (const size_t place : places) keys.push_back(batch->columns()[place]);
    const Fingerprints prints = FingerprintsOf(keys);
    std::vector<uint32_t> picks;
    for (uint32_t row = 0; row < batch->num_rows(); ++row) {
      const uint32_t number = numbers_.Find(prints[row]);
      if (number != FingerprintMap::kAbsent && is_gone_[number] != 0) picks.push_back(row);
    }
    if (!picks.empty() && !take(Gather(batch, picks))) return;
  }
}

void DeletedKeys::FindRemainingRows(std::optional<int32_t> ordinal, BatchStore& found) const {
  if (std::ranges::count(is_gone_, 1) == 0) return;
  Plan scan = PlanChanges(*table_, {std::nullopt, range_.to}, {.schema_of = range_.to});
  if (scan.steps.empty() || !IsAffordable(scan)) return;
  // There is seldom such a row, so the other columns are read only once the keys have shown one.
  Schema key_columns;
  for (const size_t place : key_) key_columns.columns.push_back(schema_.columns[place]);
  std::vector<size_t> places(key_.size());
  std::iota(places.begin(), places.end(), 0);
  bool has_any = false;
  Search({.table = table_, .schema = key_columns, .plan = scan}, places, [&has_any](const BatchPtr& /*rows*/) {
    has_any = true;
    return false;
  });
  if (!has_any) return;
  scan.steps.front().ordinal = ordinal.value_or(0);
  const std::optional<Mode> mode = ordinal ? std::optional(Mode::kCommits) : std::nullopt;
  Search({.table = table_, .schema = schema_, .plan = std::move(scan), .mode = mode}, key_,
         [&found](const BatchPtr& rows) {
           found.Append(rows);
           return true;
         });
}

}  // namespace lakewake::sinks
