// The rows that still have a key after some changes deleted another row of that key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "lakewake/sinks/deleted_keys.h"
#include "lakewake/sinks/sync.h"

namespace lakewake::sinks {

// Appends the rows of a table's `version` that have a sought key, reading only the files whose statistics allow one.
// `key` has places in `schema`. With an `ordinal`, the rows have the form of the inserts of a commit.
void FindRowsWithKeys(const TablePtr& table, Bound version, const Schema& schema, const std::vector<size_t>& key,
                      const SoughtKeys& sought, std::optional<int32_t> ordinal, BatchStore& found);

// Gives `changes`, which have the layout's columns and then `_change_type`. After those it gives what `search` finds
// for the keys that they deleted.
SourceRows WithRemainingRows(SourceRows changes, const SinkLayout& layout,
                             std::function<void(const SoughtKeys&, BatchStore& found)> search);

}  // namespace lakewake::sinks
