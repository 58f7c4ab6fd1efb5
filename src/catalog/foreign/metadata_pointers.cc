#include "lakewake/catalog/foreign/metadata_pointers.h"

#include <fmt/format.h>

#include <memory>

#include "lakewake/base/error.h"
#include "lakewake/catalog/table_folder.h"
#include "lakewake/storage/object_storage.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/uncommitted_files.h"

namespace lakewake {

StoragePtr MetadataPointers::StorageOf(const std::string& path) const {
  return IsRemote(WithoutFileScheme(path)) ? ObjectStorage(settings_) : LocalStorage();
}

TablePtr MetadataPointers::Open(const std::string& pointer) const {
  return pointer.empty() ? nullptr : OpenCatalogTable(pointer, StorageOf(pointer));
}

bool MetadataPointers::IsSameTable(const std::string& pointer, const std::string& other) const {
  return !pointer.empty() && !other.empty() && (pointer == other || Open(pointer)->uuid() == Open(other)->uuid());
}

std::string MetadataPointers::ChooseFolder(const ForeignName& name, const std::string& schema_folder) const {
  if (!schema_folder.empty()) return NewTableFolder(NormalizeLocation(schema_folder), {name.table});
  const std::string root = Setting(settings_, {"warehouse"});
  if (root.empty())
    throw Error(fmt::format(
        "Nothing says where {} should lie. Give it a LOCATION, or attach its catalog with a WAREHOUSE.", name.Text()));
  return NewTableFolder(NormalizeLocation(root), {name.schema, name.table});
}

StagedTable MetadataPointers::Stage(const std::string& folder, const TableDefinition& definition) const {
  const StoragePtr storage = StorageOf(folder);
  std::unique_ptr<TableWriter> writer = NewTable(storage, folder, definition);
  UncommittedFiles unused(storage);
  TablePtr empty = writer->Prepare({}, unused).table;
  return {std::move(empty), std::move(writer)};
}

std::optional<std::string> NextPointer(const std::string& pointer, const Table& base, const PreparedCommit& commit) {
  if (pointer.empty() || NormalizeLocation(pointer) != base.metadata_location()) return std::nullopt;
  const std::string beside = JoinPath(ParentFolder(pointer), FileName(commit.path));
  return NormalizeLocation(beside) == commit.path ? beside : commit.path;
}

}  // namespace lakewake
