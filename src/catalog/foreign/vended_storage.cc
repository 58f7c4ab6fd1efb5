#include "lakewake/catalog/foreign/vended_storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/object_storage.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

constexpr int64_t kShortestRenewalMs = 1'000;
// For credentials that do not say when they expire. The shortest session that AWS grants lasts 15 minutes.
constexpr int64_t kBlindRenewalMs = 300'000;

int64_t EpochMilliseconds() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

// A store has several schemes, and a catalog may vend for one while the table's files name another.
std::string WithUsualScheme(const std::string& path) {
  const size_t end = std::min(path.find(':'), path.size());
  std::string scheme = Lowercase(path.substr(0, end));
  if (scheme == "s3a" || scheme == "s3n") scheme = "s3";
  if (scheme == "gcs") scheme = "gs";
  if (scheme == "abfss") scheme = "abfs";
  return scheme + path.substr(end);
}

std::optional<int64_t> EarliestExpiry(const Settings& settings, std::optional<int64_t> earliest) {
  for (const auto& [name, value] : settings) {
    if (name.find("token-expires-at") == std::string::npos && name != "expiration-time") continue;
    if (const auto at = ParseInteger(value); at && *at > 0) earliest = std::min(*at, earliest.value_or(*at));
  }
  return earliest;
}

class VendedStores {
 public:
  VendedStores(std::string table, const VendedSettings& vended, Settings own, std::function<VendedSettings()> renew,
               RemoteSigner signer)
      : table_(std::move(table)), own_(std::move(own)), renew_(std::move(renew)), signer_(std::move(signer)) {
    Adopt(vended);
    PlanRenewal(0);
  }

  StoreAccessPtr For(const std::string& path) {
    const auto lock = WaitForLock(mutex_);
    if (is_vending_ && EpochMilliseconds() >= renewal_) Renew();
    const std::string usual = WithUsualScheme(path) + '/';
    for (const Route& route : routes_) {
      if (usual.starts_with(route.prefix) && (!is_vending_ || NamesIdentityFor(route.settings, path)))
        return route.access;
    }
    throw ServiceError(
        fmt::format("Cannot use '{}': none of the credentials that were vended for {} covers it. Let the catalog vend "
                    "credentials for that place, or give a key for it in ATTACH.",
                    path, table_));
  }

 private:
  struct Route {
    std::string prefix;
    Settings settings;
    StoreAccessPtr access;
  };

  void Adopt(const VendedSettings& vended) {
    const Settings common = OverlaidStoreSettings(vended.config, own_);
    is_vending_ = is_vending_ || NamesAnyIdentity(vended.config);
    expiry_ = EarliestExpiry(vended.config, std::nullopt);
    routes_.clear();
    for (const auto& [prefix, config] : vended.by_prefix) {
      is_vending_ = is_vending_ || NamesAnyIdentity(config);
      expiry_ = EarliestExpiry(config, expiry_);
      const Settings settings = OverlaidStoreSettings(config, common);
      routes_.push_back({WithUsualScheme(prefix), settings, StoreAccessWith(settings, signer_)});
    }
    std::ranges::sort(routes_, std::greater(), [](const Route& route) { return route.prefix.size(); });
    routes_.push_back({"", common, StoreAccessWith(common, signer_)});
  }

  void PlanRenewal(int64_t shortest) {
    const int64_t now = EpochMilliseconds();
    renewal_ = now + std::max(expiry_ ? (*expiry_ - now) / 2 : kBlindRenewalMs, shortest);
  }

  void Renew() {
    try {
      Adopt(renew_());
    } catch (const Error& error) {
      // While the old ones last, the catalog has time to recover.
      if (expiry_ && EpochMilliseconds() >= *expiry_)
        throw ServiceError(
            fmt::format("The credentials for {} have expired, and could not be renewed. {}", table_, error.what()));
    }
    PlanRenewal(kShortestRenewalMs);
  }

  std::string table_;
  Settings own_;
  std::function<VendedSettings()> renew_;
  RemoteSigner signer_;
  std::timed_mutex mutex_;
  std::vector<Route> routes_;  // The longest prefix comes first.
  bool is_vending_ = false;
  std::optional<int64_t> expiry_;
  int64_t renewal_ = 0;
};

}  // namespace

VendedSettings VendedSettings::In(const Json& reply) {
  VendedSettings vended{TextMembers(MemberOrEmpty(reply, "config")), {}};
  if (FindMember(reply, "remote-signing-config") != nullptr) vended.config.emplace("s3.remote-signing-enabled", "true");
  for (const Json& credential : MemberOrEmpty(reply, "storage-credentials"))
    vended.by_prefix.emplace(TextMember(credential, "prefix"), TextMembers(MemberOrEmpty(credential, "config")));
  return vended;
}

StoragePtr VendedStorage(std::string table, const VendedSettings& vended, Settings own,
                         std::function<VendedSettings()> renew, RemoteSigner signer) {
  if (vended.by_prefix.empty() && !NamesAnyIdentity(vended.config) && !UsesRemoteSigning(own))
    return ObjectStorage(OverlaidStoreSettings(vended.config, std::move(own)));
  auto stores =
      std::make_shared<VendedStores>(std::move(table), vended, std::move(own), std::move(renew), std::move(signer));
  return RoutedObjectStorage([stores = std::move(stores)](const std::string& path) { return stores->For(path); });
}

}  // namespace lakewake
