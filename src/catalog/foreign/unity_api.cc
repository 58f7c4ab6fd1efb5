// Names, tables and credentials come from the API that every server has (api/all.yaml in Unity Catalog's repository).
// Ratified commits come from the Delta API of spec/protocols/ManagedTablesSpec.md, or on an older server from its
// preview.

#include "lakewake/catalog/foreign/unity_api.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

constexpr std::string_view kUnityRoot = "/api/2.1/unity-catalog";

void RequireHonouredByUnity(const std::string& name, const Settings& settings) {
  constexpr auto kHonoured = std::to_array<std::string_view>(
      {"type", "uri", "configuration", "warehouse", "catalog-name", "token", "credential", "client-id", "client-secret",
       "oauth2-server-uri", "scope", "audience", "resource", "rest-page-size", "py-io-impl", "io-impl"});
  // RequireHonouredStoreOptions has checked those of the stores.
  constexpr auto kFamilies = std::to_array<std::string_view>({"header.", "s3.", "gcs.", "adls.", "client.", "ssl."});
  for (const auto& setting : settings) {
    const std::string& option = setting.first;
    if (std::ranges::count(kHonoured, option) == 0 &&
        std::ranges::none_of(kFamilies, [&option](std::string_view start) { return option.starts_with(start); }))
      throw UsageError(fmt::format("The Unity catalog '{}' has no option '{}'. Leave it out.", name, option));
  }
  const bool has_client = !Setting(settings, {"credential", "client-secret"}).empty();
  if (has_client && settings.contains("token"))
    throw UsageError(
        fmt::format("The Unity catalog '{}' has a TOKEN and an OAuth client. Leave out one or the other.", name));
  if (settings.contains("credential") && (settings.contains("client-id") || settings.contains("client-secret")))
    throw UsageError(fmt::format(
        "The Unity catalog '{}' has a CREDENTIAL, which stands for CLIENT_ID and CLIENT_SECRET. Leave out one or the "
        "other.",
        name));
  if (has_client) return;
  for (const char* option : {"client-id", "oauth2-server-uri", "scope", "audience", "resource"}) {
    // A later process has the stored options without the secret, and must be told that the secret is what it lacks.
    if (settings.contains(option))
      throw ServiceError(
          fmt::format("The Unity catalog '{}' has the option '{}', which needs a CLIENT_SECRET or a CREDENTIAL. Give "
                      "one, in ATTACH or in .pyiceberg.yaml.",
                      name, option));
  }
}

std::string UnityCatalogName(const std::string& name, const Settings& settings) {
  RequireHonouredByUnity(name, settings);
  std::string catalog = Setting(settings, {"warehouse", "catalog-name"});
  if (catalog.empty() || catalog != Setting(settings, {"catalog-name", "warehouse"}))
    throw UsageError(fmt::format(
        "The Unity catalog '{}' needs the name of one catalog in its server, as in WAREHOUSE 'main'. CATALOG_NAME "
        "means the same.",
        name));
  return catalog;
}

// The defaults are those of a Databricks workspace.
Settings WithUnityLogin(Settings settings) {
  const std::string uri = Setting(settings, {"uri"});
  settings.emplace("oauth2-server-uri", JoinPath(uri.substr(0, uri.find(kUnityRoot)), "oidc/v1/token"));
  settings.emplace("scope", "all-apis");
  return settings;
}

// Databricks has more kinds and formats than the open-source server lists.
std::string WhyNoDeltaTable(const Json& info) {
  const std::string kind = TextMember(info, "table_type");
  const std::string format = TextMember(info, "data_source_format");
  if (kind != "MANAGED" && kind != "EXTERNAL")
    return fmt::format("it is a {}, and lakewake reads only MANAGED and EXTERNAL tables", kind);
  if (format == "DELTA") return "";
  return fmt::format("it has the format {}, and lakewake reads only Delta tables from a Unity catalog", format);
}

std::string WhyRowsAreHidden(const Json& info) {
  constexpr const char* kConsequence = "which reading its files would bypass";
  if (!MemberOrEmpty(info, "row_filter").empty()) return fmt::format("it has a row filter, {}", kConsequence);
  for (const Json& column : MemberOrEmpty(info, "columns")) {
    if (!MemberOrEmpty(column, "mask").empty())
      return fmt::format("its column '{}' has a mask, {}", TextMember(column, "name"), kConsequence);
  }
  return "";
}

UnityTable UnityTableIn(const Json& info, const ForeignName& name) {
  UnityTable table{.name = name, .why_unreadable = WhyNoDeltaTable(info)};
  if (table.why_unreadable.empty()) table.why_unreadable = WhyRowsAreHidden(info);
  if (!table.why_unreadable.empty()) return table;
  table.id = Member(info, "table_id");
  table.location = Member(info, "storage_location");
  if (const std::string path = WithoutFileScheme(table.location); !IsRemote(path) && !path.starts_with('/'))
    table.why_unreadable = "its location is neither a URI nor an absolute path";
  const Json& properties = MemberOrEmpty(info, "properties");
  // This forerunner of catalog-managed tables is no reader feature, so the log would be read without its newest
  // commits.
  if (!TextMember(properties, "delta.coordinatedCommits.commitCoordinator-preview").empty())
    table.why_unreadable = "it has a commit coordinator, which lakewake cannot ask for the newest commits";
  table.manages_commits = TextMember(properties, "delta.feature.catalogManaged") == "supported" ||
                          TextMember(properties, "delta.feature.catalogOwned-preview") == "supported";
  return table;
}

// A part of a full name cannot hold a dot, so nothing has such a name.
bool CanBeUnityName(const std::string& part) { return !part.empty() && part.find('.') == std::string::npos; }

// Databricks puts a schema of its own views into every catalog.
bool CanHoldDeltaTables(const std::string& schema) { return CanBeUnityName(schema) && schema != "information_schema"; }

// A gateway's own page, or an API that is switched off, must not make a table look dropped.
bool SaysNotFound(const HttpResponse& response) {
  if (response.status != 404) return false;
  try {
    const std::string code = TextMember(ParseJson(response.body), "error_code");
    return code.ends_with("DOES_NOT_EXIST") || (code.ends_with("NOT_FOUND") && code != "ENDPOINT_NOT_FOUND");
  } catch (const MalformedData&) {
    return false;
  }
}

// Returns the highest version that it added, or -1.
int64_t AddRatified(const Json& reply, const char* name_member, delta::RatifiedCommits& ratified) {
  int64_t highest = -1;
  for (const Json& commit : MemberOrEmpty(reply, "commits")) {
    const int64_t version = Member(commit, "version");
    const std::string name = Member(commit, name_member);
    if (version > ratified.newest) continue;
    if (ratified.staged.try_emplace(version, name).first->second != name)
      throw MalformedData("a version has two commits");
    highest = std::max(highest, version);
  }
  return highest;
}

Settings StoreSettingsIn(const Json& reply) {
  struct Mapping {
    const char* group;
    const char* member;
    const char* setting;
  };
  constexpr auto kMappings = std::to_array<Mapping>({
      {"aws_temp_credentials", "access_key_id", "s3.access-key-id"},
      {"aws_temp_credentials", "secret_access_key", "s3.secret-access-key"},
      {"aws_temp_credentials", "session_token", "s3.session-token"},
      {"azure_user_delegation_sas", "sas_token", "adls.sas-token"},
      {"gcp_oauth_token", "oauth_token", "gcs.oauth2.token"},
  });
  Settings settings;
  for (const auto& [group, member, setting] : kMappings) {
    if (std::string value = TextMember(MemberOrEmpty(reply, group), member); !value.empty())
      settings[setting] = std::move(value);
  }
  if (!settings.empty() && FindMember(reply, "expiration_time") != nullptr)
    settings["expiration-time"] = TextMember(reply, "expiration_time");
  return settings;
}

}  // namespace

UnityApi::UnityApi(std::string name, const Settings& settings)
    : name_(std::move(name)),
      catalog_(UnityCatalogName(name_, settings)),
      page_size_(Setting(settings, {"rest-page-size"})),
      client_(name_, WithUnityLogin(settings), std::string(kUnityRoot) + '/', "a Unity catalog") {
  if (settings.contains("rest-page-size") && ParseInteger(page_size_).value_or(0) <= 0)
    throw UsageError(fmt::format("The rest-page-size of the catalog '{}' must be a positive number.", name_));
  // The server's own spelling, since Databricks takes a name in any case.
  if (!Get("catalogs/" + PercentEncode(catalog_), [this](const Json& info) { catalog_ = Member(info, "name"); }))
    throw ServiceError(fmt::format("The Unity Catalog server at {} has no catalog '{}'. Check the WAREHOUSE of '{}'.",
                                   Setting(settings, {"uri"}), catalog_, name_));
}

std::vector<std::string> UnityApi::Schemas() {
  std::vector<std::string> names;
  GetPages("schemas?catalog_name=" + PercentEncode(catalog_), "schemas", [&names](const Json& schema) {
    if (CanHoldDeltaTables(Member(schema, "name"))) names.push_back(Member(schema, "name"));
  });
  return names;
}

bool UnityApi::HasSchema(const std::string& schema) {
  if (!CanHoldDeltaTables(schema)) return false;
  bool is_exact = false;
  Get("schemas/" + PercentEncode(catalog_ + '.' + schema),
      [&](const Json& info) { is_exact = Member(info, "name") == schema; });
  return is_exact;
}

std::vector<std::string> UnityApi::DeltaTables(const std::string& schema) {
  std::vector<std::string> names;
  if (!CanHoldDeltaTables(schema)) return names;
  GetPages(fmt::format("tables?catalog_name={}&schema_name={}", PercentEncode(catalog_), PercentEncode(schema)),
           "tables", [&names](const Json& info) {
             if (WhyNoDeltaTable(info).empty()) names.push_back(Member(info, "name"));
           });
  return names;
}

std::optional<UnityTable> UnityApi::Find(const ForeignName& name) {
  std::optional<UnityTable> table;
  if (!CanHoldDeltaTables(name.schema) || !CanBeUnityName(name.table)) return table;
  // By default the API describes both kinds as managed tables, although their files need not hold the rows they show.
  constexpr const char* kTrueKind = "?read_streaming_table_as_managed=false&read_materialized_view_as_managed=false";
  Get("tables/" + PercentEncode(catalog_ + '.' + name.Text()) + kTrueKind, [&](const Json& info) {
    if (Member(info, "name") == name.table && Member(info, "schema_name") == name.schema)
      table = UnityTableIn(info, name);
  });
  return table;
}

delta::RatifiedCommits UnityApi::CommitsOf(const UnityTable& table) {
  std::optional<delta::RatifiedCommits> loaded = HasDeltaApi() ? LoadCommits(table) : std::nullopt;
  return loaded ? std::move(loaded).value() : PageThroughCommits(table);
}

VendedSettings UnityApi::CredentialsFor(const UnityTable& table, bool has_own) {
  const HttpResponse response =
      client_.Send("POST", "temporary-table-credentials", {{"table_id", table.id}, {"operation", "READ"}});
  VendedSettings vended;
  if (response.succeeded() || response.is_transient() || response.status == 401)
    client_.Read(response, [&vended](const Json& reply) { vended.config = StoreSettingsIn(reply); });
  if (!vended.config.empty() || has_own) return vended;
  throw ServiceError(fmt::format(
      "The catalog '{}' vends no credentials for {} ({}). Let it vend them, which on Databricks needs the privilege "
      "EXTERNAL USE SCHEMA, or give a key for the table's store in ATTACH.",
      name_, table.name.Text(),
      response.succeeded() ? "its reply has none that lakewake knows" : client_.Explain(response)));
}

bool UnityApi::Get(const std::string& route, const JsonReader& read) {
  const HttpResponse response = client_.Send("GET", route);
  if (SaysNotFound(response)) return false;
  if (response.status == 404)
    throw ServiceError(
        fmt::format("The reply of the catalog '{}' at {} is not that of a Unity catalog ({}). Check its "
                    "address.",
                    name_, Setting(client_.settings(), {"uri"}), client_.Explain(response)));
  client_.Read(response, read);
  return true;
}

// A page may be empty although more follow.
void UnityApi::GetPages(const std::string& route, const char* member, const JsonReader& read_item) {
  const std::string first = route + (page_size_.empty() ? "" : "&max_results=" + PercentEncode(page_size_));
  std::set<std::string> seen;
  std::string token;
  do {
    CheckInterrupt();
    const std::string query = token.empty() ? "" : "&page_token=" + PercentEncode(std::exchange(token, ""));
    Get(first + query, [&](const Json& page) {
      for (const Json& item : MemberOrEmpty(page, member)) read_item(item);
      token = TextMember(page, "next_page_token");
      if (!seen.insert(token).second) throw MalformedData("its pages never end");
    });
  } while (!token.empty());
}

bool UnityApi::HasDeltaApi() {
  if (has_delta_api_) return *has_delta_api_;
  const HttpResponse response =
      client_.Send("GET", "delta/v1/config?protocol-versions=1.0&catalog=" + PercentEncode(catalog_));
  bool has_it = false;
  if (response.status != 400 && response.status != 404) {
    client_.Read(response, [&has_it](const Json& config) {
      has_it = std::ranges::any_of(Member(config, "endpoints"), [](const Json& endpoint) {
        // Some servers fill in the catalog's name, and some leave a placeholder.
        const std::string text = endpoint;
        return text.starts_with("GET /v1/catalogs/") && text.ends_with("/schemas/{schema}/tables/{table}");
      });
    });
  }
  return has_delta_api_.emplace(has_it);
}

// Nothing if the Delta API does not serve this table's commits.
std::optional<delta::RatifiedCommits> UnityApi::LoadCommits(const UnityTable& table) {
  const HttpResponse response =
      client_.Send("GET", fmt::format("delta/v1/catalogs/{}/schemas/{}/tables/{}", PercentEncode(catalog_),
                                      PercentEncode(table.name.schema), PercentEncode(table.name.table)));
  std::optional<delta::RatifiedCommits> ratified;
  // The preview goes by the table's id, so it also serves a table that has just lost its name.
  if (response.status == 400 || response.status == 404) return ratified;
  client_.Read(response, [&](const Json& reply) {
    if (Member(Member(reply, "metadata"), "table-uuid") != table.id)
      throw ConflictError(fmt::format("Another table has just taken the name {}.{}. Run the statement again.", name_,
                                      table.name.Text()));
    if (const auto newest = OptionalMember<int64_t>(reply, "latest-table-version"))
      AddRatified(reply, "file-name",
                  ratified.emplace(delta::RatifiedCommits{table.id, std::max<int64_t>(*newest, 0)}));
  });
  return ratified;
}

// The first reply fixes the newest version. Commits that are missing from later pages have been published meanwhile.
delta::RatifiedCommits UnityApi::PageThroughCommits(const UnityTable& table) {
  delta::RatifiedCommits ratified{table.id};
  for (int64_t start = 0;;) {
    CheckInterrupt();
    const Json request = {{"table_id", table.id}, {"table_uri", table.location}, {"start_version", start}};
    int64_t highest = -1;
    client_.Read(client_.Send("GET", "delta/preview/commits", request), [&](const Json& reply) {
      // Some servers say -1 for a table that has only the commit that created it.
      if (start == 0) ratified.newest = std::max<int64_t>(Member(reply, "latest_table_version").get<int64_t>(), 0);
      highest = AddRatified(reply, "file_name", ratified);
    });
    if (highest < start || highest == ratified.newest) return ratified;
    start = highest + 1;
  }
}

}  // namespace lakewake
