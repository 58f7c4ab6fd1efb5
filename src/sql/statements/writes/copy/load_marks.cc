#include "lakewake/sql/statements/writes/copy/load_marks.h"

#include <chrono>
#include <optional>

#include "lakewake/formats/table_writer.h"
#include "lakewake/sql/statements/writes/side_table.h"
#include "lakewake/storage/paths.h"
#include "lakewake/write/version_marks.h"

namespace lakewake::sql {
namespace {

constexpr const char* kLoadedAfterReceipt = "loaded-after";
constexpr const char* kEmptiedAfterReceipt = "loads-emptied-after";
constexpr const char* kUncertainReceipt = "loads-uncertain-until";

bool PrecedesMark(const Table& table, Bound version, std::optional<int64_t> mark) {
  return mark && MarkOf(table, version) <= *mark;
}

// An object store has a clock of its own.
Timestamp LatestTimeOf(const Table& table, Bound version) {
  if (!version) return {};
  return table.Get(*version).timestamp + std::chrono::minutes(IsRemote(table.location()) ? 1 : 0);
}

void WarnOfLaterLoads(StatementContext& context) {
  context.Warn(
      "Files that were loaded after that version stay in the load history, so COPY INTO skips them. To load one again, "
      "name it and give FORCE = TRUE.");
}

}  // namespace

void MarkLoad(Draft& draft) { draft.SetReceipt(kLoadedAfterReceipt, MarkOf(*draft.base(), draft.base()->Newest())); }

void EmptyLoadHistory(Draft& draft, Timestamp uncertain_until) {
  if (!draft.ReceiptOf(kLoadHistory.receipt) && !draft.ReceiptOf(kUncertainReceipt)) return;
  ForgetBatches(draft, kLoadHistory);
  draft.SetReceipt(kEmptiedAfterReceipt, MarkOf(*draft.base(), draft.base()->Newest()));
  MarkUncertainUntil(draft, uncertain_until);
}

Timestamp UncertainUntil(const Draft& draft) {
  return Timestamp(Timestamp::duration(draft.ReceiptOf(kUncertainReceipt).value_or(0)));
}

void MarkUncertainUntil(Draft& draft, Timestamp time) {
  draft.SetReceipt(kUncertainReceipt, time.time_since_epoch().count());
}

void RestoreLoadHistory(StatementContext& context, Draft& draft, Bound version) {
  const Table& table = *draft.base();
  if (PrecedesMark(table, version, draft.ReceiptOf(kEmptiedAfterReceipt))) {
    EmptyLoadHistory(draft, LatestTimeOf(table, version));
  } else if (PrecedesMark(table, version, draft.ReceiptOf(kLoadedAfterReceipt))) {
    WarnOfLaterLoads(context);
  }
}

std::map<std::string, int64_t> LoadReceiptsOfClone(StatementContext& context, const Table& source, Bound version) {
  const auto writer = source.Writer(true);
  const bool is_past = version != source.Newest();
  if (is_past && PrecedesMark(source, version, writer->ReceiptOf(kEmptiedAfterReceipt)))
    return {{kUncertainReceipt, LatestTimeOf(source, version).time_since_epoch().count()}};
  if (is_past && PrecedesMark(source, version, writer->ReceiptOf(kLoadedAfterReceipt))) WarnOfLaterLoads(context);
  std::map<std::string, int64_t> receipts;
  for (const char* name : {kLoadHistory.receipt, kUncertainReceipt}) {
    if (const auto number = writer->ReceiptOf(name)) receipts[name] = *number;
  }
  return receipts;
}

bool WasLoadHistoryEmptied(const Table& earlier, const Table& later) {
  return earlier.Writer(true)->ReceiptOf(kEmptiedAfterReceipt) != later.Writer(true)->ReceiptOf(kEmptiedAfterReceipt);
}

}  // namespace lakewake::sql
