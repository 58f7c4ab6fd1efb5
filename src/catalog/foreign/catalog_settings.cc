#include "lakewake/catalog/foreign/catalog_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/configuration.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/glue_client.h"
#include "lakewake/catalog/foreign/s3_tables.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

// A key of the kind "client" stands in for any of these.
constexpr auto kAwsKeyKinds = std::to_array<std::string_view>({"s3", "glue", "rest", "client"});

std::string CatalogUriIn(const Settings& settings) {
  return JoinPath(Setting(CatalogTypeIn(settings) == "s3_tables" ? S3TablesRestSettings(settings) : settings, {"uri"}),
                  "");
}

bool UsesOption(const std::string& type, const std::string& option) {
  // A name that ends in a dot stands for all that start with it.
  static const std::map<std::string, std::vector<std::string_view>> used = {
      {"", {"type", "uri", "configuration", "warehouse", "s3.", "client.", "adls.", "gcs.", "ssl."}},
      {"rest",
       {"prefix", "token", "credential", "client-id", "client-secret", "oauth2-server-uri", "scope", "audience",
        "resource", "sigv4", "signing-region", "signing-name", "rest-page-size", "rest.", "header.", "auth."}},
      {"sql", {"catalog-name", "user", "password"}},
      {"glue", {"glue."}},
      {"s3_tables",
       {"s3tables.endpoint", "rest-page-size", "header.", "rest.access-key-id", "rest.secret-access-key",
        "rest.session-token"}},
      {"unity",
       {"token", "catalog-name", "credential", "client-id", "client-secret", "oauth2-server-uri", "scope", "audience",
        "resource", "rest-page-size", "header.", "auth."}},
  };
  // ConnectCatalog refuses an unknown type.
  if (type.empty() || !used.contains(type)) return true;
  const auto matches = [&option](std::string_view name) {
    return name.ends_with('.') ? option.starts_with(name) : option == name;
  };
  if (std::ranges::any_of(used.at(""), matches) || std::ranges::any_of(used.at(type), matches)) return true;
  // The two oldest types take any of PyIceberg's names that is not meant for another type of catalog.
  return (type == "rest" || type == "sql") && option.find('.') != std::string::npos &&
         std::ranges::none_of(used, [&](const auto& other) { return std::ranges::any_of(other.second, matches); });
}

// Whose credentials the settings of this kind name: a key's id or a profile. Empty if they name none.
std::string AwsIdentityIn(const Settings& settings, std::string_view kind) {
  return Setting(settings, {fmt::format("{}.access-key-id", kind), fmt::format("{}.profile-name", kind)});
}

}  // namespace

std::string CatalogTypeIn(const Settings& settings) {
  const std::string type = Lowercase(Setting(settings, {"type"}));
  return type.empty() ? CatalogTypeOf(Setting(settings, {"uri"})) : type;
}

bool IsSameCatalog(const Settings& one, const Settings& other) {
  if (CatalogTypeIn(one) == "glue" || CatalogTypeIn(other) == "glue")
    return CatalogTypeIn(one) == CatalogTypeIn(other) && GlueAddress::In(one) == GlueAddress::In(other);
  // All table buckets of a region share one uri.
  const std::string bucket = Setting(one, {"warehouse"});
  const std::string other_bucket = Setting(other, {"warehouse"});
  if (NamesTableBucket(bucket) && NamesTableBucket(other_bucket) && bucket != other_bucket) return false;
  return CatalogUriIn(one) == CatalogUriIn(other);
}

Settings OverlaidCatalogSettings(Settings given, Settings configured) {
  for (const std::string_view kind : kAwsKeyKinds) {
    const std::string ours = AwsIdentityIn(given, kind);
    const std::string theirs = AwsIdentityIn(configured, kind);
    if (ours.empty() || theirs.empty() || ours == theirs) continue;
    for (const char* part : {"access-key-id", "secret-access-key", "session-token", "profile-name"})
      configured.erase(fmt::format("{}.{}", kind, part));
  }
  given.merge(configured);
  return given;
}

void RequireUsedOptions(const std::string& type, const Settings& given) {
  for (const auto& [option, value] : given) {
    if (UsesOption(type, option)) continue;
    std::string word = Uppercase(option);
    std::ranges::replace(word, '-', '_');
    throw UsageError(fmt::format("A catalog of the type {} does not use the option {}. Leave it out.",
                                 type == "rest" || type == "sql" ? "iceberg_" + type : type,
                                 option.find('.') == std::string::npos ? word : "'" + option + "'"));
  }
}

void RequireNoEmptyCredentials(const Settings& settings) {
  constexpr std::array kEndings = {".access-key-id", ".profile-name",      ".role-arn",    ".account-key",
                                   ".sas-token",     ".connection-string", ".oauth2.token"};
  for (const auto& setting : settings) {
    const auto is_named = [&setting](const char* ending) { return setting.first.ends_with(ending); };
    if (Trim(setting.second).empty() && std::ranges::any_of(kEndings, is_named))
      throw UsageError(fmt::format(
          "The option '{}' is empty. Give it a value, or leave it out to use this machine's own credentials.",
          setting.first));
  }
}

std::set<std::string> CredentialKindsIn(const Settings& settings) {
  std::set<std::string> kinds;
  for (const auto& [name, value] : settings) {
    const std::string kind = name.substr(0, name.find('.'));
    const bool is_aws_key = std::ranges::count(kAwsKeyKinds, kind) > 0 && name == kind + ".access-key-id";
    const bool is_other_key = (kind == "adls" || kind == "gcs") && IsSecretSetting(name) &&
                              name.find("expires") == std::string::npos && name != "gcs.encryption-key" &&
                              !name.starts_with("gcs.kms-");
    if (!value.empty() && (is_aws_key || is_other_key)) kinds.insert(kind);
  }
  return kinds;
}

std::string MissingCredentialKind(const std::set<std::string>& kinds, const Settings& settings) {
  const std::set<std::string> present = CredentialKindsIn(settings);
  for (const std::string& kind : kinds) {
    const bool has_shared_key = present.contains("client") && std::ranges::count(kAwsKeyKinds, kind) > 0;
    if (!present.contains(kind) && !has_shared_key) return kind;
  }
  return "";
}

}  // namespace lakewake
