#include "lakewake/storage/object_storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/fork.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/lazy.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/cloud/bucket.h"
#include "lakewake/storage/cloud/remote_file.h"
#include "lakewake/storage/cloud/upload.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/aws_endpoints.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

using Clock = std::chrono::steady_clock;

// A cached bucket is opened again after this time, so that a signature made from an account key is renewed before it
// expires.
constexpr std::chrono::hours kBucketLife(1);
constexpr size_t kMostCachedBuckets = 32;

// Only S3 reads AWS's profiles, so that a fault in them stops no other store.
Settings WithAwsEnvironment(Settings settings) {
  if (settings["s3.endpoint"].empty())
    settings["s3.endpoint"] = ConfiguredAwsEndpoint("s3", AwsProfileFor(settings, "s3"));
  settings["s3.region"] = AwsRegion(settings);
  return settings;
}

Settings WithEnvironment(Settings settings) {
  const auto fill = [&settings](const char* name, const std::string& value) {
    if (settings[name].empty()) settings[name] = value;
  };
  fill("gcs.service.host", Environment({"CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"}));
  if (Setting(settings, {"adls.connection-string"}).find("AccountName") == std::string::npos)
    fill("adls.account-name", Environment({"AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"}));
  const std::string connection = Environment({"AZURE_STORAGE_CONNECTION_STRING"});
  if (HasCredentialsOf("adls", settings)) {
    fill("adls.connection-string", WithoutAzureCredentials(connection));
    return settings;
  }
  fill("adls.account-key", Environment({"AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"}));
  fill("adls.sas-token", Environment({"AZURE_STORAGE_SAS_TOKEN"}));
  fill("adls.connection-string", connection);
  settings[kAzureFromEnvironment] = "true";
  return settings;
}

BucketPtr OpenBucket(const std::string& path, const Settings& settings, const RemoteSigner& signer) {
  const UriParts uri = SplitUri(path);
  const std::string_view store = StoreOfPath(path);
  const std::string host(uri.host);
  if (host.empty() || PercentEncode(host, store == "s3" || store == "gcs" ? "" : "@") != host)
    throw UsageError(fmt::format("'{}' names no bucket. Write it like s3://bucket/path.", path));
  if (store == "s3") return OpenS3(host, settings, signer);
  if (store == "gcs") return OpenGcs(host, settings);
  if (store == "adls") return OpenAzure(host, settings);
  throw UnsupportedError(
      fmt::format("Cannot use '{}': lakewake reads local files, s3://, gs:// and abfss://, and not {}:.", path,
                  Lowercase(uri.scheme)));
}

}  // namespace

// A bucket remembers its region and its credentials, and may hold connections.
// NOLINTNEXTLINE(misc-use-internal-linkage): StoreAccess holds one, and g++ wants both to have the same linkage.
class BucketCache {
 public:
  BucketPtr Get(const std::string& path, const Settings& settings, const RemoteSigner& signer) {
    const UriParts uri = SplitUri(path);
    const Key key(fmt::format("{}://{}", uri.scheme, uri.host), settings);
    const std::lock_guard lock(mutex_);
    if (buckets_.size() >= kMostCachedBuckets && !buckets_.contains(key))
      buckets_.erase(std::ranges::min_element(buckets_, {}, [](const auto& entry) { return entry.second.second; }));
    auto& [bucket, opened] = buckets_[key];
    if (!bucket || Clock::now() > opened + kBucketLife) {
      bucket = OpenBucket(path, settings, signer);
      opened = Clock::now();
    }
    return bucket;
  }

 private:
  using Key = std::pair<std::string, Settings>;

  std::mutex mutex_;
  std::map<Key, std::pair<BucketPtr, Clock::time_point>> buckets_;
};

class StoreAccess {
 public:
  StoreAccess(Settings given, RemoteSigner signer) : given_(std::move(given)), signer_(std::move(signer)) {}

  BucketPtr BucketOf(const std::string& path) const {
    CheckInterrupt();
    const std::string_view store = StoreOfPath(path);
    if (store == "s3" && signer_ && UsesRemoteSigning(given_))
      return signed_buckets_.Get(path, SettingsFor(store), signer_);
    RequireHonouredIdentity(store, given_, path);
    // All threads share these, and a forked child opens its own. They are never destroyed, since Arrow's libraries are
    // shut down before that could happen.
    static PerProcess<BucketCache> shared;
    return shared.Get().Get(path, SettingsFor(store), nullptr);
  }

  // A store decrypts for any reader that may ask, so only a writer has to refuse.
  BucketPtr BucketToWrite(const std::string& path) const {
    RequireHonouredProtection(StoreOfPath(path), given_, path);
    return BucketOf(path);
  }

  const Settings& SettingsFor(std::string_view store) const {
    if (store == "s3") return s3_settings_.Get([this] { return WithAwsEnvironment(given_); });
    return settings_.Get([this] { return WithEnvironment(given_); });
  }

 private:
  Settings given_;
  RemoteSigner signer_;
  Lazy<Settings> s3_settings_;
  Lazy<Settings> settings_;
  mutable BucketCache signed_buckets_;  // A signer belongs to one table, so its buckets are not shared.
};

namespace {

class BucketStorage : public Storage {
 public:
  using Route = std::function<StoreAccessPtr(const std::string& path)>;

  explicit BucketStorage(Route route) : route_(std::move(route)) {}
  explicit BucketStorage(const StoreAccessPtr& access)
      : route_([access](const std::string& /*path*/) { return StoreAccessPtr(access); }), only_access_(access) {}

  FilePtr Open(const std::string& path) override {
    return OpenRemoteFile([route = route_, path] { return route(path)->BucketOf(path); }, path);
  }
  std::optional<FileInfo> Stat(const std::string& path) override { return BucketOf(path)->Stat(path); }
  std::vector<FolderEntry> List(const std::string& folder) override { return BucketOf(folder)->List(folder); }
  bool MayHavePrefix(const std::string& prefix) override { return BucketOf(prefix)->MayHavePrefix(prefix); }
  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    return CreateRemoteFile([route = route_, path] { return route(path)->BucketToWrite(path); }, path);
  }
  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return route_(path)->BucketToWrite(path)->PutIfAbsent(path, bytes);
  }
  void RequirePutIfAbsent(const std::string& folder) override {
    route_(folder)->BucketToWrite(folder)->RequirePutIfAbsent(folder);
  }
  void Remove(const std::string& path) override { BucketOf(path)->Remove(path); }

  void Replace(const std::string& path, std::string_view bytes) override {
    const auto file = Create(path);
    file->Append(bytes);
    file->Close();
  }

  // Null if the settings depend on the file.
  const StoreAccessPtr& only_access() const { return only_access_; }

 private:
  BucketPtr BucketOf(const std::string& path) const { return route_(path)->BucketOf(path); }

  Route route_;
  StoreAccessPtr only_access_;
};

}  // namespace

StoreAccessPtr StoreAccessWith(Settings settings, RemoteSigner signer) {
  return std::make_shared<StoreAccess>(std::move(settings), std::move(signer));
}

StoragePtr ObjectStorage(Settings settings) {
  return std::make_shared<BucketStorage>(StoreAccessWith(std::move(settings), nullptr));
}

StoragePtr RoutedObjectStorage(std::function<StoreAccessPtr(const std::string& path)> route) {
  return std::make_shared<BucketStorage>(std::move(route));
}

// A bucket's name is unique in Amazon's and Google's own clouds. At another endpoint, each tenant may have a bucket of
// that name, so the credentials must agree too.
bool ReachOneBucket(const Storage& a, const Storage& b, const std::string& path) {
  const auto* first = dynamic_cast<const BucketStorage*>(&a);
  const auto* second = dynamic_cast<const BucketStorage*>(&b);
  if (first == nullptr || second == nullptr || !first->only_access() || !second->only_access()) return false;
  const std::string_view store = StoreOfPath(path);
  const Settings& one = first->only_access()->SettingsFor(store);
  const Settings& other = second->only_access()->SettingsFor(store);
  const auto agree = [&](const char* name) { return one.at(name) == other.at(name); };
  const auto both_lack = [&](const char* name) { return agree(name) && one.at(name).empty(); };
  if (store == "s3" && both_lack("s3.endpoint") && agree("s3.region")) return true;
  return (store == "gcs" && both_lack("gcs.service.host")) || one == other;
}

}  // namespace lakewake
