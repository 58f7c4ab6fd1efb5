#include "lakewake/catalog/entry_codec.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <optional>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/files/json.h"

namespace lakewake {
namespace {

using Kind = CatalogEntry::Kind;

Json Nullable(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }

Json KeyJson(const std::vector<KeyColumn>& key) {
  Json json = Json::array();
  for (const KeyColumn& column : key)
    json.push_back({{"name", column.name}, {"stable_name", column.stable_name}, {"table_uuid", column.table_uuid}});
  return json;
}

std::vector<KeyColumn> KeyFrom(const Json& holder) {
  std::vector<KeyColumn> key;
  for (const Json& column : Member(holder, "key"))
    key.push_back({Member(column, "name"), Member(column, "stable_name"), Member(column, "table_uuid")});
  return key;
}

Json PositionJson(const StreamPosition& position) {
  Json offsets = Json::array();
  for (const Bound offset : position.offsets) offsets.push_back(offset ? Json(offset->value) : Json());
  return {{"offsets", offsets},
          {"has_initial_rows", position.has_initial_rows},
          {"revision", position.revision},
          {"first_files", position.first_files}};
}

StreamPosition PositionFrom(const Json& holder, size_t tables) {
  const Json& json = Member(holder, "position");
  StreamPosition position{{}, Member(json, "has_initial_rows"), Member(json, "revision")};
  for (const Json& offset : Member(json, "offsets"))
    position.offsets.push_back(offset.is_null() ? Bound() : VersionId{offset});
  if (position.offsets.size() != tables) throw MalformedData("a stream's offsets do not match its tables");
  position.first_files = json.value("first_files", std::vector<std::string>());
  return position;
}

Json DefinitionJson(const TableEntry& table) {
  return {{"location", table.location}, {"is_owned", table.is_owned}, {"created_uuid", table.created_uuid}};
}

Json DefinitionJson(const ViewEntry& view) {
  return {{"query", view.query},
          {"columns", view.column_names},
          {"scope", view.default_schema.Text()},
          {"is_secure", view.is_secure},
          {"comment", view.comment},
          {"created_ms", view.created ? Json(ToUnixMillis(*view.created)) : Json()}};
}

Json DefinitionJson(const MacroEntry& macro) {
  return {{"text", macro.text}, {"scope", macro.default_schema.Text()}, {"comment", macro.comment}};
}

Json DefinitionJson(const Stream& stream) {
  Json json = {{"tables", Json::array()},
               {"views", stream.view_ids},
               {"source", stream.source_name},
               {"mode", ModeName(stream.mode)},
               {"every_commit", stream.every_commit},
               {"show_initial_rows", stream.show_initial_rows},
               {"pin", stream.pin},
               {"max_commits", Nullable(stream.max_commits)},
               {"key", KeyJson(stream.key)},
               {"comment", stream.comment},
               {"created_ms", ToUnixMillis(stream.created)},
               {"consumed_ms", ToUnixMillis(stream.consumed)},
               {"was_stale", stream.was_stale},
               {"position", PositionJson(stream.position)},
               {"receipt", stream.receipt}};
  for (const StreamTable& table : stream.tables)
    json["tables"].push_back({{"id", table.id}, {"uuid", table.uuid}, {"name", table.name}});
  if (const auto& intent = stream.intent)
    json["intent"] = {
        {"position", PositionJson(intent->position)}, {"target", intent->target}, {"lease", intent->lease}};
  return json;
}

Stream::Mode ModeFrom(const std::string& name) {
  for (const Stream::Mode mode : {Stream::Mode::kDefault, Stream::Mode::kAppendOnly, Stream::Mode::kInsertOnly}) {
    if (name == ModeName(mode)) return mode;
  }
  throw MalformedData(fmt::format("a stream has the unknown mode '{}'", name));
}

Stream StreamFrom(const Json& json) {
  Stream stream{.view_ids = Member(json, "views"),
                .source_name = Member(json, "source"),
                .mode = ModeFrom(Member(json, "mode")),
                .every_commit = Member(json, "every_commit"),
                .show_initial_rows = Member(json, "show_initial_rows"),
                .pin = Member(json, "pin"),
                .max_commits = OptionalMember<int64_t>(json, "max_commits"),
                .key = KeyFrom(json),
                .comment = Member(json, "comment"),
                .created = FromUnixMillis(Member(json, "created_ms")),
                .consumed = FromUnixMillis(Member(json, "consumed_ms")),
                .was_stale = Member(json, "was_stale"),
                .receipt = Member(json, "receipt")};
  for (const Json& table : Member(json, "tables"))
    stream.tables.push_back({Member(table, "id"), Member(table, "uuid"), Member(table, "name")});
  stream.position = PositionFrom(json, stream.tables.size());
  if (const Json* intent = FindMember(json, "intent")) {
    stream.intent = {PositionFrom(*intent, stream.tables.size()), Member(*intent, "target"), Member(*intent, "lease")};
  }
  return stream;
}

Json DynamicJson(const DynamicDefinition& dynamic) {
  return {{"record", dynamic.record_id},
          {"created_ms", ToUnixMillis(dynamic.created)},
          {"query", dynamic.query},
          {"scope", dynamic.default_schema.Text()},
          {"time_zone", dynamic.time_zone},
          {"columns", dynamic.column_names},
          {"types", dynamic.column_types},
          {"mode", RefreshModeName(dynamic.mode)},
          {"lag_s", Nullable(dynamic.lag_seconds)},
          {"initializes_on_create", dynamic.initializes_on_create},
          {"has_declared_key", dynamic.has_declared_key},
          {"is_suspended", dynamic.is_suspended},
          {"is_initialized", dynamic.is_initialized}};
}

RefreshMode RefreshModeFrom(const std::string& name) {
  for (const RefreshMode mode : {RefreshMode::kAuto, RefreshMode::kIncremental, RefreshMode::kFull}) {
    if (name == RefreshModeName(mode)) return mode;
  }
  throw MalformedData(fmt::format("a dynamic table has the unknown mode '{}'", name));
}

std::optional<DynamicDefinition> DynamicFrom(const Json& holder) {
  const Json* json = FindMember(holder, "dynamic");
  if (json == nullptr) return std::nullopt;
  return DynamicDefinition{.record_id = Member(*json, "record"),
                           .created = FromUnixMillis(Member(*json, "created_ms")),
                           .query = Member(*json, "query"),
                           .default_schema = Namespace::Parse(Member(*json, "scope")),
                           .time_zone = Member(*json, "time_zone"),
                           .column_names = Member(*json, "columns"),
                           .column_types = Member(*json, "types"),
                           .mode = RefreshModeFrom(Member(*json, "mode")),
                           .lag_seconds = OptionalMember<int64_t>(*json, "lag_s"),
                           .initializes_on_create = Member(*json, "initializes_on_create"),
                           .has_declared_key = Member(*json, "has_declared_key"),
                           .is_suspended = Member(*json, "is_suspended"),
                           .is_initialized = Member(*json, "is_initialized")};
}

}  // namespace

std::string EncodeDefinition(const CatalogEntry& entry) {
  Json json = std::visit([](const auto& definition) { return DefinitionJson(definition); }, entry.definition);
  json["id"] = entry.id;
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw Error(fmt::format("The definition of '{}' is not UTF-8 text, so the catalog cannot keep it.", entry.name));
  }
}

CatalogEntry DecodeDefinition(std::string_view kind, std::string_view text) {
  const Json json = ParseJson(text);
  CatalogEntry entry{.id = Member(json, "id")};
  if (kind == KindName(Kind::kTable)) {
    entry.definition = TableEntry{.location = Member(json, "location"),
                                  .is_owned = Member(json, "is_owned"),
                                  .created_uuid = TextMember(json, "created_uuid")};
  } else if (kind == KindName(Kind::kView)) {
    entry.definition =
        ViewEntry{Member(json, "query"), Member(json, "columns"), Namespace::Parse(Member(json, "scope")),
                  json.value("is_secure", false), TextMember(json, "comment")};
    if (const auto created = OptionalMember<int64_t>(json, "created_ms"))
      std::get<ViewEntry>(entry.definition).created = FromUnixMillis(*created);
  } else if (kind == KindName(Kind::kStream)) {
    entry.definition = StreamFrom(json);
  } else if (kind == KindName(Kind::kMacro)) {
    entry.definition =
        MacroEntry{Member(json, "text"), Namespace::Parse(Member(json, "scope")), Member(json, "comment")};
  } else {
    throw MalformedData(fmt::format("an entry has the unknown kind '{}'", kind));
  }
  return entry;
}

std::string EncodeSettings(const Settings& settings) { return DumpJson(settings); }

Settings DecodeSettings(std::string_view text) { return TextMembers(ParseJson(text)); }

std::string EncodeOptions(const TableOptions& options) {
  return DumpJson({{"key", KeyJson(options.key)},
                   {"retention_days", Nullable(options.retention_days)},
                   {"extension_days", Nullable(options.extension_days)},
                   {"side_table", options.side_table},
                   {"guess_newest", options.guess_newest},
                   {"granted_uuid", options.granted_uuid},
                   {"upkeep", options.has_upkeep},
                   {"expired_before", Nullable(options.expired_before)},
                   {"dynamic", options.dynamic ? DynamicJson(*options.dynamic) : Json()},
                   {"is_state", options.is_state},
                   {"load_table", options.load_table},
                   {"apply_record", options.apply_record},
                   {"cloned_from", options.cloned_from}});
}

TableOptions DecodeOptions(std::string_view text) {
  const Json json = ParseJson(text);
  return {KeyFrom(json),
          OptionalMember<int64_t>(json, "retention_days"),
          OptionalMember<int64_t>(json, "extension_days"),
          Member(json, "side_table"),
          json.value("guess_newest", false),
          TextMember(json, "granted_uuid"),
          json.value("upkeep", true),
          OptionalMember<int64_t>(json, "expired_before"),
          DynamicFrom(json),
          json.value("is_state", false),
          TextMember(json, "load_table"),
          TextMember(json, "apply_record"),
          json.value("cloned_from", std::vector<std::string>())};
}

}  // namespace lakewake
