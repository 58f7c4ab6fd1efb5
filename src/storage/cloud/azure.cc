#include <arrow/filesystem/filesystem.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/arrow_bucket.h"
#include "lakewake/storage/cloud/bucket.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

constexpr const char* kApiVersion = "2021-08-06";

struct Account {
  std::string name;
  std::string endpoint;  // Of its blob service.
  std::string token;     // A shared access signature. Without one, Azure's default credentials apply.
};

// Makes a shared access signature from an account key, because Arrow accepts only a signature and our conditional put
// needs one too. The signature is valid for far longer than a bucket stays cached.
std::string SignatureFrom(const std::string& account, const std::string& key) {
  const auto bytes = FromBase64(key);
  if (!bytes) throw UsageError("The Azure account key is not base64 text. Check AZURE_STORAGE_ACCOUNT_KEY.");
  const auto end = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + std::chrono::days(2);
  const std::string expiry = FormatDateTime(end.time_since_epoch().count(), 1, 'T') + 'Z';
  const std::string signature =
      HmacSha256(*bytes, fmt::format("{}\nrwdlac\nb\nsco\n\n{}\n\n\n{}\n\n", account, expiry, kApiVersion));
  return fmt::format("sv={}&ss=b&srt=sco&sp=rwdlac&se={}&sig={}", kApiVersion, PercentEncode(expiry),
                     PercentEncode(ToBase64(signature)));
}

// `parts` are those of a connection string. `suffix` is the URI's, which counts if it names a cloud of its own.
std::string BlobEndpointOf(const std::string& account, const std::string& suffix, const Settings& parts) {
  if (parts.contains("BlobEndpoint")) return parts.at("BlobEndpoint");
  const std::string named = Setting(parts, {"EndpointSuffix"});
  return fmt::format("{}://{}.blob{}", Setting(parts, {"DefaultEndpointsProtocol"}) == "http" ? "http" : "https",
                     account, named.empty() || suffix != ".core.windows.net" ? suffix : '.' + named);
}

// `host` is "ACCOUNT.dfs.core.windows.net", or empty if the URI names only a container.
Account FindAccount(const std::string& host, const Settings& settings) {
  Account account{host.empty() ? Setting(settings, {"adls.account-name"}) : host.substr(0, host.find('.'))};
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

// Files are read and written by our own requests. Arrow has no conditional put, cannot change its token during an
// upload, and does not tell when a file is replaced between two reads.
class AzureBucketWithToken : public ArrowBucket {
 public:
  AzureBucketWithToken(std::shared_ptr<arrow::fs::FileSystem> files, const std::string& container,
                       const Account& account)
      : ArrowBucket(std::move(files), container, Split(account.token, '&')),
        url_(JoinPath(account.endpoint, container)),
        token_(account.token) {}

  // Azure takes no range that counts from the end.
  Tail ReadTail(const std::string& path, int64_t length) const override {
    HttpResponse head = Request(path, "", {.method = "HEAD"});
    RequireSuccess(path, head);
    if (head.headers["x-ms-meta-hdi_isfolder"] == "true") throw MissingFileError(path);
    const int64_t size = ParseInteger(head.headers["content-length"]).value_or(-1);
    if (size < 0) ThrowStrangeReply(path, "a file's size");
    Tail tail{size, std::string(std::min(length, size), '\0'), head.headers["etag"]};
    Read(path, size, tail.version, size - std::ssize(tail.bytes), tail.bytes);
    return tail;
  }

  void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
            std::span<char> into) const override {
    GetRange(path, file_size, version, offset, into,
             [&](HttpRequest request) { return Request(path, "", std::move(request)); });
  }

  // Arrow would leave a marker for the folder behind.
  void Remove(const std::string& path) const override { RequireRemoved(path, Request(path, "", {.method = "DELETE"})); }

  std::unique_ptr<FileWriter> CreateThroughLibrary(const std::string& /*path*/) const override { return nullptr; }

  void Put(const std::string& path, std::string_view bytes) const override {
    RequireSuccess(path, Request(path, "", WholeBlobOf(bytes)));
  }

  // Azure has no id for an upload, so this one only keeps its blocks apart from others. Unused blocks expire.
  std::string BeginUpload(const std::string& /*path*/) const override { return RandomUuid(); }

  std::string PutPart(const std::string& path, const std::string& upload, const Part& part) const override {
    const std::string block = ToBase64(fmt::format("{}{:06}", upload, part.number));
    RequireSuccess(path, Request(path, fmt::format("comp=block&blockid={}&", PercentEncode(block)), PutOf(part.bytes)));
    return fmt::format("<Latest>{}</Latest>", block);
  }

  void FinishUpload(const std::string& path, const std::string& /*upload*/, const std::vector<std::string>& receipts,
                    int64_t /*file_size*/) const override {
    const std::string list =
        fmt::format(R"(<?xml version="1.0" encoding="utf-8"?><BlockList>{}</BlockList>)", Join(receipts, ""));
    RequireSuccess(path, Request(path, "comp=blocklist&", PutOf(list)));
  }

  void RequirePutIfAbsent(const std::string& /*folder*/) const override {}

 protected:
  HttpResponse SendIfAbsent(const std::string& path, std::string_view bytes) const override {
    HttpRequest put = WholeBlobOf(bytes);
    put.headers["if-none-match"] = "*";
    HttpResponse response = Request(path, "", put);
    if (ErrorCodeOf(response) == "BlobAlreadyExists") response.status = 412;
    return response;
  }

 private:
  static HttpRequest PutOf(std::string_view bytes) {
    return {.method = "PUT", .headers = {{"content-type", "application/octet-stream"}}, .borrowed_body = bytes};
  }

  static HttpRequest WholeBlobOf(std::string_view bytes) {
    HttpRequest put = PutOf(bytes);
    put.headers["x-ms-blob-type"] = "BlockBlob";
    return put;
  }

  // A `query` ends with an ampersand.
  HttpResponse Request(const std::string& path, const std::string& query, HttpRequest request) const {
    request.url = fmt::format("{}{}?{}{}", url_, PercentEncode(SplitUri(path).path, "/"), query, token_);
    request.headers["x-ms-version"] = kApiVersion;
    return Send([&request] { return request; });
  }

  std::string url_;
  std::string token_;
};

}  // namespace

BucketPtr OpenAzure(const std::string& host, const Settings& settings) {
  const size_t at = host.find('@');
  const std::string container = host.substr(0, at);
  const Account account = FindAccount(at == std::string::npos ? "" : host.substr(at + 1), settings);
  // An emulator has the account in its path, and the real service in its host.
  const UriParts endpoint = SplitUri(account.endpoint);
  const std::string blobs(
      endpoint.host.substr(endpoint.path.size() > 1 ? 0 : std::min(endpoint.host.find('.'), endpoint.host.size())));
  const std::string files = blobs.starts_with(".blob.") ? ".dfs" + blobs.substr(5) : blobs;
  std::string uri =
      fmt::format("abfs://{}@{}?blob_storage_authority={}&dfs_storage_authority={}&enable_tls={}", account.name,
                  container, PercentEncode(blobs), PercentEncode(files), endpoint.scheme != "http");
  if (!account.token.empty()) uri += '&' + account.token;
  if (IsSwitchedOn(settings, "adls.anon")) uri += "&credential_kind=anonymous";
  const auto store = OpenArrowFileSystem("azure", uri);
  // Arrow would report each file of a missing container as missing, so check the container first. A signature that
  // covers only one folder may not be allowed to make this check.
  if (const auto info = store->GetFileInfo(container); info.ok() && info->type() == arrow::fs::FileType::NotFound)
    throw ServiceError(
        fmt::format("In account '{}' there is no bucket '{}'. Check the container's name.", account.name, container));
  if (account.token.empty()) return std::make_shared<ArrowBucket>(store, container, std::vector<std::string>());
  return std::make_shared<AzureBucketWithToken>(store, container, account);
}

}  // namespace lakewake
