#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/settings.h"
#include "lakewake/formats/table.h"
#include "lakewake/formats/table_writer.h"

namespace lakewake {

// A table in another engine's catalog. The levels of its namespace are joined with dots.
struct ForeignName {
  std::string schema;
  std::string table;

  std::string Text() const { return schema + '.' + table; }
};

// A new and empty table, with the place and the ids that its catalog chose.
struct StagedTable {
  TablePtr table;
  std::unique_ptr<TableWriter> writer;  // Of its first commit. Null if `is_created`.
  bool is_created = false;              // The catalog cannot stage tables, and has created this one.
};

// Another engine's catalog of tables. Names are exact. One thread uses it at a time. Failures to reach it, and
// refusals of the caller, are ServiceErrors. After UnknownOutcomeError or Interrupted a change may have landed, or may
// yet. After any other Error it never will.
class ForeignCatalog {
 public:
  ForeignCatalog() = default;
  virtual ~ForeignCatalog() = default;
  ForeignCatalog(const ForeignCatalog&) = delete;
  ForeignCatalog& operator=(const ForeignCatalog&) = delete;

  // Nested ones too.
  virtual std::vector<std::string> Schemas() = 0;
  virtual bool HasSchema(const std::string& schema) = 0;
  virtual void CreateSchema(const std::string& schema) = 0;
  // It must be empty.
  virtual void DropSchema(const std::string& schema) = 0;

  virtual std::vector<std::string> Tables(const std::string& schema) = 0;
  // Null if there is none. Its storage has the credentials that the catalog gave with it.
  virtual TablePtr Load(const ForeignName& name) = 0;
  // Without a `location` the catalog chooses one. Nobody sees the table before Create.
  virtual StagedTable Stage(const ForeignName& name, const std::string& location,
                            const TableDefinition& definition) = 0;
  // Gives a staged table its name, together with its first commit. False if the name is taken.
  virtual bool Create(const ForeignName& name, const PreparedCommit& first, UncommittedFiles& uncommitted) = 0;
  virtual void Rename(const ForeignName& name, const ForeignName& new_name) = 0;
  // Its files stay, unless the catalog owns them.
  virtual void Drop(const ForeignName& name) = 0;
  // Whether the catalog alone may list and delete the files of the schema's tables, and deletes them with a table.
  virtual bool OwnsFilesIn(const std::string& /*schema*/) { return false; }

  // False if a rival came first.
  virtual bool Commit(const ForeignName& name, const Table& base, const PreparedCommit& commit,
                      UncommittedFiles& uncommitted) = 0;
};

// `settings` have the names of PyIceberg's configuration, and `name` is what the user calls the catalog.
std::unique_ptr<ForeignCatalog> ConnectCatalog(const std::string& name, const Settings& settings);
std::unique_ptr<ForeignCatalog> ConnectRestCatalog(const std::string& name, const Settings& settings);
std::unique_ptr<ForeignCatalog> ConnectSqlCatalog(const std::string& name, const Settings& settings);
std::unique_ptr<ForeignCatalog> ConnectGlueCatalog(const std::string& name, const Settings& settings);
std::unique_ptr<ForeignCatalog> ConnectUnityCatalog(const std::string& name, const Settings& settings);

// "rest" or "sql" for a URI that such a catalog has, and otherwise nothing.
std::string CatalogTypeOf(std::string_view uri);

// Opens "namespace.table" in a catalog of PyIceberg's configuration. Each call of the result gives its newest version.
std::function<TablePtr()> TableInCatalog(const std::string& catalog, const std::string& table);

}  // namespace lakewake
