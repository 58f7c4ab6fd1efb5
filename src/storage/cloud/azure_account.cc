#include "lakewake/storage/cloud/azure_account.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/bucket.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

constexpr auto kAzureSuffixes = std::to_array<std::string_view>(
    {".core.windows.net", ".core.chinacloudapi.cn", ".core.usgovcloudapi.net", ".fabric.microsoft.com"});

// Makes a shared access signature from an account key, so that every request is authorised in the same way. The
// signature is valid for far longer than a bucket stays cached.
std::string SignatureFrom(const std::string& account, const std::string& key) {
  const auto bytes = FromBase64(key);
  if (!bytes) throw UsageError("The Azure account key is not base64 text. Check AZURE_STORAGE_ACCOUNT_KEY.");
  const auto end = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + std::chrono::days(2);
  const std::string expiry = FormatDateTime(end.time_since_epoch().count(), 1, 'T') + 'Z';
  const std::string signature =
      HmacSha256(*bytes, fmt::format("{}\nrwdlac\nb\nsco\n\n{}\n\n\n{}\n\n", account, expiry, kAzureApiVersion));
  return fmt::format("sv={}&ss=b&srt=sco&sp=rwdlac&se={}&sig={}", kAzureApiVersion, PercentEncode(expiry),
                     PercentEncode(ToBase64(signature)));
}

// `parts` are those of a connection string. `suffix` is the URI's, which counts if it names a cloud of its own.
std::string BlobEndpointOf(const std::string& account, const std::string& suffix, const Settings& parts) {
  if (parts.contains("BlobEndpoint")) return parts.at("BlobEndpoint");
  const std::string named = Setting(parts, {"EndpointSuffix"});
  return fmt::format("{}://{}.blob{}", Setting(parts, {"DefaultEndpointsProtocol"}) == "http" ? "http" : "https",
                     account, named.empty() || suffix != ".core.windows.net" ? suffix : '.' + named);
}

// A table's metadata can name any host, and a signature that is sent there would also work at the real account.
void RequireTrustedSuffix(const std::string& host, const std::string& suffix, const Settings& parts) {
  if (std::ranges::count(kAzureSuffixes, Lowercase(suffix)) > 0 || parts.contains("BlobEndpoint") ||
      '.' + Setting(parts, {"EndpointSuffix"}) == suffix)
    return;
  throw UsageError(
      fmt::format("'{}' is not in one of Azure's clouds, so it is sent no credentials. If the host is yours, give a "
                  "connection string with EndpointSuffix={}.",
                  host, suffix.substr(1)));
}

}  // namespace

AzureAccount FindAzureAccount(const std::string& host, const Settings& settings) {
  AzureAccount account{host.empty() ? Setting(settings, {"adls.account-name"}) : host.substr(0, host.find('.'))};
  Settings parts;
  for (const std::string& part : Split(Setting(settings, {"adls.connection-string"}), ';'))
    parts[std::string(Trim(part.substr(0, part.find('='))))] = Trim(part.substr(part.find('=') + 1));
  if (account.name.empty()) account.name = parts["AccountName"];
  if (account.name.empty())
    throw UsageError("Name the Azure account, as in abfss://container@account.dfs.core.windows.net/path.");
  if (parts.contains("AccountName") && parts["AccountName"] != account.name) parts.clear();

  const size_t service = host.find(".dfs.") != std::string::npos ? host.find(".dfs.") + 4 : host.find(".blob.") + 5;
  const std::string suffix =
      host.empty() || host[std::min(service, host.size())] != '.' ? ".core.windows.net" : host.substr(service);
  account.endpoint = BlobEndpointOf(account.name, suffix, parts);
  if (IsSwitchedOn(settings, "adls.anon")) return account;
  RequireTrustedSuffix(host, suffix, parts);

  account.token = Setting(settings, {"adls.sas-token." + host, "adls.sas-token." + account.name,
                                     "adls.sas-token." + account.name + ".dfs" + suffix,
                                     "adls.sas-token." + account.name + ".blob" + suffix, "adls.sas-token"});
  if (account.token.empty()) account.token = parts["SharedAccessSignature"];
  if (account.token.starts_with('?')) account.token.erase(0, 1);
  const std::string key = parts.contains("AccountKey")
                              ? parts["AccountKey"]
                              : Setting(settings, {"adls.account-key", "adls.auth.shared-key.account.key"});
  if (account.token.empty() && !key.empty()) account.token = SignatureFrom(account.name, key);
  if (account.token.empty() && !IsSwitchedOn(settings, kAzureFromEnvironment))
    throw UsageError(
        fmt::format("The Azure credentials that were given or vended are not for the account '{}'. Give a key or a SAS "
                    "token for it.",
                    account.name));
  return account;
}

}  // namespace lakewake
