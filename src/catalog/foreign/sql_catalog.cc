// The tables of Iceberg's JDBC catalog, which PyIceberg's SQL catalog shares.

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/database.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/metadata_pointers.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/uncommitted_files.h"

namespace lakewake {
namespace {

// Takes SQLAlchemy's and JDBC's forms.
std::unique_ptr<Database> OpenDatabase(const std::string& name, const Settings& settings) {
  std::string uri = Setting(settings, {"uri"});
  const bool is_jdbc = uri.starts_with("jdbc:");
  if (is_jdbc) uri.erase(0, uri.find(':') + 1);
  const std::string scheme = uri.substr(0, uri.find_first_of(":+"));
  std::string rest = uri.substr(uri.find(':') + 1);
  if (scheme == "sqlite") {
    if (!is_jdbc && rest.starts_with("///")) rest.erase(0, 3);
    return OpenSqlite(NormalizeLocation(rest.substr(0, rest.find('?'))), false);
  }
  if (scheme != "postgresql" && scheme != "postgres")
    throw UnsupportedError(fmt::format(
        "The catalog '{}' is in neither SQLite nor Postgres, which are the databases that lakewake reads.", name));
  if (const std::string user = Setting(settings, {"user", "jdbc.user"}); !user.empty())
    rest += fmt::format("{}user={}", rest.find('?') == std::string::npos ? '?' : '&', PercentEncode(user));
  return OpenPostgres("postgresql:" + rest, Setting(settings, {"password", "jdbc.password"}));
}

class SqlCatalog : public ForeignCatalog {
 public:
  SqlCatalog(const std::string& name, const Settings& settings)
      : database_(OpenDatabase(name, settings)), pointers_(settings), catalog_(Setting(settings, {"catalog-name"})) {
    const std::vector<std::string> held = Column(
        "SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties", {});
    if (catalog_.empty()) {
      const bool has_own = std::ranges::count(held, name) > 0;
      catalog_ = held.size() == 1 ? held[0] : name;
      if (held.size() > 1 && !has_own)
        throw Error(fmt::format("'{}' holds several catalogs: {}. Choose one with CATALOG_NAME.", database_->name(),
                                Join(held, ", ")));
    }
    // The first layout had no views, and so no column to tell them by.
    has_types_ = Succeeds([this] { database_->Run("SELECT iceberg_type FROM iceberg_tables LIMIT 0"); });
  }

  std::vector<std::string> Schemas() override {
    return Column(
        "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = ? UNION SELECT namespace FROM "
        "iceberg_namespace_properties WHERE catalog_name = ?",
        {catalog_, catalog_});
  }

  bool HasSchema(const std::string& schema) override { return std::ranges::count(Schemas(), schema) > 0; }

  void CreateSchema(const std::string& schema) override {
    Changes("INSERT INTO iceberg_namespace_properties VALUES (?, ?, 'exists', 'true') ON CONFLICT DO NOTHING",
            {catalog_, schema});
  }

  void DropSchema(const std::string& schema) override {
    Changes("DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ?", {catalog_, schema});
  }

  std::vector<std::string> Tables(const std::string& schema) override {
    return Column("SELECT table_name FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ?" + OnlyTables(),
                  {catalog_, schema});
  }

  TablePtr Load(const ForeignName& name) override { return pointers_.Open(PointerOf(name)); }

  StagedTable Stage(const ForeignName& name, const std::string& location, const TableDefinition& definition) override {
    return pointers_.Stage(location.empty() ? pointers_.ChooseFolder(name, FolderOf(name.schema)) : location,
                           definition);
  }

  bool Create(const ForeignName& name, const PreparedCommit& first, UncommittedFiles& uncommitted) override {
    uncommitted.Put(first.path, first.bytes);
    const std::string insert = fmt::format(
        "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{}) "
        "VALUES (?, ?, ?, ?{}) ON CONFLICT DO NOTHING RETURNING 1",
        has_types_ ? ", iceberg_type" : "", has_types_ ? ", 'TABLE'" : "");
    bool is_first = false;
    database_->Transact(
        [&] { is_first = !database_->Run(insert, {catalog_, name.schema, name.table, first.path}).empty(); });
    return is_first;
  }

  void Rename(const ForeignName& name, const ForeignName& new_name) override {
    std::string pointer = PointerOf(name);
    const std::string update = "UPDATE iceberg_tables SET table_namespace = ?, table_name = ?" + WhereUnchanged();
    while (!Changes(update, {new_name.schema, new_name.table, catalog_, name.schema, name.table, pointer})) {
      if (HasAdvanced(name, pointer)) continue;
      if (pointers_.IsSameTable(PointerOf(new_name), pointer)) return;
      throw ConflictError(fmt::format("Another writer dropped or renamed {}. Nothing was changed.", name.Text()));
    }
  }

  void Drop(const ForeignName& name) override {
    std::string pointer = PointerOf(name);
    while (!Changes("DELETE FROM iceberg_tables" + WhereUnchanged(), {catalog_, name.schema, name.table, pointer})) {
      if (!HasAdvanced(name, pointer)) return;
    }
  }

  bool Commit(const ForeignName& name, const Table& base, const PreparedCommit& commit,
              UncommittedFiles& uncommitted) override {
    uncommitted.Put(commit.path, commit.bytes);
    bool is_first = false;
    database_->Transact([&] {
      const std::string old = PointerOf(name);
      const std::optional<std::string> next = NextPointer(old, base, commit);
      if (!next) return;
      is_first =
          !database_
               ->Run("UPDATE iceberg_tables SET previous_metadata_location = metadata_location, metadata_location = ?" +
                         WhereUnchanged(),
                     {next.value(), catalog_, name.schema, name.table, old})
               .empty();
    });
    return is_first;
  }

 private:
  std::string OnlyTables() const { return has_types_ ? " AND coalesce(iceberg_type, 'TABLE') = 'TABLE'" : ""; }
  std::string Where() const {
    return " WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?" + OnlyTables();
  }

  std::string WhereUnchanged() const { return Where() + " AND metadata_location = ? RETURNING 1"; }

  // Runs a statement that commits by itself, and tells whether it returned a row. Postgres runs it again if the reply
  // is lost. Transact would wait for the caller's own lock, where the warehouse is in the same database.
  bool Changes(const std::string& sql, std::initializer_list<std::string_view> values) const {
    try {
      return !database_->Run(sql, values).empty();
    } catch (const UnknownOutcomeError&) {
      throw;
    } catch (const ServiceError& error) {
      throw UnknownOutcomeError(fmt::format("{} Look whether the change landed before you retry.", error.what()));
    }
  }

  // Whether `name` is now a later version of the table at `pointer`, which then moves to that version.
  bool HasAdvanced(const ForeignName& name, std::string& pointer) const {
    const std::string newest = PointerOf(name);
    if (newest == pointer || !pointers_.IsSameTable(pointer, newest)) return false;
    pointer = newest;
    return true;
  }

  std::vector<std::string> Column(const std::string& sql, std::initializer_list<std::string_view> values) const {
    std::vector<std::string> column;
    for (const Database::Row& row : database_->Run(sql, values)) column.push_back(row.at(0));
    std::ranges::sort(column);
    return column;
  }

  std::string PointerOf(const ForeignName& name) const {
    return Join(Column("SELECT metadata_location FROM iceberg_tables" + Where(), {catalog_, name.schema, name.table}),
                "");
  }

  std::string FolderOf(const std::string& schema) const {
    return Join(
        Column("SELECT property_value FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ? AND "
               "property_key = 'location'",
               {catalog_, schema}),
        "");
  }

  std::unique_ptr<Database> database_;
  MetadataPointers pointers_;
  std::string catalog_;
  bool has_types_ = false;
};

}  // namespace

std::unique_ptr<ForeignCatalog> ConnectSqlCatalog(const std::string& name, const Settings& settings) {
  return std::make_unique<SqlCatalog>(name, settings);
}

}  // namespace lakewake
