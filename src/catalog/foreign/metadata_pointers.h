// What the catalogs share that keep only a pointer to each table's metadata file, which the writer then makes itself.

#pragma once

#include <optional>
#include <string>
#include <utility>

#include "lakewake/base/settings.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"

namespace lakewake {

// Reaches the files behind such pointers, with the storage options of their catalog.
class MetadataPointers {
 public:
  explicit MetadataPointers(Settings settings) : settings_(std::move(settings)) {}

  StoragePtr StorageOf(const std::string& path) const;
  // Null for an empty pointer.
  TablePtr Open(const std::string& pointer) const;
  // Whether both pointers lead to versions of one table. An empty pointer leads to none.
  bool IsSameTable(const std::string& pointer, const std::string& other) const;

  // A new folder beneath that of the table's schema, or beneath the catalog's warehouse if `schema_folder` is empty.
  std::string ChooseFolder(const ForeignName& name, const std::string& schema_folder) const;
  StagedTable Stage(const std::string& folder, const TableDefinition& definition) const;

 private:
  Settings settings_;
};

// The pointer that replaces `pointer` when `commit` lands, spelled in the same way. Returns nullopt if `pointer` does
// not lead to `base`, because a rival came first.
std::optional<std::string> NextPointer(const std::string& pointer, const Table& base, const PreparedCommit& commit);

}  // namespace lakewake
