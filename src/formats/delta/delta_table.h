#pragma once

#include <optional>
#include <string>

#include "lakewake/formats/delta/ratified_log.h"
#include "lakewake/formats/table.h"

namespace lakewake::delta {

// As PinTable, for a table's folder or its `_delta_log`. Returns an empty function if `path` is neither.
std::function<TablePtr()> TryPin(const StoragePtr& storage, const std::string& path, bool is_folder,
                                 OpenOptions options);

// A Delta table as an attached catalog describes it.
struct AttachedTable {
  std::string name;  // For messages.
  std::string location;
  StoragePtr storage;
  std::optional<RatifiedCommits> ratified;  // Set if the catalog manages the table's commits.
};

// The table is catalog-managed, and was opened without its catalog's commits.
class CatalogManagedError : public UnsupportedError {
 public:
  using UnsupportedError::UnsupportedError;
};

// Opens the table for reading only: the result refuses every write, and every plan to remove files. `earlier` is a
// former result for the same table and location, whose storage is kept if what it has read can be reused.
TablePtr OpenAttached(const AttachedTable& table, const TablePtr& earlier = nullptr);

}  // namespace lakewake::delta
