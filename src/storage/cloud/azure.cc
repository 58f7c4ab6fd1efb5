#include <arrow/filesystem/filesystem.h>
#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/arrow_bucket.h"
#include "lakewake/storage/cloud/azure_account.h"
#include "lakewake/storage/cloud/flat_bucket.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

// A container that a shared access signature reaches. Arrow has no conditional put and cannot change its token during
// an upload. It also asks for the access rules of the container's root, which a signature for one folder may not see.
class AzureBucket : public FlatBucket {
 public:
  AzureBucket(const std::string& container, const AzureAccount& account)
      : url_(JoinPath(account.endpoint, container)), token_(account.token) {}

  // Azure takes no range that counts from the end.
  Tail ReadTail(const std::string& path, int64_t length) const override {
    HttpResponse head = Request(path, "", {.method = "HEAD"});
    RequireSuccess(path, head);
    const FileInfo info = InfoIn(path, head);
    if (info.is_folder) throw MissingFileError(path);
    const int64_t size = info.size;
    Tail tail{size, std::string(std::min(length, size), '\0'), head.headers["etag"]};
    Read(path, size, tail.version, size - std::ssize(tail.bytes), tail.bytes);
    return tail;
  }

  void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
            std::span<char> into) const override {
    GetRange(path, file_size, version, offset, into,
             [&](HttpRequest request) { return Request(path, "", std::move(request)); });
  }

  void Remove(const std::string& path) const override {
    if (!KeyOf(path).empty()) RequireRemoved(path, Request(path, "", {.method = "DELETE"}));
  }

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

 protected:
  HttpResponse SendIfAbsent(const std::string& path, std::string_view bytes) const override {
    HttpRequest put = WholeBlobOf(bytes);
    put.headers["if-none-match"] = "*";
    HttpResponse response = Request(path, "", put);
    if (ErrorCodeOf(response) == "BlobAlreadyExists") response.status = 412;
    return response;
  }

 private:
  std::optional<FileInfo> StatObject(const std::string& path) const override {
    const HttpResponse head = Request(path, "", {.method = "HEAD"});
    if (head.status == 404) return std::nullopt;
    RequireSuccess(path, head);
    return InfoIn(path, head);
  }

  std::optional<std::string> AddPage(const std::string& folder, const std::string& token,
                                     std::vector<FolderEntry>& entries) const override {
    const std::string prefix = KeyPrefixOf(folder);
    std::string query = "delimiter=%2F&include=metadata&";
    if (!token.empty()) query += fmt::format("marker={}&", PercentEncode(token));
    pugi::xml_document document;
    const pugi::xml_node page = XmlResultIn(folder, ListBlobs(prefix, query), "EnumerationResults", document);
    for (const pugi::xml_node blob : page.child("Blobs").children("Blob")) {
      // A folder that holds anything is listed as a prefix too.
      if (blob.child("Metadata").child("hdi_isfolder").text().as_bool()) continue;
      const pugi::xml_node properties = blob.child("Properties");
      AddListed(prefix, NameOf(blob),
                {properties.child("Content-Length").text().as_llong(), TimeOf(properties.child_value("Last-Modified"))},
                entries);
    }
    for (const pugi::xml_node inner : page.child("Blobs").children("BlobPrefix"))
      AddListed(prefix, NameOf(inner), {}, entries);
    const std::string next = page.child_value("NextMarker");
    return next.empty() ? std::nullopt : std::optional(next);
  }

  HttpResponse ListFirst(const std::string& key_prefix) const override {
    return ListBlobs(key_prefix, "maxresults=1&");
  }

  // A page may be empty although more pages follow.
  bool ListsAny(const std::string& path, const HttpResponse& response) const override {
    pugi::xml_document document;
    const pugi::xml_node page = XmlResultIn(path, response, "EnumerationResults", document);
    return !page.child("Blobs").child("Blob").empty() || !page.child("NextMarker").text().empty();
  }

  // A name is encoded only if XML cannot hold one of its characters.
  static std::string NameOf(pugi::xml_node entry) {
    const pugi::xml_node name = entry.child("Name");
    return name.attribute("Encoded").as_bool() ? PercentDecode(name.child_value()) : name.child_value();
  }

  static Timestamp TimeOf(const std::string& date) {
    return Timestamp(std::chrono::seconds(ParseHttpDate(date).value_or(0)));
  }

  // In an account with a hierarchical namespace, a folder is an empty blob with a mark.
  static FileInfo InfoIn(const std::string& path, const HttpResponse& head) {
    const int64_t size = ParseInteger(Setting(head.headers, {"content-length"})).value_or(-1);
    if (size < 0) ThrowStrangeReply(path, "a file's size");
    return {size, TimeOf(Setting(head.headers, {"last-modified"})),
            EqualsIgnoringCase(Setting(head.headers, {"x-ms-meta-hdi_isfolder"}), "true")};
  }

  static HttpRequest PutOf(std::string_view bytes) {
    return {.method = "PUT", .headers = {{"content-type", "application/octet-stream"}}, .borrowed_body = bytes};
  }

  static HttpRequest WholeBlobOf(std::string_view bytes) {
    HttpRequest put = PutOf(bytes);
    put.headers["x-ms-blob-type"] = "BlockBlob";
    return put;
  }

  // In these three, a `query` ends with an ampersand.
  HttpResponse ListBlobs(const std::string& prefix, const std::string& query) const {
    return SendTo("", fmt::format("restype=container&comp=list&prefix={}&{}", PercentEncode(prefix), query), {});
  }

  HttpResponse Request(const std::string& path, const std::string& query, HttpRequest request) const {
    return SendTo(PercentEncode(SplitUri(path).path, "/"), query, std::move(request));
  }

  HttpResponse SendTo(const std::string& target, const std::string& query, HttpRequest request) const {
    request.url = fmt::format("{}{}?{}{}", url_, target, query, token_);
    request.headers["x-ms-version"] = kAzureApiVersion;
    return Send([&request] { return request; });
  }

  std::string url_;
  std::string token_;
};

}  // namespace

BucketPtr OpenAzure(const std::string& host, const Settings& settings) {
  const size_t at = host.find('@');
  const std::string container = host.substr(0, at);
  const AzureAccount account = FindAzureAccount(at == std::string::npos ? "" : host.substr(at + 1), settings);
  if (!account.token.empty()) return std::make_shared<AzureBucket>(container, account);
  // An emulator has the account in its path, and the real service in its host.
  const UriParts endpoint = SplitUri(account.endpoint);
  const std::string blobs(
      endpoint.host.substr(endpoint.path.size() > 1 ? 0 : std::min(endpoint.host.find('.'), endpoint.host.size())));
  const std::string files = blobs.starts_with(".blob.") ? ".dfs" + blobs.substr(5) : blobs;
  std::string uri =
      fmt::format("abfs://{}@{}?blob_storage_authority={}&dfs_storage_authority={}&enable_tls={}", account.name,
                  container, PercentEncode(blobs), PercentEncode(files), endpoint.scheme != "http");
  if (IsSwitchedOn(settings, "adls.anon")) uri += "&credential_kind=anonymous";
  const auto store = OpenArrowFileSystem("azure", uri);
  // Arrow would report each file of a missing container as missing, so check the container first. An identity that
  // may use only one folder may not be allowed to make this check.
  if (const auto info = store->GetFileInfo(container); info.ok() && info->type() == arrow::fs::FileType::NotFound)
    throw ServiceError(
        fmt::format("In account '{}' there is no bucket '{}'. Check the container's name.", account.name, container));
  return std::make_shared<ArrowBucket>(store, container);
}

}  // namespace lakewake
