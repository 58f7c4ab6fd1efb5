#include "lakewake/catalog/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/catalog_format.h"
#include "lakewake/catalog/entry_codec.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

std::string PrepareFolder(const std::string& typed) {
  const std::string folder = NormalizeLocation(typed);
  if (!SplitUri(folder).scheme.empty()) {
    throw UnsupportedError(
        fmt::format("A warehouse's catalog is in a local folder or in Postgres, and '{}' is neither. Give that as its "
                    "location instead.",
                    folder));
  }
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw FileError(folder, fmt::format("Cannot create the warehouse '{}': {}.", folder, failure.message()));
  return folder;
}

std::string Moved(const std::string& path, const std::string& from, const std::string& to) {
  return !from.empty() && path.starts_with(from + '/') ? to + path.substr(from.size()) : path;
}

}  // namespace

Catalog::Catalog(const WarehouseAddress& address, CatalogConnections connections)
    : connections_(std::make_shared<CatalogConnections>(std::move(connections))) {
  const std::string given = address.location.empty() ? "" : NormalizeLocation(address.location);
  const bool is_postgres = address.catalog && IsPostgresUri(*address.catalog);
  if (is_postgres) {
    database_ = OpenPostgres(address.catalog.value());
    leases_ = PostgresLeases(*database_);
  } else if (address.catalog) {
    folder_ = PrepareFolder(*address.catalog);
    database_ = OpenSqlite(JoinPath(folder_, "catalog.db"), true);
    leases_ = FileLeases(folder_);
  } else {
    database_ = OpenSqlite(":memory:", true);
  }
  if (database_->Format() == 0) {
    Transact([&] {
      if (database_->Format() == 0) Create(given == folder_ ? "" : given, is_postgres);
    });
  }
  RequireKnownFormat(*database_);
  const Database::Row stored = database_->Run("SELECT max(first_folder), max(location) FROM lakewake_warehouse").at(0);
  first_folder_ = stored[0];
  location_ = stored[1].empty() ? folder_ : RealPath(stored[1]);
  if (!given.empty() && given != location_)
    throw UsageError(fmt::format("The tables of the warehouse '{}' lie in '{}', not in '{}'. Leave out the location.",
                                 database_->name(), location_, given));
}

void Catalog::Create(const std::string& location, bool is_postgres) {
  if (is_postgres && location.empty())
    throw UsageError(fmt::format(
        "There is no warehouse in '{}' yet. To make one, give the location for its tables, such as s3://bucket/lake.",
        database_->name()));
  CreateCatalogTables(*database_, is_postgres);
  database_->Run("INSERT INTO lakewake_warehouse VALUES (?, ?)", {folder_, location});
  Add({DefaultNamespace().database, ""});
  Add(DefaultNamespace());
}

CatalogStatePtr Catalog::State() {
  const std::optional<std::string> mark = database_->ChangeMark();
  if (!state_ || !mark || mark != state_mark_) state_ = Load();
  state_mark_ = mark;
  if (!state_->attached) return state_;
  // Attached catalogs change without our knowing.
  const auto fresh = std::make_shared<CatalogState>(*state_);
  fresh->attached = state_->attached->Renewed();
  return fresh;
}

// One query, so that it sees one moment.
CatalogStatePtr Catalog::Load() {
  const std::vector<Database::Row> rows = database_->Run(R"(
      SELECT 'options', '', id, options FROM lakewake_table_options
      UNION ALL SELECT 'namespace', namespace, '', '' FROM iceberg_namespace_properties WHERE catalog_name = 'lakewake'
      UNION ALL SELECT 'attachment', name, '', settings FROM lakewake_attachments
      UNION ALL SELECT 'principal', name, kind, password_hash FROM lakewake_principals
      UNION ALL SELECT 'grant', object, privilege, grantee FROM lakewake_grants
      UNION ALL SELECT kind, namespace, name, definition FROM lakewake_entries
      UNION ALL SELECT 'iceberg', table_namespace, table_name, metadata_location FROM iceberg_tables
                WHERE catalog_name = 'lakewake' AND coalesce(iceberg_type, 'TABLE') = 'TABLE')");
  auto state = std::make_shared<CatalogState>();
  std::map<std::string, TableOptions> options;
  std::map<std::string, Settings> attachments;
  Reading(database_->name(), [&] {
    for (const Database::Row& row : rows) {
      if (row[0] == "options") options[row[2]] = DecodeOptions(row[3]);
      if (row[0] == "principal") state->access.principals[row[1]] = {row[2] == "user", row[3]};
      if (row[0] == "grant") state->access.grants.insert({row[1], row[2], row[3]});
      if (row[0] == "options" || row[0] == "principal" || row[0] == "grant") continue;
      const Namespace parent = Namespace::Parse(row[1]);
      state->namespaces.insert({parent, {parent.database, ""}});
      if (row[0] == "attachment") attachments[row[1]] = DecodeSettings(row[3]);
      if (row[0] == "namespace" || row[0] == "attachment") continue;
      state->entries.try_emplace({parent, row[2]}, ToEntry(row));
    }
  });
  for (auto& [name, entry] : state->entries) entry.options = options[entry.id];
  if (!attachments.empty())
    state->attached = std::make_shared<Attachments>(connections_, std::move(attachments), std::move(options));
  return state;
}

CatalogEntry Catalog::ToEntry(const std::vector<std::string>& row) const {
  CatalogEntry entry = row[0] == "iceberg" ? CatalogEntry{.is_owned = true} : DecodeDefinition(row[0], row[3]);
  if (row[0] == "iceberg") {
    const std::string recorded = WithoutFileScheme(row[3]);
    entry.id = entry.location = ParentFolder(ParentFolder(recorded));
    entry.metadata_location = RealPath(recorded);
  }
  entry.parent = Namespace::Parse(row[1]);
  entry.name = row[2];
  entry.location = RealPath(entry.location);
  if (entry.stream.intent) entry.stream.intent->target = RealPath(entry.stream.intent->target);
  return entry;
}

void Catalog::Transact(const std::function<void()>& body) {
  try {
    database_->Transact(body);
  } catch (...) {
    state_ = nullptr;
    throw;
  }
}

void Catalog::Change(std::string_view sql, std::initializer_list<std::string_view> values) {
  state_ = nullptr;
  database_->Run(sql, values);
}

void Catalog::Add(const Namespace& created) {
  for (const std::string& name : {created.database, created.schema}) {
    if (name.find('.') != std::string::npos) {
      throw Error(
          fmt::format("The name '{}' has a dot, which a database or schema cannot have. Choose another.", name));
    }
  }
  Change("INSERT INTO iceberg_namespace_properties VALUES ('lakewake', ?, 'exists', 'true') ON CONFLICT DO NOTHING",
         {created.Text()});
}

void Catalog::Remove(const Namespace& removed) {
  RemoveGrantsOn(SchemaObject(removed.Text()));
  Change("DELETE FROM iceberg_namespace_properties WHERE catalog_name = 'lakewake' AND namespace = ?",
         {removed.Text()});
}

void Catalog::Put(const CatalogEntry& entry) {
  CatalogEntry recorded = entry;
  recorded.location = RecordedPath(entry.location);
  if (recorded.stream.intent) recorded.stream.intent->target = RecordedPath(recorded.stream.intent->target);
  if (entry.commits_in_catalog()) {
    recorded.id = recorded.location;
    Change(R"(INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
              VALUES ('lakewake', ?, ?, ?, 'TABLE') ON CONFLICT (catalog_name, table_namespace, table_name) DO UPDATE
              SET previous_metadata_location = iceberg_tables.metadata_location,
                  metadata_location = excluded.metadata_location
              WHERE iceberg_tables.metadata_location <> excluded.metadata_location)",
           {entry.parent.Text(), entry.name, RecordedPath(entry.metadata_location)});
  } else if (!entry.is_attached) {
    Change(R"(INSERT INTO lakewake_entries VALUES (?, ?, ?, ?)
              ON CONFLICT (namespace, name) DO UPDATE SET kind = excluded.kind, definition = excluded.definition)",
           {entry.parent.Text(), entry.name, KindName(entry.kind), EncodeDefinition(recorded)});
  }
  if (entry.kind == CatalogEntry::Kind::kTable)
    Change("INSERT INTO lakewake_table_options VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET options = excluded.options",
           {recorded.id, EncodeOptions(entry.options)});
}

void Catalog::Remove(const CatalogEntry& entry) {
  Change(entry.commits_in_catalog()
             ? "DELETE FROM iceberg_tables WHERE catalog_name = 'lakewake' AND table_namespace = ? AND table_name = ?"
             : "DELETE FROM lakewake_entries WHERE namespace = ? AND name = ?",
         {entry.parent.Text(), entry.name});
  Change("DELETE FROM lakewake_table_options WHERE id = ?", {entry.id});
}

void Catalog::SetAttachment(const std::string& database, const std::optional<Settings>& settings) {
  Change("DELETE FROM lakewake_attachments WHERE name = ?", {database});
  if (settings) Change("INSERT INTO lakewake_attachments VALUES (?, ?)", {database, EncodeSettings(*settings)});
}

void Catalog::Put(const std::string& name, const Principal& principal) {
  Change(
      "INSERT INTO lakewake_principals VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET password_hash = "
      "excluded.password_hash",
      {name, principal.is_user ? "user" : "role", principal.password_hash});
}

void Catalog::RemovePrincipal(const std::string& name) {
  Change("UPDATE lakewake_grants SET grantee = ? WHERE grantee = ? AND privilege = ?", {kNobody, name, kOwnership});
  Change("DELETE FROM lakewake_grants WHERE grantee = ? OR object = ?", {name, RoleObject(name)});
  Change("DELETE FROM lakewake_principals WHERE name = ?", {name});
}

void Catalog::AddGrant(const Grant& grant) {
  if (grant.privilege == kOwnership)
    Change("DELETE FROM lakewake_grants WHERE object = ? AND privilege = ?", {grant.object, kOwnership});
  Change("INSERT INTO lakewake_grants VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
         {grant.object, grant.privilege, grant.grantee});
}

void Catalog::RemoveGrant(const Grant& grant) {
  Change("DELETE FROM lakewake_grants WHERE object = ? AND privilege = ? AND grantee = ?",
         {grant.object, grant.privilege, grant.grantee});
}

void Catalog::RemoveGrantsOn(const std::string& object) {
  Change("DELETE FROM lakewake_grants WHERE object = ?", {object});
}

std::map<std::string, Timestamp> Catalog::SpareFolders() {
  std::map<std::string, Timestamp> folders;
  for (const Database::Row& row : database_->Run("SELECT folder, since_ms FROM lakewake_spare_folders")) {
    if (const auto millis = ParseInteger(row[1])) folders[RealPath(row[0])] = FromUnixMillis(*millis);
  }
  return folders;
}

void Catalog::SetSpare(const std::string& folder, std::optional<Timestamp> since) {
  database_->Run("DELETE FROM lakewake_spare_folders WHERE folder = ?", {RecordedPath(folder)});
  if (since)
    database_->Run("INSERT INTO lakewake_spare_folders VALUES (?, ?) ON CONFLICT DO NOTHING",
                   {RecordedPath(folder), std::to_string(ToUnixMillis(*since))});
}

std::string Catalog::RealPath(const std::string& recorded) const { return Moved(recorded, first_folder_, folder_); }

std::string Catalog::RecordedPath(const std::string& real) const { return Moved(real, folder_, first_folder_); }

}  // namespace lakewake
