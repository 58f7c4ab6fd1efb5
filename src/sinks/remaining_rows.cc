#include "lakewake/sinks/remaining_rows.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <memory>
#include <numeric>
#include <utility>

#include "lakewake/diff/changes.h"

namespace lakewake::sinks {
namespace {

std::vector<Field> ColumnsAt(const std::vector<Field>& columns, const std::vector<size_t>& places) {
  std::vector<Field> chosen;
  chosen.reserve(places.size());
  for (const size_t place : places) chosen.push_back(columns[place]);
  return chosen;
}

bool HasSoughtKey(const TablePtr& table, const Plan& scan, std::vector<Field> key, const SoughtKeys& sought) {
  std::vector<size_t> places(key.size());
  std::iota(places.begin(), places.end(), 0);
  Query query{.table = table, .schema = {.columns = std::move(key)}, .plan = scan};
  query.filter = sought.Filter(places);
  for (const auto rows = RunQuery(std::move(query)); const BatchPtr batch = rows->Next();) {
    if (sought.Among(batch, places)) return true;
  }
  return false;
}

class ChangesAndRemainingRows {
 public:
  ChangesAndRemainingRows(SourceRows changes, const SinkLayout& layout,
                          std::function<void(const SoughtKeys&, BatchStore&)> search)
      : changes_(std::move(changes)),
        search_(std::move(search)),
        key_(layout.key),
        type_column_(layout.columns.size()),
        deleted_(ColumnsAt(layout.columns, layout.key)) {}

  BatchPtr Next() {
    if (changes_) {
      if (BatchPtr batch = changes_()) {
        Note(*batch);
        return batch;
      }
      changes_ = nullptr;
      deleted_.ForEachShare([this](const SoughtKeys& sought) { search_(sought, remaining_); });
    }
    return taken_ < remaining_.size() ? remaining_.At(taken_++) : nullptr;
  }

 private:
  void Note(const arrow::RecordBatch& batch) {
    const auto& types = dynamic_cast<const arrow::StringArray&>(*batch.columns()[type_column_]);
    std::vector<uint8_t> is_delete(batch.num_rows());
    for (int64_t row = 0; row < batch.num_rows(); ++row) is_delete[row] = types.GetView(row) == "delete" ? 1 : 0;
    arrow::ArrayVector keys;
    for (const size_t place : key_) keys.push_back(batch.columns()[place]);
    deleted_.Add(std::move(keys), is_delete);
  }

  SourceRows changes_;
  std::function<void(const SoughtKeys&, BatchStore&)> search_;
  std::vector<size_t> key_;
  size_t type_column_;
  DeletedKeys deleted_;
  BatchStore remaining_{MemoryBudget() / 32};
  size_t taken_ = 0;
};

}  // namespace

void FindRowsWithKeys(const TablePtr& table, Bound version, const Schema& schema, const std::vector<size_t>& key,
                      const SoughtKeys& sought, std::optional<int32_t> ordinal, BatchStore& found) {
  Plan scan = PlanChanges(*table, {std::nullopt, version}, {.schema_of = version});
  // There is seldom such a row, so the other columns are read only once the keys have shown one.
  if (scan.steps.empty() || !HasSoughtKey(table, scan, ColumnsAt(schema.columns, key), sought)) return;
  scan.steps.front().ordinal = ordinal.value_or(0);
  const std::optional<Mode> mode = ordinal ? std::optional(Mode::kCommits) : std::nullopt;
  Query query{.table = table, .schema = schema, .plan = std::move(scan), .mode = mode};
  query.filter = sought.Filter(key);
  for (const auto rows = RunQuery(std::move(query)); const BatchPtr batch = rows->Next();) {
    if (const BatchPtr picked = sought.Among(batch, key)) found.Append(picked);
  }
}

SourceRows WithRemainingRows(SourceRows changes, const SinkLayout& layout,
                             std::function<void(const SoughtKeys&, BatchStore& found)> search) {
  const auto rows = std::make_shared<ChangesAndRemainingRows>(std::move(changes), layout, std::move(search));
  return [rows] { return rows->Next(); };
}

}  // namespace lakewake::sinks
