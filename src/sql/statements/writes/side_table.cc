#include "lakewake/sql/statements/writes/side_table.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>
#include <string_view>
#include <utility>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/diff/changes.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/statements/definitions/creation.h"
#include "lakewake/sql/statements/writes/table_growth.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/rewriter.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/write/version_marks.h"

namespace lakewake::sql {
namespace {

// Each batch has one row that is only a link, so the chain holds whichever other rows a user deletes. The link
// may also have the mark of the batch before it.
constexpr auto kChainColumns = std::to_array<const char*>({"batch", "previous_batch", "is_link", "previous_mark"});

int64_t NewBatchNumber() { return static_cast<int64_t>(RandomBits() >> 1 | 1); }

std::optional<int64_t> TargetReceipt(Transaction& transaction, const CatalogEntry& target, const char* name) {
  if (const Draft* draft = transaction.FindDraft(target.id)) return draft->ReceiptOf(name);
  return transaction.Open(target)->Writer(target.is_owned())->ReceiptOf(name);
}

int64_t LastBatchOf(Transaction& transaction, const CatalogEntry& target, const SideTableKind& kind) {
  return TargetReceipt(transaction, target, kind.receipt).value_or(0);
}

}  // namespace

// A receipt never returns to an earlier value, so a batch that has lost can never come to count.
void ForgetBatches(Draft& target, const SideTableKind& kind) {
  if (target.ReceiptOf(kind.receipt)) target.SetReceipt(kind.receipt, NewBatchNumber());
}

Name FreeSideTableName(const Binder& binder, Name target, const SideTableKind& kind) {
  target.parts.back().text += kind.suffix;
  while (binder.LatestNames().FindEntry(target)) target.parts.back().text += '_';
  return target;
}

SideTable::SideTable(StatementContext& context, CatalogEntry target, const SideTableKind& kind)
    : context_(context),
      target_(std::move(target)),
      kind_(kind),
      last_batch_(LastBatchOf(context.transaction(), target_, kind)) {
  if (kind.mark_receipt != nullptr) last_mark_ = TargetReceipt(context.transaction(), target_, kind.mark_receipt);
  // A batch is stored before it counts, so the newest version has all that the transaction's version of the target
  // counts. If they have been replaced and removed since, the transaction conflicts.
  const CatalogStatePtr latest = context.transaction().warehouse().catalog().State();
  const CatalogEntry* current = latest->FindById(target_.id);
  const CatalogEntry* side = current != nullptr ? latest->FindById(current->table().options.*kind.id) : nullptr;
  if (side == nullptr) return;
  entry_ = AdoptLatest(context, FullName(*side));
  ReadBatches();
}

// Each batch writes files of its own, whose statistics tell both numbers, so only files that were merged since are
// read.
void SideTable::ReadBatches() {
  const TablePtr side = context_.transaction().Open(entry_.value());
  const Schema schema = side->SchemaOf(std::nullopt);
  stored_columns_ = schema.columns;
  const std::vector<Field> links = {schema.Resolve(kChainColumns[0]), schema.Resolve(kChainColumns[1])};
  const auto is_one_number = [](const Bounds& bounds) { return !bounds.low.is_null() && bounds.low == bounds.high; };
  for (const LiveFile& live : side->CompareFiles({}, side->Newest()).after) {
    const Bounds own = live.file->BoundsOf(links[0]);
    const Bounds before = live.file->BoundsOf(links[1]);
    if (is_one_number(own) && is_one_number(before) && live.file->rows) {
      StoredBatch& batch = batches_[own.low.integer()];
      batch = {before.low.integer(), batch.rows + *live.file->rows};
      continue;
    }
    for (const auto reader = ReadTask(side->storage(), WholeFile(live), links); const BatchPtr rows = reader->Next();) {
      const auto* numbers = rows->column_data(0)->GetValues<int64_t>(1);
      const auto* previous = rows->column_data(1)->GetValues<int64_t>(1);
      StoredBatch* batch = nullptr;
      for (int64_t row = 0; row < rows->num_rows(); ++row) {
        if (row == 0 || numbers[row] != numbers[row - 1]) batch = &batches_[numbers[row]];
        *batch = {previous[row], batch->rows + 1};
      }
    }
  }
}

std::vector<Field> SideTable::columns() const {
  std::vector<Field> columns = stored_columns_;
  std::erase_if(columns, [](const Field& column) { return std::ranges::count(kChainColumns, column.name) > 0; });
  return columns;
}

std::vector<int64_t> SideTable::BatchSizes() const {
  std::vector<int64_t> sizes;
  for (auto batch = batches_.find(last_batch_); batch != batches_.end() && sizes.size() < batches_.size();
       batch = batches_.find(batch->second.previous))
    sizes.push_back(batch->second.rows);
  std::ranges::reverse(sizes);
  return sizes;
}

SideTable::Batches SideTable::LostBatches() const {
  Batches lost = batches_;
  for (int64_t counted = last_batch_; lost.contains(counted);) counted = lost.extract(counted).mapped().previous;
  return lost;
}

std::string SideTable::Rows() const {
  const Batches lost = LostBatches();
  const bool has_links = FindColumn(stored_columns_, kChainColumns[2]) != nullptr;
  return fmt::format("(FROM {}({}) WHERE NOT list_contains([{}]::BIGINT[], batch){})", kClauseFunction,
                     QuoteString(FullName(entry_.value()).Text()), fmt::join(std::views::keys(lost), ", "),
                     has_links ? " AND is_link IS NULL" : "");
}

void SideTable::Append(const Executor& executor, const std::vector<Field>& columns, const std::string& rows) {
  AddBatch(executor, columns, rows, last_batch_, last_mark_);
}

void SideTable::Replace(const Executor& executor, const std::vector<Field>& columns, const std::string& rows) {
  AddBatch(executor, columns, rows, -last_batch_, std::nullopt);
}

// For each batch that knows it, the mark of the batch before it.
std::map<int64_t, int64_t> SideTable::PreviousMarks(const Executor& executor) const {
  std::map<int64_t, int64_t> marks;
  if (FindColumn(stored_columns_, kChainColumns[3]) == nullptr) return marks;
  Composer query(Token{});
  query << fmt::format("SELECT batch, previous_mark FROM {}({}) WHERE previous_mark IS NOT NULL", kClauseFunction,
                       QuoteString(FullName(entry_.value()).Text()));
  for (const BatchPtr& links : executor.Run(query.Finish())->Collect()) {
    for (int64_t row = 0; row < links->num_rows(); ++row)
      marks[ValueAt(*links->column(0), row).integer()] = ValueAt(*links->column(1), row).integer();
  }
  return marks;
}

// A receipt never returns to an earlier value, so an empty batch follows the last one that stays.
bool SideTable::GoBack(const Executor& executor, const Draft& target, Bound version) {
  if (!batches_.contains(last_batch_) || !last_mark_) return false;
  const int64_t restored = MarkOf(*target.base(), version);
  int64_t batch = last_batch_;
  int64_t mark = *last_mark_;
  if (mark < restored) return true;
  for (std::map<int64_t, int64_t> marks = PreviousMarks(executor); mark >= restored;) {
    const auto link = marks.extract(batch);
    batch = batches_.at(batch).previous;
    if (link.empty() || !batches_.contains(batch)) return false;
    mark = link.mapped();
  }
  AddBatch(executor, {columns().at(0)}, "SELECT NULL WHERE false", batch, mark);
  return true;
}

void SideTable::Create(const Executor& executor, const std::vector<Field>& columns) {
  const Name name = FreeSideTableName(executor, FullName(target_), kind_);
  const std::string conflict = fmt::format(
      "Conflict in table {}: another transaction is writing to it. Nothing was committed: retry this transaction.",
      target_.name);
  try {
    executor.RunApart(fmt::format("CREATE TABLE {} ({})", name.Text(), Declarations(columns)),
                      /*as_administrator=*/true);
  } catch (const StatementError&) {
    if (!executor.LatestNames().FindEntry(name)) throw;
    throw ConflictError(conflict);
  }
  const CatalogEntry side = AdoptLatest(context_, name);
  try {
    AmendAndCommit(executor, target_, [&](CatalogEntry& target) {
      std::string& id = target.table().options.*kind_.id;
      if (executor.LatestNames().state()->FindById(id) != nullptr) throw ConflictError(conflict);
      id = side.id;
    });
  } catch (const ConflictError&) {
    BestEffort("dropping table " + side.name,
               [&] { executor.RunApart(fmt::format("DROP TABLE {} PURGE", name.Text()), /*as_administrator=*/true); });
    throw;
  }
  entry_ = side;
}

void SideTable::AddBatch(const Executor& executor, std::vector<Field> columns, const std::string& rows,
                         int64_t previous, std::optional<int64_t> previous_mark) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Field& column : columns) names.push_back(QuoteName(column.name));
  columns.insert(columns.begin(),
                 {MakeLeaf(kChainColumns[0], arrow::int64()), MakeLeaf(kChainColumns[1], arrow::int64()),
                  MakeLeaf(kChainColumns[2], arrow::boolean())});
  const bool has_marks = kind_.mark_receipt != nullptr;
  if (has_marks) columns.push_back(MakeLeaf(kChainColumns[3], arrow::int64()));
  if (!entry_) Create(executor, columns);
  entry_ = WithColumns(executor, entry_.value(), columns, /*as_administrator=*/true);
  RemoveLostBatches(executor);
  const int64_t number = NewBatchNumber();
  std::vector<std::string> link(names.size(), "NULL");
  if (has_marks) {
    names.emplace_back(kChainColumns[3]);
    link.push_back(previous_mark ? std::to_string(*previous_mark) : "NULL");
  }
  executor.RunApart(fmt::format("INSERT INTO {0} (batch, previous_batch, is_link, {1}) "
                                "SELECT {2}, {3}, NULL, *{6} FROM ({4}) UNION ALL SELECT {2}, {3}, true, {5}",
                                FullName(*entry_).Text(), Join(names, ", "), number, previous, rows, Join(link, ", "),
                                has_marks ? ", NULL" : ""),
                    /*as_administrator=*/false);
  own_batch_ = number;
}

// If the target had the same receipt before and after the batches were listed, then of those that do not count only the
// successors of its last batch ever can.
void SideTable::RemoveLostBatches(const Executor& executor) const {
  Batches lost = LostBatches();
  std::erase_if(lost, [this](const auto& batch) { return std::abs(batch.second.previous) == last_batch_; });
  if (lost.empty()) return;
  BestEffort("removing old rows from table " + entry_.value().name, [&] {
    Transaction now(context_.transaction().shared_warehouse());
    const CatalogEntry* target = now.state()->FindById(target_.id);
    if (target == nullptr || LastBatchOf(now, *target, kind_) != last_batch_) return;
    executor.RunApart(fmt::format("DELETE FROM {} WHERE batch IN ({})", FullName(*entry_).Text(),
                                  fmt::join(std::views::keys(lost), ", ")),
                      /*as_administrator=*/true);
  });
}

void SideTable::CommitWith(Draft& target) const {
  own_batch_ ? target.SetReceipt(kind_.receipt, *own_batch_) : target.RelyOnReceipt(kind_.receipt);
  if (own_batch_ && kind_.mark_receipt != nullptr) target.SetReceipt(kind_.mark_receipt, kMarkAtCommit);
}

}  // namespace lakewake::sql
