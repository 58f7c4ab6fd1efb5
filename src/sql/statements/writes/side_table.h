// A side table holds what a statement must remember about its target, in step with the target's rows.
//
// A Delta target cannot commit together with another table. So a batch of rows is first committed to the side table by
// itself, under a random number, and counts only once a commit of the target carries that number as a receipt. Each
// batch names the one before it, which chains those that count:
//
//   target's receipt: 52      batch 17 <- batch 52      count
//                                      <- batch 90      lost: its transaction failed, or 52 came first
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/sql/binding/binder.h"

namespace lakewake::sql {

struct SideTableKind {
  std::string TableOptions::* id;  // Where the target's entry names the side table.
  const char* receipt;             // In which the target names the last batch that counts.
  const char* suffix;              // Follows the target's name in that of a new side table.
  // The receipt that marks the version which the last batch's commit followed. Null if batches are never taken back.
  const char* mark_receipt = nullptr;
};

inline constexpr SideTableKind kAppliedEvents{&TableOptions::side_table, "applied", "$applied", "applied-after"};
inline constexpr SideTableKind kLoadHistory{&TableOptions::load_table, "loaded", "$loaded"};

// The receipt in which a target says which rules of its `apply_record` its rows were written under.
constexpr const char* kApplyRulesReceipt = "apply-rules";

// Once the draft commits, no batch so far counts.
void ForgetBatches(Draft& target, const SideTableKind& kind);

Name FreeSideTableName(const Binder& binder, Name target, const SideTableKind& kind);

// One side table of one target, for the length of one statement.
class SideTable {
 public:
  // Finds the side table, if there is one yet. The batches that count are those of the target as the statement's
  // transaction sees it, with its own earlier statements. It writes nothing, so a query may use it too.
  SideTable(StatementContext& context, CatalogEntry target, const SideTableKind& kind);

  bool exists() const { return entry_.has_value(); }
  // The columns that batches have brought. Empty if the side table does not exist.
  std::vector<Field> columns() const;
  // The number of rows in each batch that counts, the oldest batch first.
  std::vector<int64_t> BatchSizes() const;
  // A query in brackets for the rows that count, without those that this object has added. The table must exist.
  std::string Rows() const;

  // Commits a batch, and creates the side table or adds columns to it if need be. `rows` is a query that gives values
  // for `columns`, in their order, and reads only frames. The names `batch`, `previous_batch` and `is_link` are taken.
  // Call one of these at most once. The second makes its batch the only one that counts.
  void Append(const Executor& executor, const std::vector<Field>& columns, const std::string& rows);
  void Replace(const Executor& executor, const std::vector<Field>& columns, const std::string& rows);

  // In place of those two, for a target whose rows have gone back to those of `version`: takes back the batches that
  // came later. Returns false if that leaves none, or if the earlier batches can no longer be told from the later ones.
  bool GoBack(const Executor& executor, const Draft& target, Bound version);

  // Makes the added batch, if any, count when the target's draft commits. Either way, that commit then fails with
  // ConflictError if a rival's batch has come to count first. Call it last, when the statement can no longer fail.
  void CommitWith(Draft& target) const;

 private:
  struct StoredBatch {
    int64_t previous = 0;  // Negated in a batch that replaces those before it.
    int64_t rows = 0;
  };
  using Batches = std::map<int64_t, StoredBatch>;

  void ReadBatches();
  Batches LostBatches() const;
  void Create(const Executor& executor, const std::vector<Field>& columns);
  void AddBatch(const Executor& executor, std::vector<Field> columns, const std::string& rows, int64_t previous,
                std::optional<int64_t> previous_mark);
  std::map<int64_t, int64_t> PreviousMarks(const Executor& executor) const;
  void RemoveLostBatches(const Executor& executor) const;

  StatementContext& context_;
  CatalogEntry target_;
  SideTableKind kind_;
  int64_t last_batch_;
  std::optional<int64_t> last_mark_;
  std::optional<CatalogEntry> entry_;
  std::vector<Field> stored_columns_;
  Batches batches_;
  std::optional<int64_t> own_batch_;
};

}  // namespace lakewake::sql
