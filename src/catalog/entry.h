// What a catalog keeps under a name. These are plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "lakewake/formats/table.h"

namespace lakewake {

// A schema of a database. With an empty `schema`, the database itself.
struct Namespace {
  std::string database;
  std::string schema;

  static Namespace Parse(const std::string& text);
  auto operator<=>(const Namespace&) const = default;
  // "main.public"
  std::string Text() const { return schema.empty() ? database : database + '.' + schema; }
};

// A column of a key that the catalog keeps. Its stable name follows it through a rename.
struct KeyColumn {
  std::string name;
  std::string stable_name;
  std::string table_uuid;  // Empty for a table of the warehouse, which nothing replaces in its folder.
};

// Throws Error for a column that is not there, or is listed twice.
std::vector<KeyColumn> MakeKey(const Schema& schema, const std::vector<std::string>& names,
                               const std::string& table_uuid = "");
// The names that its columns have today. Without any, the key that the table declares.
std::vector<std::string> KeyNames(const std::vector<KeyColumn>& key, const Table& table);

enum class RefreshMode : uint8_t { kAuto, kIncremental, kFull };

// "AUTO", "INCREMENTAL" or "FULL"
std::string_view RefreshModeName(RefreshMode mode);

// The units of a TARGET_LAG with their seconds, the largest first.
constexpr auto kLagUnits = std::to_array<std::pair<std::string_view, int64_t>>(
    {{"day", 86'400}, {"hour", 3'600}, {"minute", 60}, {"second", 1}});

// What makes a table a dynamic table. All that changes with each refresh is in its RefreshRecord instead.
struct DynamicDefinition {
  std::string record_id;
  Timestamp created;

  std::string query;         // As its author wrote it.
  Namespace default_schema;  // Where the names in `query` are looked up.
  std::string time_zone;
  std::vector<std::string> column_names;  // Empty if the columns have the query's names.
  std::vector<std::string> column_types;  // As SQL. Empty if the columns have the query's types.
  RefreshMode mode = RefreshMode::kAuto;

  std::optional<int64_t> lag_seconds;  // Nothing for DOWNSTREAM.
  bool initializes_on_create = true;
  bool has_declared_key = false;  // Otherwise the table's key is the query's natural one.
  bool is_suspended = false;
  bool is_initialized = false;  // A refresh has filled the table.

  // "5 minutes" or "DOWNSTREAM"
  std::string LagText() const;
};

// The settings of a table that the catalog keeps, so that changing them writes nothing to the table.
struct TableOptions {
  std::vector<KeyColumn> key;
  std::optional<int64_t> retention_days;
  std::optional<int64_t> extension_days;
  // The id of the table in which APPLY CHANGES remembers events for this one, or a dynamic table keeps its state.
  std::string side_table;
  bool guess_newest = false;  // See OpenOptions.
  // For an attached table, the uuid that it had when it got its grants. They do not pass to a successor of its name.
  std::string granted_uuid;
  bool has_upkeep = true;
  // The oldest version that upkeep's latest expiry kept, where the table goes on listing earlier ones.
  std::optional<int64_t> expired_before;
  std::optional<DynamicDefinition> dynamic;
  bool is_state = false;   // The table holds the state of a dynamic table, and is hidden.
  std::string load_table;  // The id of the table in which COPY INTO lists this one's files and rejected rows.
  // The keys, sequence and columns that APPLY CHANGES has used, as `pipelines/apply/target_record.h` encodes them.
  std::string apply_record;
  std::vector<std::string> cloned_from;  // The uuids of the tables whose files a clone may name.

  // The ids of the tables that belong to this one, and are dropped with it. An id is empty if there is no such table.
  std::array<std::string, 2> SideTableIds() const { return {side_table, load_table}; }
  bool HasSideTable(const std::string& id) const { return !id.empty() && (id == side_table || id == load_table); }
};

// A table that a stream reads.
struct StreamTable {
  std::string id;    // The id of the table's entry.
  std::string uuid;  // The uuid in the table's own metadata.
  std::string name;  // The table's name when the stream was made.
};

// How far a stream has been consumed.
struct StreamPosition {
  std::vector<Bound> offsets;            // One for each of its tables.
  bool has_initial_rows = false;         // The rows at the offsets have not been delivered yet.
  int64_t revision = 0;                  // Grows with each move.
  std::vector<std::string> first_files;  // For each offset, as streams/put_back.h describes. Format 1 has none.
};

// A move that takes effect if, and only if, a table outside the catalog holds the receipt.
struct StreamIntent {
  StreamPosition position;
  std::string target;  // The location of that table, or its id if it is attached.
  std::string lease;   // The lease of the transaction that commits to that table.
};

struct Stream {
  enum class Mode : uint8_t { kDefault, kAppendOnly, kInsertOnly };

  std::vector<StreamTable> tables;
  std::vector<std::string> view_ids;  // The view that it is on, if any, and then those inside it.
  std::string source_name;

  Mode mode = Mode::kDefault;
  bool every_commit = false;
  bool show_initial_rows = false;
  bool pin = false;
  std::optional<int64_t> max_commits;
  std::vector<KeyColumn> key;
  std::string comment;

  Timestamp created;
  Timestamp consumed;
  bool was_stale = false;  // Raising the retention does not revive it.
  StreamPosition position;
  int64_t receipt = 0;  // The number that the latest intent writes into its target.
  std::optional<StreamIntent> intent;

  const std::string& source_id() const { return view_ids.empty() ? tables.at(0).id : view_ids[0]; }
};

// "DEFAULT", "APPEND_ONLY" or "INSERT_ONLY"
std::string_view ModeName(Stream::Mode mode);

struct TableEntry {
  std::string location;
  std::string metadata_location;  // Set only for an Iceberg table whose commits this catalog decides.
  std::string stored_pointer;     // `metadata_location` as the catalog's database spells it.
  bool is_owned = false;          // The table belongs to the warehouse, and was not just registered.
  bool is_attached = false;       // The table is in an attached catalog, and its `location` is its id.
  TableOptions options;
  // Of a table that was created at a LOCATION and commits in its folder, where another table may take its place.
  std::string created_uuid;
};

struct ViewEntry {
  std::string query;  // As its author wrote it.
  std::vector<std::string> column_names;
  Namespace default_schema;  // Where the names in `query` are looked up.
  bool is_secure = false;    // Only its owner sees its query.
  std::string comment;
  std::optional<Timestamp> created;  // A view from a catalog of format 1 has no such time.
};

struct MacroEntry {
  std::string text;          // What follows the name in CREATE MACRO: "(a, b) AS a + b".
  Namespace default_schema;  // Where the macros that `text` calls are looked up.
  std::string comment;
};

struct CatalogEntry {
  enum class Kind : uint8_t { kTable, kView, kStream, kMacro };  // In the order of `definition`.

  Namespace parent;
  std::string name;
  std::string id;  // Survives a rename, and differs for an object that replaces this one.
  std::variant<TableEntry, ViewEntry, Stream, MacroEntry> definition;

  Kind kind() const { return static_cast<Kind>(definition.index()); }
  bool is_table() const { return kind() == Kind::kTable; }
  bool is_view() const { return kind() == Kind::kView; }
  bool is_stream() const { return kind() == Kind::kStream; }
  bool is_macro() const { return kind() == Kind::kMacro; }

  // Each requires an entry of that kind.
  TableEntry& table() { return std::get<TableEntry>(definition); }
  const TableEntry& table() const { return std::get<TableEntry>(definition); }
  ViewEntry& view() { return std::get<ViewEntry>(definition); }
  const ViewEntry& view() const { return std::get<ViewEntry>(definition); }
  Stream& stream() { return std::get<Stream>(definition); }
  const Stream& stream() const { return std::get<Stream>(definition); }
  MacroEntry& macro() { return std::get<MacroEntry>(definition); }
  const MacroEntry& macro() const { return std::get<MacroEntry>(definition); }
  DynamicDefinition& dynamic() { return table().options.dynamic.value(); }
  const DynamicDefinition& dynamic() const { return table().options.dynamic.value(); }

  // These are false for anything but a table.
  bool is_dynamic() const { return is_table() && table().options.dynamic; }
  bool is_state() const { return is_table() && table().options.is_state; }
  bool is_owned() const { return is_table() && table().is_owned; }
  bool is_attached() const { return is_table() && table().is_attached; }
  bool commits_in_catalog() const { return is_table() && !table().metadata_location.empty(); }

  // "main.public.orders"
  std::string Text() const { return parent.Text() + '.' + name; }
};

// A name as a statement must spell it: in double quotes, unless it has only lower-case letters, digits and underscores.
std::string SqlName(const std::string& name);
// The full name of an entry, spelled so.
std::string SqlNameOf(const CatalogEntry& entry);

// "table", "view", "stream" or "macro"
std::string_view KindName(CatalogEntry::Kind kind);

}  // namespace lakewake
