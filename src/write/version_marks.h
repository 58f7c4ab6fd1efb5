#pragma once

#include <cstdint>

#include "lakewake/formats/table.h"

namespace lakewake {

// A number that grows with the table's versions, and can still be compared when a version has expired.
inline int64_t MarkOf(const Table& table, Bound version) {
  if (!version) return 0;
  return table.NumbersVersionsInOrder() ? version->value + 1 : table.Get(*version).timestamp.time_since_epoch().count();
}

// A draft's receipt of this value commits as the mark of the version that the commit follows. Until then, a rival may
// still come between.
constexpr int64_t kMarkAtCommit = INT64_MAX;

}  // namespace lakewake
