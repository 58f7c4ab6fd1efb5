#include "lakewake/streams/freshness.h"

#include <algorithm>
#include <set>
#include <string>

#include "lakewake/formats/table_writer.h"
#include "lakewake/streams/put_back.h"
#include "lakewake/streams/status.h"

namespace lakewake {
namespace {

// The same as BehindSince, without what the dynamic tables among its sources lack in turn.
std::optional<Timestamp> BehindSourcesSince(Transaction& transaction, const CatalogEntry& table) {
  if (!table.dynamic().is_initialized) return table.dynamic().created;
  const RefreshRecord record = EffectiveRecord(transaction.warehouse(), table);
  const Timestamp refreshed = record.reached.data_timestamp;
  if (record.reached.changes_by_itself) return refreshed;
  // After a replacement or a rename, the query may mean something else.
  for (const auto& [id, name] : record.reached.names) {
    const CatalogEntry* used = transaction.state()->FindById(id);
    if (used == nullptr || used->Text() != name) return refreshed;
  }
  std::optional<Timestamp> oldest;
  for (const TableVersion& known : record.reached.sources) {
    const CatalogEntry* entry = transaction.state()->FindById(known.id);
    if (entry == nullptr || !transaction.Exists(*entry)) return refreshed;
    const TablePtr source = transaction.Open(*entry);
    if (!MayDifferFrom(source, known)) continue;
    // A dynamic table's commit is later than the change that it passes on.
    if (entry->is_dynamic() || IsAnotherTable(*source, known) || (known.version && !source->Has(*known.version)))
      return refreshed;
    const std::vector<VersionId> pending = PendingCommits({*entry, source, known.version});
    const Timestamp time = pending.empty() ? refreshed : std::max(source->Get(pending.front()).timestamp, refreshed);
    oldest = std::min(time, oldest.value_or(time));
  }
  return oldest || record.failures == 0 ? oldest : refreshed;
}

}  // namespace

RefreshRecord EffectiveRecord(Warehouse& warehouse, const CatalogEntry& table) {
  RefreshRecord record = RefreshStore(warehouse.catalog()).RecordOf(table.dynamic());
  if (record.intent && warehouse.Open(table)->Writer(true)->ReceiptOf(kRefreshReceipt) == record.intent->receipt)
    FulfilIntent(record);
  return record;
}

void FulfilIntent(RefreshRecord& record) {
  record.reached = record.intent.value().reached;
  record.last = record.intent.value().refresh;
  record.failures = 0;
  record.intent.reset();
}

bool IsAnotherTable(const Table& table, const TableVersion& recorded) {
  return table.uuid() != recorded.uuid || WasPutBack(table, recorded.version, recorded.first_file);
}

bool MayDifferFrom(const TablePtr& table, const TableVersion& recorded) {
  return IsAnotherTable(*table, recorded) || (recorded.version && !table->Has(*recorded.version)) ||
         HasChanges({.table = table, .offset = recorded.version});
}

std::vector<CatalogEntry> RecordedUpstream(Catalog& catalog, const CatalogState& state, const CatalogEntry& table) {
  std::vector<CatalogEntry> found = {table};
  std::set<std::string> seen = {table.id};
  for (size_t next = 0; next < found.size(); ++next) {
    const RefreshRecord record = RefreshStore(catalog).RecordOf(found[next].dynamic());
    for (const TableVersion& source : record.reached.sources) {
      const CatalogEntry* entry = state.entries.FindById(source.id);
      if (entry != nullptr && entry->is_dynamic() && seen.insert(entry->id).second) found.push_back(*entry);
    }
  }
  found.erase(found.begin());
  return found;
}

std::optional<Timestamp> BehindSince(Transaction& transaction, const CatalogEntry& table) {
  std::optional<Timestamp> oldest = BehindSourcesSince(transaction, table);
  for (const CatalogEntry& upstream :
       RecordedUpstream(transaction.warehouse().catalog(), *transaction.state(), table)) {
    if (const auto time = BehindSourcesSince(transaction, upstream)) oldest = std::min(*time, oldest.value_or(*time));
  }
  return oldest;
}

}  // namespace lakewake
