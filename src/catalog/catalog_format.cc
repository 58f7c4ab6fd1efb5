#include "lakewake/catalog/catalog_format.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>

#include "lakewake/base/error.h"

namespace lakewake {
namespace {

// Namespaces and the warehouse's Iceberg tables are kept as Iceberg's JDBC catalog keeps them, under the catalog name
// `lakewake`, so that PyIceberg and Spark can open the file. The rest is not theirs to change.
constexpr std::array kTables = {
    R"(CREATE TABLE IF NOT EXISTS iceberg_tables (
         catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
         metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
         PRIMARY KEY (catalog_name, table_namespace, table_name)))",
    R"(CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
         catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255),
         property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key)))",
    R"(CREATE TABLE lakewake_entries (
         namespace TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, definition TEXT NOT NULL,
         PRIMARY KEY (namespace, name)))",
    "CREATE TABLE lakewake_table_options (id TEXT PRIMARY KEY, options TEXT NOT NULL)",
    R"(CREATE TABLE lakewake_tasks (
         namespace TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL, definition TEXT NOT NULL,
         PRIMARY KEY (namespace, name)))",
    R"(CREATE TABLE lakewake_task_runs (
         id TEXT PRIMARY KEY, graph_run TEXT NOT NULL, started_ms BIGINT NOT NULL, run TEXT NOT NULL))",
    "CREATE INDEX lakewake_task_runs_by_time ON lakewake_task_runs (started_ms)",
    "CREATE TABLE lakewake_attachments (name TEXT PRIMARY KEY, settings TEXT NOT NULL)",
    "CREATE TABLE lakewake_principals (name TEXT PRIMARY KEY, kind TEXT NOT NULL, password_hash TEXT NOT NULL)",
    R"(CREATE TABLE lakewake_grants (
         object TEXT NOT NULL, privilege TEXT NOT NULL, grantee TEXT NOT NULL,
         PRIMARY KEY (object, privilege, grantee)))",
    "CREATE TABLE lakewake_warehouse (first_folder TEXT NOT NULL, location TEXT NOT NULL)",
};

constexpr std::array kTablesOfFormat2 = {
    "CREATE TABLE lakewake_home (folder TEXT NOT NULL, identity TEXT NOT NULL)",
    "CREATE TABLE lakewake_moved_folders (recorded TEXT PRIMARY KEY, place TEXT NOT NULL)",
    "CREATE TABLE lakewake_removals (id TEXT PRIMARY KEY, location TEXT NOT NULL, removal TEXT NOT NULL)",
    "CREATE TABLE lakewake_dropped (id TEXT PRIMARY KEY, number BIGINT NOT NULL, kept_until_ms BIGINT NOT NULL, "
    "dropped TEXT NOT NULL)",
    R"(CREATE TABLE lakewake_lease_notes (
         lease TEXT NOT NULL, place BIGINT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (lease, place)))",
    R"(CREATE TABLE lakewake_revisions (
         namespace TEXT NOT NULL, name TEXT NOT NULL, revision BIGINT NOT NULL, PRIMARY KEY (namespace, name)))",
    "CREATE INDEX lakewake_revisions_in_order ON lakewake_revisions (revision)",
    "CREATE TABLE lakewake_refresh_records (id TEXT PRIMARY KEY, holder TEXT NOT NULL, record TEXT NOT NULL)",
    R"(CREATE TABLE lakewake_refreshes (
         record_id TEXT NOT NULL, number BIGINT NOT NULL, refresh TEXT NOT NULL, PRIMARY KEY (record_id, number)))",
    R"(CREATE TABLE lakewake_statements (
         table_id TEXT NOT NULL, version BIGINT NOT NULL, statement TEXT NOT NULL, only_for TEXT NOT NULL,
         PRIMARY KEY (table_id, version)))",
    R"(CREATE TABLE lakewake_sink_definitions (
         namespace TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL, definition TEXT NOT NULL,
         PRIMARY KEY (namespace, name)))",
    R"(CREATE TABLE lakewake_sink_runs (
         sink_id TEXT NOT NULL, number BIGINT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (sink_id, number)))",
};

// A table whose changes are noted in lakewake_revisions, under a key that is made from the changed row, `{0}`.
struct WatchedTable {
  std::string_view name;
  std::string_view key = "'', ''";
  std::string_view condition = "1 = 1";
};

constexpr auto kWatchedTables = std::to_array<WatchedTable>({
    {"iceberg_tables", "{0}.table_namespace, {0}.table_name", "{0}.catalog_name = 'lakewake'"},
    {"iceberg_namespace_properties", "{0}.namespace, ''", "{0}.catalog_name = 'lakewake'"},
    {"lakewake_entries", "{0}.namespace, {0}.name"},
    {"lakewake_table_options"},
    {"lakewake_attachments"},
    {"lakewake_principals"},
    {"lakewake_grants"},
});

// SQLite has one writer at a time, so its revisions are counted. In Postgres, transactions commit in any order, so a
// revision is the writer's transaction id, and a reader looks again at all those that were still running.
constexpr std::string_view kNextSqliteRevision = "(SELECT coalesce(max(revision), 0) + 1 FROM lakewake_revisions)";

// `row` is OLD or NEW.
void WatchTable(Database& database, const WatchedTable& table, std::string_view event, std::string_view row) {
  const bool is_postgres = IsPostgresUri(database.name());
  const std::string name = fmt::format("lakewake_{}_{}_{}", event, row, table.name);
  const std::string key = fmt::format(fmt::runtime(table.key), row);
  std::string condition = fmt::format(fmt::runtime(table.condition), row);
  // Other engines rename a table by an UPDATE.
  if (event == "update" && row == "NEW")
    condition += fmt::format(" AND ({}) <> ({})", key, fmt::format(fmt::runtime(table.key), "OLD"));
  const std::string note = fmt::format(
      "INSERT INTO lakewake_revisions VALUES ({}, {}) ON CONFLICT (namespace, name) DO UPDATE SET revision = "
      "excluded.revision;",
      key, is_postgres ? "txid_current()" : kNextSqliteRevision);
  const std::string trigger =
      fmt::format("CREATE TRIGGER {} AFTER {} ON {} FOR EACH ROW WHEN ({})", name, event, table.name, condition);
  if (!is_postgres) {
    database.Run(fmt::format("{} BEGIN {} END", trigger, note));
    return;
  }
  // Another engine's role need have no rights on lakewake's own tables, and their schema may be renamed.
  database.Run(
      fmt::format("CREATE OR REPLACE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = "
                  "pg_catalog, pg_temp "
                  "AS $$ BEGIN PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true); "
                  "{} RETURN NULL; END $$",
                  name, note));
  database.Run(fmt::format("DROP TRIGGER IF EXISTS {} ON {}", name, table.name));
  database.Run(fmt::format("{} EXECUTE FUNCTION {}()", trigger, name));
}

void AddFormat2(Database& database) {
  for (const char* table : kTablesOfFormat2) database.Run(table);
  for (const WatchedTable& table : kWatchedTables) {
    for (const char* event : {"insert", "update"}) WatchTable(database, table, event, "NEW");
    for (const char* event : {"update", "delete"}) WatchTable(database, table, event, "OLD");
  }
}

}  // namespace

void CreateCatalogTables(Database& database, bool is_postgres) {
  for (const char* table : kTables) database.Run(table);
  if (is_postgres) {
    database.Run("ALTER TABLE lakewake_task_runs ADD COLUMN rowid BIGSERIAL");  // SQLite has one by itself.
    database.Run("ALTER TABLE iceberg_tables ADD COLUMN IF NOT EXISTS iceberg_type VARCHAR(5)");
  }
  AddFormat2(database);
  database.SetFormat(kCatalogFormat);
}

void MigrateFromFormat1(Database& database) {
  AddFormat2(database);
  // A spare folder was that of a dropped table, or of one that was never made.
  database.Run(R"(INSERT INTO lakewake_removals
                  SELECT folder, folder, '{"proof":"unclaimed folder"}' FROM lakewake_spare_folders)");
  database.Run("DROP TABLE lakewake_spare_folders");
  database.SetFormat(kCatalogFormat);
}

std::string HorizonColumns(const Database& database) {
  if (!IsPostgresUri(database.name())) return fmt::format("CAST({} AS TEXT), ''", kNextSqliteRevision);
  // A restore from a dump makes the table anew, and runs no trigger.
  return "txid_snapshot_xmin(txid_current_snapshot())::text, concat(pg_postmaster_start_time(), ' ', "
         "'lakewake_revisions'::regclass::oid)";
}

void RequireKnownFormat(Database& database) {
  if (const int64_t format = database.Format(); format < 1 || format > kCatalogFormat) {
    throw UnsupportedError(
        fmt::format("The catalog '{}' has format {}, and this release reads formats up to {}. Upgrade lakewake.",
                    database.name(), format, kCatalogFormat));
  }
}

}  // namespace lakewake
