#include "lakewake/storage/store_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/cloud/s3_protection.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

// A name that ends in a star stands for all that start like it.
template <typename... Names>
constexpr auto OptionNames(Names... names) {
  return std::array{std::string_view(names)...};
}

constexpr auto kStoreOptions = OptionNames("s3.*", "client.*", "adls.*", "gcs.*", "ssl.*", "py-io-impl", "io-impl");

constexpr auto kHonouredOptions = OptionNames(
    "s3.endpoint", "s3.region", "s3.access-key-id", "s3.secret-access-key", "s3.session-token", "client.region",
    "client.access-key-id", "client.secret-access-key", "client.session-token", "adls.account-name", "adls.account-key",
    "adls.sas-token", "adls.sas-token.*", "adls.connection-string", "gcs.oauth2.token", "gcs.service.host",
    "s3.profile-name", "s3.role-arn", "s3.role-session-name", "client.profile-name", "client.role-arn",
    "client.role-session-name", "s3.sse.type", "s3.sse.key", "s3.sse.md5", "s3.server-side-encryption",
    "s3.sse-kms-key-id", "s3.acl", "s3.signer.uri", "s3.signer.endpoint");
constexpr auto kHonouredFlags =
    OptionNames("s3.anonymous", "s3.force-virtual-addressing", "s3.remote-signing-enabled", "adls.anon", "gcs.no-auth");

// These change neither who asks, nor where, nor what is stored. A file that is shared with PyIceberg often has them.
constexpr auto kTuningOptions = OptionNames(
    "s3.connect-timeout", "s3.request-timeout", "s3.resolve-region", "s3.retry-strategy-impl", "s3.path-style-access",
    "gcs.oauth2.token-expires-at", "gcs.project-id", "gcs.default-bucket-location", "gcs.cache-timeout");

// When switched off, these ask for what lakewake does anyway.
constexpr auto kFlagsThatMayBeOff = OptionNames("gcs.requester-pays", "gcs.version-aware");

// The settings that say who asks. An Azure connection string may say so too.
constexpr auto kCredentialOptions =
    OptionNames("s3.access-key-id", "s3.profile-name", "s3.role-arn", "s3.anonymous", "client.access-key-id",
                "client.profile-name", "client.role-arn", "gcs.oauth2.token", "gcs.no-auth", "adls.account-key",
                "adls.auth.shared-key.account.key", "adls.sas-token", "adls.sas-token.*", "adls.anon");
constexpr auto kCredentialDetails =
    OptionNames("s3.secret-access-key", "s3.session-token*", "s3.role-*", "client.secret-access-key",
                "client.session-token", "client.role-*", "gcs.oauth2.token-*", "adls.sas-token-*", "adls.tenant-id");

constexpr auto kSignerOptions = OptionNames("s3.signer", "s3.remote-signing-enabled");
constexpr std::string_view kRestSigner = "S3V4RestSigner";

// Other ways to come by credentials, which do not matter once there are some.
constexpr auto kRefusedSources =
    OptionNames("client.credentials-provider", "adls.token", "adls.credential", "adls.client-id", "adls.client-secret",
                "adls.token-credential-provider", "gcs.credentials*");
constexpr auto kRefusedRoles = OptionNames("client.assume-role.arn", "gcs.impersonate.service-account");

constexpr auto kProtectionOptions =
    OptionNames("s3.sse.*", "s3.sse-*", "s3.server-side-encryption", "gcs.encryption-key", "gcs.kms-key*");

bool IsAmongOptions(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::any_of(names, [name](std::string_view one) {
    return one.ends_with('*') ? name.starts_with(one.substr(0, one.size() - 1)) : name == one;
  });
}

bool MeansOn(const std::string& value) {
  return IsAmongOptions(OptionNames("true", "t", "yes", "y", "on", "1"), Lowercase(value));
}

bool MeansOff(const std::string& value) {
  return IsAmongOptions(OptionNames("", "false", "f", "no", "n", "off", "0", "none"), Lowercase(value));
}

bool CanHonourOption(const std::string& name, const std::string& value) {
  if (value.empty() || IsAmongOptions(kHonouredOptions, name) || IsAmongOptions(kTuningOptions, name)) return true;
  if (IsAmongOptions(kHonouredFlags, name)) return MeansOn(value) || MeansOff(value);
  // The engines' own readers of files do what lakewake's does. Another class may do anything.
  if (name == "py-io-impl") return value.starts_with("pyiceberg.io.");
  if (name == "io-impl") return value.starts_with("org.apache.iceberg.");
  if (name == "s3.signer") return value == kRestSigner;
  if (name == "ssl.cabundle") return MeansOn(value);
  return (IsAmongOptions(kFlagsThatMayBeOff, name) || IsAmongOptions(kProtectionOptions, name)) && MeansOff(value);
}

std::string_view RemedyForOption(std::string_view name) {
  if (IsAmongOptions(kProtectionOptions, name)) return "Make it the bucket's default, and remove the option.";
  if (name.starts_with("client.assume-role.")) return "Remove it, and name the role in 'client.role-arn'.";
  if (name == "ssl.cabundle") return "Remove it, and name the certificates in SSL_CERT_FILE.";
  if (name.starts_with("adls.")) return "Remove it, and give a connection string, an account key or a SAS token.";
  return "Remove it, or check its spelling against the manual's storage options.";
}

bool IsOptionOfStore(std::string_view store, const std::string& name) {
  return name.starts_with(fmt::format("{}.", store)) || (store == "s3" && name.starts_with("client."));
}

// The first of `names` that the settings ask of this store, or nothing.
std::string FirstAskedOf(std::string_view store, const Settings& settings, std::span<const std::string_view> names) {
  for (const auto& [name, value] : settings) {
    if (!IsAmongOptions(names, name) || !IsOptionOfStore(store, name)) continue;
    // A key or a profile may well be called "none".
    const bool is_text = IsAmongOptions(kCredentialOptions, name) && !IsAmongOptions(kHonouredFlags, name);
    if (is_text ? !value.empty() : !MeansOff(value)) return name;
  }
  return "";
}

constexpr auto kStores = OptionNames("s3", "gcs", "adls");

bool NamesIdentityOf(std::string_view store, const Settings& settings) {
  return HasCredentialsOf(store, settings) || !FirstAskedOf(store, settings, kRefusedSources).empty() ||
         !FirstAskedOf(store, settings, kSignerOptions).empty();
}

}  // namespace

bool IsSwitchedOn(const Settings& settings, std::string_view name) { return MeansOn(Setting(settings, {name})); }

std::string_view StoreOfPath(const std::string& path) {
  const std::string scheme = Lowercase(SplitUri(path).scheme);
  if (scheme == "s3" || scheme == "s3a" || scheme == "s3n") return "s3";
  if (scheme == "gs" || scheme == "gcs") return "gcs";
  return scheme == "abfs" || scheme == "abfss" ? "adls" : "";
}

std::string WithoutAzureCredentials(const std::string& connection) {
  std::vector<std::string> parts = Split(connection, ';');
  std::erase_if(parts, [](const std::string& part) {
    return Trim(part).starts_with("AccountKey") || Trim(part).starts_with("SharedAccessSignature");
  });
  return Join(parts, ";");
}

bool HasCredentialsOf(std::string_view store, const Settings& settings) {
  if (!FirstAskedOf(store, settings, kCredentialOptions).empty()) return true;
  const std::string connection = Setting(settings, {"adls.connection-string"});
  return store == "adls" && WithoutAzureCredentials(connection) != connection;
}

bool NamesAnyIdentity(const Settings& settings) {
  return std::ranges::any_of(kStores, [&settings](std::string_view store) { return NamesIdentityOf(store, settings); });
}

bool NamesIdentityFor(const Settings& settings, const std::string& path) {
  const std::string_view store = StoreOfPath(path);
  if (store != "adls") return NamesIdentityOf(store, settings);
  const std::string_view host = SplitUri(path).host;
  const size_t at = host.find('@');
  const std::string account = at == std::string_view::npos
                                  ? Setting(settings, {"adls.account-name"})
                                  : std::string(host.substr(at + 1, host.find('.', at) - at - 1));
  // A token may be named after its account, alone or with the host of either of its services.
  Settings own = settings;
  std::erase_if(own, [start = fmt::format("adls.sas-token.{}.", account)](const auto& setting) {
    return setting.first.starts_with("adls.sas-token.") && !(setting.first + '.').starts_with(start);
  });
  return NamesIdentityOf(store, own);
}

bool UsesRemoteSigning(const Settings& settings) {
  const std::string signer = Setting(settings, {"s3.signer"});
  const bool is_asked = signer.empty() ? IsSwitchedOn(settings, "s3.remote-signing-enabled") : signer == kRestSigner;
  return is_asked && !HasCredentialsOf("s3", settings);
}

Settings OverlaidStoreSettings(Settings stronger, Settings weaker) {
  for (const std::string_view store : kStores) {
    const auto hide = [&](std::span<const std::string_view> names) {
      std::erase_if(weaker, [&](const auto& setting) {
        return IsOptionOfStore(store, setting.first) && IsAmongOptions(names, setting.first);
      });
    };
    if (!FirstAskedOf(store, stronger, kProtectionOptions).empty()) hide(kProtectionOptions);
    // A role is assumed with other credentials, so by itself it hides none.
    Settings callers = stronger;
    std::erase_if(callers, [](const auto& setting) { return setting.first.ends_with(".role-arn"); });
    if (!HasCredentialsOf(store, callers)) continue;
    hide(kCredentialOptions);
    hide(kCredentialDetails);
    hide(kRefusedSources);
    if (const auto connection = weaker.find("adls.connection-string"); store == "adls" && connection != weaker.end())
      connection->second = WithoutAzureCredentials(connection->second);
  }
  stronger.merge(weaker);
  return stronger;
}

void RequireHonouredStoreOptions(const Settings& given) {
  for (const auto& [name, value] : given) {
    if (IsAmongOptions(kStoreOptions, Lowercase(name)) && !CanHonourOption(name, value))
      throw UsageError(fmt::format("lakewake cannot honour the option '{}'. {}", name, RemedyForOption(name)));
  }
  if (const std::string flaw = FlawInAwsKey(given, "s3"); !flaw.empty())
    throw UsageError(fmt::format("The option {}. Give the whole key, or none of it.", flaw));
  if (const std::string flaw = S3Protection::AskedBy(given).flaw; !flaw.empty())
    throw UsageError(fmt::format("The option {}.", flaw));
  // A warehouse does not remember 's3.sse.key', and a later process must not encrypt under another key unawares.
  if (Lowercase(Setting(given, {"s3.sse.type"})).ends_with("kms") &&
      Setting(given, {"s3.sse.key", "s3.sse-kms-key-id"}).empty())
    throw UsageError("The option 's3.sse.type' needs 's3.sse.key'. Name the KMS key, or 'alias/aws/s3' for Amazon's.");
  if (IsSwitchedOn(given, "s3.anonymous") &&
      !Setting(given, {"s3.access-key-id", "s3.profile-name", "s3.role-arn"}).empty())
    throw UsageError("The option 's3.anonymous' contradicts the key, the profile or the role. Leave out one of them.");
}

void RequireHonouredIdentity(std::string_view store, const Settings& settings, const std::string& path) {
  if (const std::string flaw = store == "s3" ? FlawInAwsKey(settings, "s3") : ""; !flaw.empty())
    throw UnsupportedError(fmt::format("Cannot use '{}': the setting {}. Give the whole key.", path, flaw));
  std::string name = FirstAskedOf(store, settings, kRefusedRoles);
  if (name.empty() && !HasCredentialsOf(store, settings)) {
    name = FirstAskedOf(store, settings, kRefusedSources);
    if (name.empty()) name = FirstAskedOf(store, settings, kSignerOptions);
  }
  if (name.empty()) return;
  throw UnsupportedError(
      fmt::format("Cannot use '{}': its catalog has the setting '{}', which lakewake cannot honour. Have the catalog "
                  "vend credentials instead.",
                  path, name));
}

void RequireHonouredProtection(std::string_view store, const Settings& settings, const std::string& path) {
  if (const std::string flaw = store == "s3" ? S3Protection::AskedBy(settings).flaw : ""; !flaw.empty())
    throw UnsupportedError(fmt::format("Cannot write '{}': its catalog's setting {}.", path, flaw));
  Settings unknown = settings;
  std::erase_if(unknown, [](const auto& setting) { return IsAmongOptions(kHonouredOptions, setting.first); });
  const std::string name = FirstAskedOf(store, unknown, kProtectionOptions);
  if (name.empty()) return;
  throw UnsupportedError(
      fmt::format("Cannot write '{}': its catalog has the setting '{}', which lakewake cannot honour. {}", path, name,
                  RemedyForOption(name)));
}

}  // namespace lakewake
