// The AWS Glue Data Catalog. Its databases are schemas, and each Iceberg table's record points to a metadata file.
//
// A commit reads the record, checks that it still points to the commit's base, and updates it on the condition that its
// VersionId is the one that was read.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/glue_client.h"
#include "lakewake/catalog/foreign/glue_table.h"
#include "lakewake/catalog/foreign/metadata_pointers.h"
#include "lakewake/formats/delta/delta_table.h"
#include "lakewake/formats/iceberg/glue_messages.h"
#include "lakewake/formats/iceberg/rest_messages.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/uncommitted_files.h"

namespace lakewake {
namespace {

constexpr size_t kMostKeptDeltaTables = 32;

// Glue would fold capitals to lower case, and Iceberg's own client refuses all other characters.
void RequireGlueName(const std::string& name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    throw UnsupportedError(fmt::format(
        "Cannot create '{}' in Glue, whose names have one level. Use lower-case letters, digits and underscores.",
        name));
}

// `source` is a FederatedDatabase or a FederatedTable.
bool IsFromS3Tables(const Json& source) {
  return TextMember(source, "ConnectionType") == "aws:s3tables" ||
         TextMember(source, "ConnectionName") == "aws:s3tables";
}

// A table's record, and the members of a request that name the table.
struct GlueRecord {
  Json place;
  Json table;
};

class GlueCatalog : public ForeignCatalog {
 public:
  GlueCatalog(const std::string& name, const Settings& settings)
      : name_(name), client_(name, settings), pointers_(settings) {}

  std::vector<std::string> Schemas() override {
    std::vector<std::string> names;
    client_.ForEach("GetDatabases", Json::object(), "DatabaseList", false,
                    [&names](const Json& database) { names.push_back(TextMember(database, "Name")); });
    std::ranges::sort(names);
    return names;
  }

  bool HasSchema(const std::string& schema) override { return FindDatabase(schema).has_value(); }

  void CreateSchema(const std::string& schema) override {
    RequireGlueName(schema);
    const auto look = [&] { return HasSchema(schema) ? GlueSighting::kDone : GlueSighting::kNotYet; };
    if (!client_.Change("CreateDatabase", {{"DatabaseInput", {{"Name", schema}}}}, "the creation of " + schema, look))
      ThrowBusy(schema);
  }

  void DropSchema(const std::string& schema) override {
    // Glue drops a database with all that it holds, including the tables that our listings leave out.
    const auto require_empty = [&] {
      client_.ForEach("GetTables", {{"DatabaseName", schema}}, "TableList", false, [&](const Json& table) {
        throw Error(fmt::format("{}.{} still holds {}, which Glue would drop with it. Drop each table first.", name_,
                                schema, TextMember(table, "Name")));
      });
    };
    require_empty();
    if (!OwnsFilesIn(schema)) RequireNoFunctions(schema);
    const auto look = [&] {
      require_empty();
      return HasSchema(schema) ? GlueSighting::kNotYet : GlueSighting::kDone;
    };
    if (!client_.Change("DeleteDatabase", {{"Name", schema}}, "the drop of " + schema, look)) ThrowBusy(schema);
  }

  std::vector<std::string> Tables(const std::string& schema) override {
    std::vector<std::string> names;
    client_.ForEach("GetTables", {{"DatabaseName", schema}}, "TableList", true, [&](const Json& listed) {
      const ForeignName name{schema, TextMember(listed, "Name")};
      Json table = listed;
      if (FindMember(listed, "TargetTable") != nullptr)
        BestEffort("following the resource link " + FullName(name), [&] { table = FollowLink(name, listed).table; });
      if (!GluePointerIn(table).empty() || IsDeltaInGlue(table)) names.push_back(name.table);
    });
    std::ranges::sort(names);
    return names;
  }

  TablePtr Load(const ForeignName& name) override {
    const Json table = Find(name).table;
    if (table.is_null()) return nullptr;
    try {
      return IsDeltaInGlue(table) ? OpenDelta(name, table) : pointers_.Open(RequirePointer(name, table));
    } catch (const ServiceError& error) {
      if (TextMember(table, "IsRegisteredWithLakeFormation") != "true") throw;
      throw ServiceError(
          fmt::format("{} Lake Formation governs {}. To have it vend credentials, attach Glue's Iceberg REST endpoint.",
                      error.what(), FullName(name)));
    }
  }

  StagedTable Stage(const ForeignName& name, const std::string& location, const TableDefinition& definition) override {
    RequireGlueName(name.table);
    if (OwnsFilesIn(name.schema))
      throw UnsupportedError(
          fmt::format("{} would be in S3 Tables. To create it, attach the ARN of its table bucket.", FullName(name)));
    const std::string folder =
        !location.empty() ? location
                          : pointers_.ChooseFolder(
                                name, TextMember(FindDatabase(name.schema).value_or(Json::object()), "LocationUri"));
    if (!IsRemote(folder))
      throw UsageError(
          fmt::format("{} would lie in '{}', which Glue's other users cannot reach. Give a WAREHOUSE or a LOCATION "
                      "such as s3://bucket/folder.",
                      FullName(name), folder));
    return pointers_.Stage(folder, definition);
  }

  bool Create(const ForeignName& name, const PreparedCommit& first, UncommittedFiles& uncommitted) override {
    uncommitted.Put(first.path, first.bytes);
    const Json request = {{"DatabaseName", name.schema},
                          {"TableInput", NewGlueTable(name.table, *first.table, first.path)}};
    return client_.Change("CreateTable", request, "the creation of " + name.Text(), [&] {
      const Json now = Find(name).table;
      if (now.is_null()) return GlueSighting::kNotYet;
      // Another table under the name proves nothing, since ours may have been renamed.
      return pointers_.IsSameTable(GluePointerIn(now), first.path) ? GlueSighting::kDone : GlueSighting::kUnclear;
    });
  }

  // A rename would be a creation and a drop, and would lose any commit between the two.
  void Rename(const ForeignName& name, const ForeignName& /*new_name*/) override {
    throw UnsupportedError(fmt::format(
        "Cannot rename {}: Glue cannot rename a table in one step. Copy it with CREATE TABLE AS.", FullName(name)));
  }

  void Drop(const ForeignName& name) override {
    const Json table = Find(name).table;
    if (table.is_null()) return;
    const std::string pointer = RequireWritable(name, table);
    const auto look = [&] {
      return pointers_.IsSameTable(GluePointerIn(Find(name).table), pointer) ? GlueSighting::kNotYet
                                                                             : GlueSighting::kDone;
    };
    // A resource link is dropped itself, and its target stays.
    if (!client_.Change("DeleteTable", PlaceOf(name), "the drop of " + name.Text(), look)) ThrowBusy(name.Text());
  }

  bool OwnsFilesIn(const std::string& schema) override {
    const Json database = FindDatabase(schema).value_or(Json::object());
    const std::string catalog_ids =
        client_.address().id + TextMember(MemberOrEmpty(database, "TargetDatabase"), "CatalogId");
    return catalog_ids.find(":s3tablescatalog/") != std::string::npos ||
           IsFromS3Tables(MemberOrEmpty(database, "FederatedDatabase"));
  }

  bool Commit(const ForeignName& name, const Table& base, const PreparedCommit& commit,
              UncommittedFiles& uncommitted) override {
    // The file is written first, so that little time passes between the reading of the record and its update.
    uncommitted.Put(commit.path, commit.bytes);
    const GlueRecord record = Find(name);
    if (record.table.is_null()) return false;
    const std::string pointer = RequireWritable(name, record.table);
    const std::optional<std::string> next = NextPointer(pointer, base, commit);
    if (!next) return false;
    const std::string version = TextMember(record.table, "VersionId");
    if (version.empty())
      throw UnsupportedError(fmt::format("Cannot commit to {}: Glue gives no VersionId to check.", FullName(name)));
    Json request = record.place;
    request.erase("Name");
    request["TableInput"] = UpdatedGlueTable(record.table, base, *commit.table, next.value());
    request["VersionId"] = version;
    request["SkipArchive"] = client_.skips_archive();
    return client_.Change("UpdateTable", request, "the commit to " + name.Text(), [&] {
      const Json now = RecordAt(record.place).table;
      if (GluePointerIn(now) == next) return GlueSighting::kDone;
      if (GluePointerIn(now) != pointer) return OutcomeAt(GluePointerIn(now), base, *commit.table);
      return TextMember(now, "VersionId") == version ? GlueSighting::kNotYet : GlueSighting::kNever;
    });
  }

 private:
  static Json PlaceOf(const ForeignName& name) { return {{"DatabaseName", name.schema}, {"Name", name.table}}; }

  std::string FullName(const ForeignName& name) const { return name_ + '.' + name.Text(); }

  // Glue finds a name in any letter case, but ours are exact.
  std::optional<Json> FindDatabase(const std::string& schema) const {
    if (schema.empty() || schema != Lowercase(schema)) return std::nullopt;
    return client_.Get("GetDatabase", {{"Name", schema}}, "Database");
  }

  void RequireNoFunctions(const std::string& schema) const {
    const Json request = {{"DatabaseName", schema}, {"Pattern", ".*"}};
    client_.ForEach("GetUserDefinedFunctions", request, "UserDefinedFunctions", false, [&](const Json& function) {
      throw Error(
          fmt::format("{}.{} still holds the function {}, which Glue would drop with it. Drop it in Glue first.", name_,
                      schema, TextMember(function, "FunctionName")));
    });
  }

  // The record is null if there is no such table.
  GlueRecord RecordAt(const Json& place) const {
    return {place, client_.Get("GetTable", place, "Table").value_or(Json())};
  }

  GlueRecord Find(const ForeignName& name) const {
    if (name.Text() != Lowercase(name.Text())) return {};
    const GlueRecord record = RecordAt(PlaceOf(name));
    return FindMember(record.table, "TargetTable") == nullptr ? record : FollowLink(name, record.table);
  }

  GlueRecord FollowLink(const ForeignName& name, const Json& link) const {
    Json target = Member(link, "TargetTable");
    if (const std::string region = TextMember(target, "Region"); !region.empty() && region != client_.address().region)
      throw UnsupportedError(
          fmt::format("{} is a link to a table in {}. Attach the catalog of that region.", FullName(name), region));
    target.erase("Region");
    return RecordAt(target);
  }

  std::string RequirePointer(const ForeignName& name, const Json& table) const {
    if (std::string pointer = GluePointerIn(table); !pointer.empty()) return pointer;
    throw UnsupportedError(fmt::format(
        "{} is in Glue, but is neither an Iceberg table with a metadata_location nor a Delta table.", FullName(name)));
  }

  // Returns the table's pointer.
  std::string RequireWritable(const ForeignName& name, const Json& table) const {
    if (IsDeltaInGlue(table))
      throw UnsupportedError(fmt::format(
          "{} is a Delta table in Glue, which lakewake only reads. Change it with its own engine.", FullName(name)));
    if (TextMember(table, "IsMaterializedView") == "true")
      throw UnsupportedError(fmt::format("{} is a materialized view, which only Glue may change.", FullName(name)));
    // Glue passes a commit on to S3 Tables. Any other source would not learn of it, and would lose it.
    if (const Json* source = FindMember(table, "FederatedTable"); source != nullptr && !IsFromS3Tables(*source))
      throw UnsupportedError(fmt::format(
          "{} is a federated table, which another catalog keeps. Attach that catalog to change it.", FullName(name)));
    return RequirePointer(name, table);
  }

  TablePtr OpenDelta(const ForeignName& name, const Json& table) {
    const std::string folder = GlueDeltaFolderIn(table);
    if (folder.empty())
      throw Error(fmt::format("Glue lists {} as a Delta table, but names no folder for it. Mend its location.",
                              FullName(name)));
    const delta::AttachedTable attached{
        .name = FullName(name), .location = NormalizeLocation(folder), .storage = pointers_.StorageOf(folder)};
    if (delta_tables_.size() > kMostKeptDeltaTables) delta_tables_.clear();
    TablePtr& kept = delta_tables_[{attached.name, attached.location}];
    kept = delta::OpenAttached(attached, kept);
    return kept;
  }

  // What the table at `pointer` shows of the commit that was to turn `base` into `next`.
  GlueSighting OutcomeAt(const std::string& pointer, const Table& base, const Table& next) const {
    const TablePtr now = pointers_.Open(pointer);
    if (!now) return GlueSighting::kUnclear;
    std::optional<bool> has_landed = iceberg::OutcomeInMetadataLog(*now, base, next);
    if (!has_landed && next.Newest() != base.Newest()) has_landed = iceberg::OutcomeShownBy(*now, base, next);
    if (!has_landed) return GlueSighting::kUnclear;
    return has_landed.value() ? GlueSighting::kDone : GlueSighting::kNever;
  }

  [[noreturn]] void ThrowBusy(const std::string& object) const {
    throw ConflictError(
        fmt::format("Another writer is changing {}.{}. Nothing was changed: try again.", name_, object));
  }

  std::string name_;
  GlueClient client_;
  MetadataPointers pointers_;
  // By name and folder. They are kept so that a later statement reads only the new commits.
  std::map<std::pair<std::string, std::string>, TablePtr> delta_tables_;
};

}  // namespace

std::unique_ptr<ForeignCatalog> ConnectGlueCatalog(const std::string& name, const Settings& settings) {
  return std::make_unique<GlueCatalog>(name, settings);
}

}  // namespace lakewake
