// Google Cloud Storage, through its JSON API.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/arrow_bucket.h"
#include "lakewake/storage/cloud/flat_bucket.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/net/google.h"
#include "lakewake/storage/net/json_reply.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

// How Google says that it has a part, and waits for the rest of the file.
constexpr int kResumeIncomplete = 308;

FileInfo InfoOfGcsObject(const std::string& path, const nlohmann::json& object) {
  const int64_t size = ParseInteger(ReplyText(object, "size")).value_or(-1);
  if (size < 0) ThrowStrangeReply(path, "a file's size");
  const int64_t micros = ParseDateTime(ReplyText(object, "updated"), kMicrosPerSecond).value_or(0);
  return {size, Timestamp(std::chrono::microseconds(micros))};
}

class GcsBucket : public FlatBucket {
 public:
  GcsBucket(const std::string& endpoint, const std::string& name, GoogleAuthorizer authorize)
      : objects_(fmt::format("{}/storage/v1/b/{}/o", endpoint, name)),
        uploads_(fmt::format("{}/upload/storage/v1/b/{}/o", endpoint, name)),
        authorize_(std::move(authorize)) {}

  Tail ReadTail(const std::string& path, int64_t length) const override { return GetTail(path, length, Getter(path)); }

  void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
            std::span<char> into) const override {
    GetRange(path, file_size, version, offset, into, Getter(path));
  }

  void Remove(const std::string& path) const override {
    if (!KeyOf(path).empty()) RequireRemoved(path, Request(UrlOf(path), {.method = "DELETE"}));
  }

  void Put(const std::string& path, std::string_view bytes) const override {
    RequireWritten(path, Request(UploadUrlOf(path, "media"), WithBytes("POST", bytes)));
  }

  // The upload is known by the query of its session's URL. The host is not taken over, since the token goes there.
  std::string BeginUpload(const std::string& path) const override {
    HttpResponse response =
        Request(UploadUrlOf(path, "resumable"),
                {.method = "POST", .headers = {{"content-type", "application/json"}}, .body = "{}"});
    RequireWritten(path, response);
    const std::string& session = response.headers["location"];
    if (session.find("upload_id=") == std::string::npos) ThrowStrangeReply(path, "the id of an upload");
    return session.substr(session.find('?') + 1);
  }

  // Google may keep only the start of a part, and skips bytes that it has already. The last part finishes the file.
  std::string PutPart(const std::string& path, const std::string& upload, const Part& part) const override {
    const int64_t end = part.offset + std::ssize(part.bytes);
    for (int64_t kept = part.offset; kept < end;) {
      HttpRequest request = WithBytes("PUT", part.bytes.substr(kept - part.offset));
      request.headers["content-range"] =
          fmt::format("bytes {}-{}/{}", kept, end - 1, part.is_last ? std::to_string(end) : "*");
      HttpResponse response = Request(uploads_ + '?' + upload, request);
      if (response.succeeded() && part.is_last && InfoOfGcsObject(path, ParseReply(response.body)).size == end) break;
      if (response.status != kResumeIncomplete) {
        ThrowStoreFailure(path, SummaryOfReply(response), response.status == 401 || response.status == 403);
      }
      const std::string& range = response.headers["range"];
      const int64_t now_kept = ParseInteger(range.substr(range.find('-') + 1)).value_or(-1) + 1;
      if (now_kept <= kept || (part.is_last && now_kept >= end)) ThrowStrangeReply(path, "the progress of an upload");
      kept = now_kept;
    }
    return "";
  }

  // Google answers 499, and drops an upload by itself after a week.
  void AbortUpload(const std::string& /*path*/, const std::string& upload) const override {
    Request(uploads_ + '?' + upload, {.method = "DELETE", .headers = {{"content-length", "0"}}});
  }

  size_t parts_at_once() const override { return 1; }

 protected:
  HttpResponse SendIfAbsent(const std::string& path, std::string_view bytes) const override {
    return Request(UploadUrlOf(path, "media") + "&ifGenerationMatch=0", WithBytes("POST", bytes));
  }

 private:
  static HttpRequest WithBytes(const char* method, std::string_view bytes) {
    return {.method = method, .headers = {{"content-type", "application/octet-stream"}}, .borrowed_body = bytes};
  }

  static void RequireWritten(const std::string& path, const HttpResponse& response) {
    if (response.status == 404) ThrowNoBucket(path);
    RequireSuccess(path, response);
  }

  static nlohmann::json PageIn(const std::string& folder, const HttpResponse& response) {
    if (response.status == 404) ThrowNoBucket(folder);
    RequireSuccess(folder, response);
    nlohmann::json page = ParseReply(response.body);
    if (ReplyText(page, "kind") != "storage#objects") ThrowStrangeReply(folder, "a listing of objects");
    return page;
  }

  std::optional<FileInfo> StatObject(const std::string& path) const override {
    const HttpResponse response = Request(UrlOf(path), {});
    if (response.status == 404) return std::nullopt;
    RequireSuccess(path, response);
    return InfoOfGcsObject(path, ParseReply(response.body));
  }

  std::optional<std::string> AddPage(const std::string& folder, const std::string& token,
                                     std::vector<FolderEntry>& entries) const override {
    const std::string prefix = KeyPrefixOf(folder);
    std::string url =
        fmt::format("{}?delimiter=%2F&fields={}&prefix={}", objects_,
                    PercentEncode("kind,nextPageToken,prefixes,items(name,size,updated)"), PercentEncode(prefix));
    if (!token.empty()) url += "&pageToken=" + PercentEncode(token);
    const nlohmann::json page = PageIn(folder, Request(url, {}));
    for (const nlohmann::json& object : ReplyMember(page, "items"))
      AddListed(prefix, ReplyText(object, "name"), InfoOfGcsObject(folder, object), entries);
    for (const nlohmann::json& inner : ReplyMember(page, "prefixes"))
      AddListed(prefix, inner.is_string() ? inner.get<std::string>() : "", {}, entries);
    const std::string next = ReplyText(page, "nextPageToken");
    return next.empty() ? std::nullopt : std::optional(next);
  }

  HttpResponse ListFirst(const std::string& key_prefix) const override {
    return Request(objects_ + "?maxResults=1&prefix=" + PercentEncode(key_prefix), {});
  }

  bool ListsAny(const std::string& path, const HttpResponse& response) const override {
    const nlohmann::json page = PageIn(path, response);
    return !ReplyMember(page, "items").empty() || !ReplyText(page, "nextPageToken").empty();
  }

  std::string UrlOf(const std::string& path) const {
    if (KeyOf(path).empty()) throw MissingFileError(path);
    return objects_ + '/' + PercentEncode(KeyOf(path));
  }

  std::string UploadUrlOf(const std::string& path, std::string_view type) const {
    return fmt::format("{}?uploadType={}&name={}", uploads_, type, PercentEncode(KeyOf(path)));
  }

  ObjectGetter Getter(const std::string& path) const {
    return [this, url = UrlOf(path) + "?alt=media"](const HttpRequest& request) { return Request(url, request); };
  }

  HttpResponse Request(const std::string& url, const HttpRequest& request) const {
    return Send([&] {
      HttpRequest attempt = request;
      attempt.url = url;
      if (authorize_) authorize_(attempt);
      return attempt;
    });
  }

  std::string objects_;
  std::string uploads_;
  GoogleAuthorizer authorize_;  // Empty for a caller without credentials.
};

std::string GcsEndpointIn(const Settings& settings) {
  std::string endpoint = Setting(settings, {"gcs.service.host"});
  if (endpoint.empty()) return "https://storage.googleapis.com";
  // Emulators are often named by a host and a port alone. Any other host must not get a token unencrypted.
  if (endpoint.find("://") == std::string::npos)
    endpoint.insert(0, endpoint.find(':') == std::string::npos || endpoint.ends_with(":443") ? "https://" : "http://");
  const UriParts parts = SplitUri(endpoint);
  return fmt::format("{}://{}", parts.scheme, parts.host);
}

}  // namespace

BucketPtr OpenGcs(const std::string& name, const Settings& settings) {
  const std::string endpoint = GcsEndpointIn(settings);
  if (const std::string token = Setting(settings, {"gcs.oauth2.token"}); !token.empty()) {
    return std::make_shared<GcsBucket>(
        endpoint, name, [token](HttpRequest& request) { request.headers["authorization"] = "Bearer " + token; });
  }
  // An emulator needs no credentials, and the machine's must not travel unencrypted.
  if (endpoint.starts_with("http:") || IsSwitchedOn(settings, "gcs.no-auth"))
    return std::make_shared<GcsBucket>(endpoint, name, nullptr);
  if (GoogleAuthorizer authorize = GoogleDefaultCredentials())
    return std::make_shared<GcsBucket>(endpoint, name, std::move(authorize));
  // Google's library, inside Arrow, knows the rarer kinds of credentials.
  const std::string uri = fmt::format("gs://{}?retry_limit_seconds={}&endpoint_override={}", name, Retries::Most() + 1,
                                      PercentEncode(SplitUri(endpoint).host));
  return std::make_shared<ArrowBucket>(OpenArrowFileSystem("gcs", uri), name);
}

}  // namespace lakewake
