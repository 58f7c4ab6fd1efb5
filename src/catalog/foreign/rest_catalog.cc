#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/rest_client.h"
#include "lakewake/catalog/foreign/rest_namespaces.h"
#include "lakewake/catalog/foreign/rest_signer.h"
#include "lakewake/catalog/foreign/s3_tables.h"
#include "lakewake/catalog/foreign/vended_storage.h"
#include "lakewake/formats/iceberg/rest_messages.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/uncommitted_files.h"

namespace lakewake {
namespace {

constexpr int kNotFound = 404;
constexpr int kConflict = 409;
// How catalogs that cannot stage a table, such as Glue and S3 Tables, say so.
constexpr std::array kCannotStage = {400, 405, 406, 422, 501};

// What a look at the catalog shows of a change that got no clear answer.
enum class Sighting : uint8_t { kDone, kNotYet, kUnclear };

// Fresh credentials for the table with this `uuid`. A staged table cannot be loaded, so it has only the credentials
// endpoint, whose reply leaves out the `config` that came with the table.
VendedSettings VendAgain(RestClient& client, const std::string& route, const std::string& uuid,
                         const std::optional<Settings>& staged_config) {
  VendedSettings vended;
  const HttpResponse response = client.Send("GET", route);
  if (response.status == kNotFound && staged_config) {
    client.Read(client.Send("GET", route + "/credentials"),
                [&](const Json& reply) { vended = VendedSettings::In(reply); });
    vended.config = staged_config.value();
    std::erase_if(vended.config, [](const auto& setting) { return setting.first.find("expir") != std::string::npos; });
    return vended;
  }
  client.Read(response, [&](const Json& result) {
    if (TextMember(Member(result, "metadata"), "table-uuid") != uuid)
      throw Error("Another table has taken its name. Run the statement again.");
    vended = VendedSettings::In(result);
  });
  return vended;
}

class RestCatalog : public ForeignCatalog {
 public:
  RestCatalog(const std::string& name, const Settings& settings)
      : name_(name), client_(name, settings), namespaces_(name, client_) {
    // Under a wrong prefix, every table would seem to have been dropped.
    if (settings.contains("prefix")) namespaces_.RequireServed();
  }

  std::vector<std::string> Schemas() override { return namespaces_.Schemas(); }

  bool HasSchema(const std::string& schema) override {
    if (Found(client_.Send("GET", Route(schema)))) return true;
    namespaces_.Forget(schema);
    return false;
  }

  void CreateSchema(const std::string& schema) override {
    ChangeByName("POST", "namespaces", {{"namespace", namespaces_.LevelsOf(schema)}, {"properties", Json::object()}},
                 "the creation of " + schema, [&] { return HasSchema(schema) ? Sighting::kDone : Sighting::kNotYet; });
  }

  void DropSchema(const std::string& schema) override {
    ChangeByName("DELETE", Route(schema), {}, "the drop of " + schema,
                 [&] { return HasSchema(schema) ? Sighting::kNotYet : Sighting::kDone; });
    namespaces_.Forget(schema);
  }

  std::vector<std::string> Tables(const std::string& schema) override { return namespaces_.Tables(schema); }

  TablePtr Load(const ForeignName& name) override {
    TablePtr table;
    Found(client_.Send("GET", Route(name)), [&](const Json& result) { table = TableIn(result, name); });
    return table;
  }

  StagedTable Stage(const ForeignName& name, const std::string& location, const TableDefinition& definition) override {
    const std::string route = Route(name.schema) + "/tables";
    Json request = iceberg::StageRequest(name.table, location, definition);
    HttpResponse response = client_.Send("POST", route, request);
    bool is_created = std::ranges::count(kCannotStage, response.status) > 0;
    if (is_created) {
      request["stage-create"] = false;
      // Only the reply tells the table from one that a rival has made.
      response = ChangeByName("POST", route, request, "the creation of " + name.Text(),
                              [&] { return UuidOf(name) ? Sighting::kUnclear : Sighting::kNotYet; });
    }
    if (response.status == kConflict)
      throw ConflictError(fmt::format("Another writer created {} first. Nothing was committed.", name.Text()));
    TablePtr table;
    client_.Read(response, [&](const Json& result) {
      table = TableIn(result, name, !is_created);
      // A catalog may also ignore the request to stage.
      if (!is_created && FindMember(result, "metadata-location") != nullptr) is_created = UuidOf(name) == table->uuid();
    });
    return {table, is_created ? nullptr : table->Writer(false), is_created};
  }

  bool Create(const ForeignName& name, const PreparedCommit& first, UncommittedFiles& /*uncommitted*/) override {
    const HttpResponse response = client_.Send("POST", Route(name), iceberg::CreateRequest(*first.table));
    return HasLanded(response, "the creation of " + name.Text(), [&]() -> std::optional<bool> {
      // Another table under the name proves nothing, since ours may have been renamed.
      return UuidOf(name) == first.table->uuid() ? std::optional(true) : std::nullopt;
    });
  }

  void Rename(const ForeignName& name, const ForeignName& new_name) override {
    const auto identifier = [this](const ForeignName& one) {
      return Json{{"namespace", namespaces_.LevelsOf(one.schema)}, {"name", one.table}};
    };
    const std::optional<std::string> uuid = UuidOf(name);
    ChangeByName("POST", "tables/rename", {{"source", identifier(name)}, {"destination", identifier(new_name)}},
                 "the renaming of " + name.Text(), [&] {
                   if (UuidOf(name) == uuid) return Sighting::kNotYet;
                   return uuid && UuidOf(new_name) == uuid ? Sighting::kDone : Sighting::kUnclear;
                 });
  }

  void Drop(const ForeignName& name) override {
    // A table whose metadata is lost cannot be loaded, but can be dropped.
    std::optional<std::string> uuid;
    Succeeds([&] { uuid = UuidOf(name); });
    const std::string route = Route(name) + (OwnsFilesIn(name.schema) ? "?purgeRequested=true" : "");
    ChangeByName("DELETE", route, {}, "the drop of " + name.Text(), [&] {
      const std::optional<std::string> now = UuidOf(name);
      if (now && now == uuid) return Sighting::kNotYet;
      return uuid || !now ? Sighting::kDone : Sighting::kUnclear;
    });
  }

  bool OwnsFilesIn(const std::string& /*schema*/) override { return IsS3Tables(client_.settings()); }

  bool Commit(const ForeignName& name, const Table& base, const PreparedCommit& commit,
              UncommittedFiles& /*uncommitted*/) override {
    const HttpResponse response = client_.Send("POST", Route(name), iceberg::CommitRequest(base, *commit.table));
    return HasLanded(response, "the commit to " + name.Text(), [&] {
      const TablePtr now = Load(name);
      return now ? iceberg::OutcomeShownBy(*now, base, *commit.table) : std::nullopt;
    });
  }

 private:
  // Its requirements make a commit safe to send again: once it has landed, they no longer hold. So a conflict may be
  // with an attempt of our own, or with a gateway's repeat of it, and `look` must ask the table.
  bool HasLanded(const HttpResponse& response, const std::string& change,
                 const std::function<std::optional<bool>()>& look) const {
    if (response.succeeded()) return true;
    if (response.status != kConflict && !response.may_have_acted) client_.Read(response);
    std::optional<bool> shown;
    if (!Succeeds([&] { shown = look(); }) || (!shown && response.may_have_acted)) ThrowUnknown(change, response);
    return shown.value_or(false);
  }

  // Such a request has no requirements, so a blind repeat could hit whatever has taken the name since. Returns the last
  // response.
  HttpResponse ChangeByName(const std::string& method, const std::string& route, const Json& body,
                            const std::string& change, const std::function<Sighting()>& look) {
    HttpResponse response;
    for (Retries retries;;) {
      response = SendAgain(response, [&] { return client_.SendAtMostOnce(method, route, body); });
      if (response.succeeded()) return response;
      if (!response.may_have_acted) client_.Read(response);
      // The pause comes first, so that the look is fresh when the request goes out again.
      const bool may_repeat = response.is_transient() && retries.WaitAfter(response);
      Sighting seen = Sighting::kUnclear;
      Succeeds([&] { seen = look(); });
      if (seen == Sighting::kDone) return response;
      if (seen == Sighting::kUnclear || !may_repeat) ThrowUnknown(change, response);
    }
  }

  [[noreturn]] void ThrowUnknown(const std::string& change, const HttpResponse& response) const {
    throw UnknownOutcomeError(
        fmt::format("The catalog '{}' did not confirm {} ({}).", name_, change, client_.Explain(response)));
  }

  // Nothing if there is no such table.
  std::optional<std::string> UuidOf(const ForeignName& name) {
    std::optional<std::string> uuid;
    Found(client_.Send("GET", Route(name)),
          [&uuid](const Json& result) { uuid = TextMember(Member(result, "metadata"), "table-uuid"); });
    return uuid;
  }

  TablePtr TableIn(const Json& result, const ForeignName& name, bool is_staged = false) {
    const VendedSettings vended = VendedSettings::In(result);
    const Settings& planning = vended.config.contains("scan-planning-mode") ? vended.config : client_.settings();
    if (Setting(planning, {"scan-planning-mode"}) == "server")
      throw UnsupportedError(
          fmt::format("The catalog '{}' lets only its server plan scans of {}, so its files cannot be compared.", name_,
                      name.Text()));
    if (!IsRemote(WithoutFileScheme(iceberg::MetadataLocationIn(result))))
      return iceberg::LoadedTable(LocalStorage(), result);
    // The storage has a client of its own, since it may outlive the catalog.
    const auto client = std::make_shared<RestClient>(client_);
    const auto renew = [client, route = Route(name), uuid = TextMember(Member(result, "metadata"), "table-uuid"),
                        config = is_staged ? std::optional(vended.config) : std::nullopt] {
      return VendAgain(*client, route, uuid, config);
    };
    return iceberg::LoadedTable(VendedStorage(name_ + '.' + name.Text(), vended, client_.settings(), renew,
                                              RestSigner(client, Route(name), result)),
                                result);
  }

  std::string Route(const std::string& schema) { return namespaces_.Route(schema); }
  std::string Route(const ForeignName& name) { return Route(name.schema) + "/tables/" + PercentEncode(name.table); }

  bool Found(const HttpResponse& response, const std::function<void(const Json&)>& read = {}) const {
    if (response.status != kNotFound) client_.Read(response, read);
    return response.status != kNotFound;
  }

  std::string name_;
  RestClient client_;
  RestNamespaces namespaces_;
};

}  // namespace

std::unique_ptr<ForeignCatalog> ConnectRestCatalog(const std::string& name, const Settings& settings) {
  return std::make_unique<RestCatalog>(name, settings);
}

}  // namespace lakewake
