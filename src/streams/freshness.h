// Where a dynamic table stands against its sources. Nothing here binds its query or opens a data file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakewake/catalog/refresh_store.h"
#include "lakewake/catalog/transaction.h"

namespace lakewake {

// The receipt with which a table that commits outside the catalog proves that a RefreshIntent has taken effect.
constexpr const char* kRefreshReceipt = "refreshed";

// The table's record as it is now, with an intent that has landed taken into account. It writes nothing.
RefreshRecord EffectiveRecord(Warehouse& warehouse, const CatalogEntry& table);

// Makes the intent's refresh the record's last.
void FulfilIntent(RefreshRecord& record);

// Whether it is another table, or one whose history has been made anew up to the recorded version.
bool IsAnotherTable(const Table& table, const TableVersion& recorded);

// Whether the rows of `table` may differ from those of a recorded version of it. True if that version is gone.
bool MayDifferFrom(const TablePtr& table, const TableVersion& recorded);

// The dynamic tables that `table` read at its last refresh, directly or through others, each once.
std::vector<CatalogEntry> RecordedUpstream(Catalog& catalog, const CatalogState& state, const CatalogEntry& table);

// The time of the oldest change that the table lacks, or nothing if it lacks none.
std::optional<Timestamp> BehindSince(Transaction& transaction, const CatalogEntry& table);

}  // namespace lakewake
