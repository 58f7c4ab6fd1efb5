#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/lazy.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/flat_bucket.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/cloud/s3_client.h"
#include "lakewake/storage/cloud/s3_protection.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

// A bucket with Object Lock takes no put without a checksum. The variable is the AWS SDKs', for stores that take none.
bool SendsS3Checksums() {
  return !EqualsIgnoringCase(Environment({"AWS_REQUEST_CHECKSUM_CALCULATION"}), "when_required");
}

HttpRequest S3PutOf(std::string_view bytes, Settings headers) {
  const std::string digest = Sha256OfBody(bytes);
  headers["content-type"] = "application/octet-stream";
  headers["x-amz-content-sha256"] = ToHex(digest);
  if (SendsS3Checksums()) {
    headers["x-amz-sdk-checksum-algorithm"] = "SHA256";
    headers["x-amz-checksum-sha256"] = ToBase64(digest);
  }
  return {.method = "PUT", .headers = std::move(headers), .borrowed_body = bytes};
}

// A header has whole seconds, so a listing's time is cut to match.
Timestamp S3TimeOf(std::optional<int64_t> seconds) { return Timestamp(std::chrono::seconds(seconds.value_or(0))); }

class S3Bucket : public FlatBucket {
 public:
  S3Bucket(const std::string& name, const Settings& settings, const RemoteSigner& signer)
      : client_(name, settings, signer), protection_(S3Protection::AskedBy(settings)) {}

  Tail ReadTail(const std::string& path, int64_t length) const override { return GetTail(path, length, Getter(path)); }

  void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
            std::span<char> into) const override {
    GetRange(path, file_size, version, offset, into, Getter(path));
  }

  void Remove(const std::string& path) const override {
    if (KeyOf(path).empty()) return;  // The request would remove the bucket.
    RequireRemoved(path, client_.Request(KeyOf(path), "", {.method = "DELETE"}));
  }

  void Put(const std::string& path, std::string_view bytes) const override {
    RequireSuccess(path, client_.Request(FileKeyOf(path), "", S3PutOf(bytes, protection_.on_creation)));
  }

  std::string BeginUpload(const std::string& path) const override {
    HttpRequest request{.method = "POST", .headers = protection_.on_creation};
    request.headers["content-type"] = "application/octet-stream";
    if (SendsS3Checksums()) request.headers["x-amz-checksum-algorithm"] = "SHA256";
    pugi::xml_document document;
    const HttpResponse response = client_.Request(FileKeyOf(path), "uploads=", request);
    const std::string upload =
        XmlResultIn(path, response, "InitiateMultipartUploadResult", document).child_value("UploadId");
    if (upload.empty()) ThrowStrangeReply(path, "the id of an upload");
    return "uploadId=" + PercentEncode(upload);
  }

  // The receipt is the part's element in the request that finishes the upload.
  std::string PutPart(const std::string& path, const std::string& upload, const Part& part) const override {
    const HttpRequest request = S3PutOf(part.bytes, protection_.on_access);
    HttpResponse response = client_.Request(KeyOf(path), fmt::format("partNumber={}&{}", part.number, upload), request);
    RequireSuccess(path, response);
    pugi::xml_document document;
    pugi::xml_node receipt = document.append_child("Part");
    receipt.append_child("PartNumber").text().set(part.number);
    receipt.append_child("ETag").text().set(response.headers["etag"].c_str());
    if (const std::string checksum = Setting(request.headers, {"x-amz-checksum-sha256"}); !checksum.empty())
      receipt.append_child("ChecksumSHA256").text().set(checksum.c_str());
    std::ostringstream text;
    receipt.print(text, "", pugi::format_raw);
    return text.str();
  }

  void FinishUpload(const std::string& path, const std::string& upload, const std::vector<std::string>& receipts,
                    int64_t file_size) const override {
    HttpRequest request{.method = "POST", .headers = protection_.on_access};
    request.headers["content-type"] = "application/xml";
    request.body = fmt::format(
        R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{}</CompleteMultipartUpload>)",
        Join(receipts, ""));
    HttpResponse response;
    for (Retries retries;;) {
      response = SendAgain(response, [&] { return client_.Request(KeyOf(path), upload, request); });
      // S3 sends its status before it joins the parts, so a failure may come under the status 200.
      if (!response.succeeded() || ErrorCodeOf(response).empty()) break;
      if (!retries.Wait()) ThrowStoreFailure(path, SummaryOfReply(response), false);
    }
    // An attempt whose reply was lost has used the upload up.
    if (response.status == 404 && response.may_have_acted && Stat(path).value_or(FileInfo()).size == file_size) return;
    pugi::xml_document document;
    XmlResultIn(path, response, "CompleteMultipartUploadResult", document);
  }

  void AbortUpload(const std::string& path, const std::string& upload) const override {
    const HttpResponse response = client_.Request(KeyOf(path), upload, {.method = "DELETE"});
    if (response.status != 404) RequireSuccess(path, response);
  }

  // Some S3-compatible stores accept the condition of a conditional put, and then ignore it.
  void RequirePutIfAbsent(const std::string& folder) const override {
    const auto probe = [&] {
      const std::string path = JoinPath(folder, fmt::format(".{}.tmp", RandomUuid()));
      const HttpResponse first = SendIfAbsent(path, "1");
      if (first.status == 501) return false;
      if (first.status != 412) RequireSuccess(path, first);
      const HttpResponse second = SendIfAbsent(path, "2");
      BestEffort(fmt::format("removing the test file '{}'", path), [&] { Remove(path); });
      if (second.status != 412) RequireSuccess(path, second);
      return second.status == 412;
    };
    if (client_.is_amazon() || honours_conditions_.Get(probe)) return;
    throw UnsupportedError(
        fmt::format("Cannot commit in '{}': its store ignores conditional puts (If-None-Match), so two writers could "
                    "overwrite each other. Use an Iceberg table in a catalog, or a store that has them.",
                    folder));
  }

 protected:
  HttpResponse SendIfAbsent(const std::string& path, std::string_view bytes) const override {
    HttpRequest put = S3PutOf(bytes, protection_.on_creation);
    put.headers["if-none-match"] = "*";
    HttpResponse response;
    for (Retries retries;;) {
      response = SendAgain(response, [&] { return client_.Request(FileKeyOf(path), "", put); });
      // S3 answers 409 while a rival's put is under way.
      if (response.status != 409 || !retries.WaitAfter(response)) return response;
    }
  }

 private:
  // Without a key, a request would act on the bucket itself.
  static std::string FileKeyOf(const std::string& path) {
    std::string key = KeyOf(path);
    if (key.empty()) throw UsageError(fmt::format("'{}' is a bucket, and not a file. Add the file's name.", path));
    return key;
  }

  ObjectGetter Getter(const std::string& path) const {
    return [this, key = FileKeyOf(path)](HttpRequest request) {
      request.headers.insert(protection_.on_access.begin(), protection_.on_access.end());
      return client_.Request(key, "", request);
    };
  }

  std::optional<FileInfo> StatObject(const std::string& path) const override {
    HttpResponse response = Getter(path)({.method = "HEAD"});
    if (response.status == 404) return std::nullopt;
    RequireSuccess(path, response);
    const int64_t size = ParseInteger(response.headers["content-length"]).value_or(-1);
    if (size < 0) ThrowStrangeReply(path, "a file's size");
    // Some tools mark a folder with an empty object of its own name.
    const bool is_folder = size == 0 && response.headers["content-type"].starts_with("application/x-directory");
    return FileInfo{size, S3TimeOf(ParseHttpDate(response.headers["last-modified"])), is_folder};
  }

  std::optional<std::string> AddPage(const std::string& folder, const std::string& token,
                                     std::vector<FolderEntry>& entries) const override {
    const std::string prefix = KeyPrefixOf(folder);
    std::string query = "list-type=2&delimiter=%2F&encoding-type=url&prefix=" + PercentEncode(prefix);
    if (!token.empty()) query += "&continuation-token=" + PercentEncode(token);
    const HttpResponse response = client_.Request("", query, {});
    if (response.status == 404) ThrowNoBucket(folder);
    pugi::xml_document document;
    const pugi::xml_node page = XmlResultIn(folder, response, "ListBucketResult", document);
    AddEntries(prefix, page, entries);
    const std::string next = page.child_value("NextContinuationToken");
    return page.child("IsTruncated").text().as_bool(!next.empty()) ? std::optional(next) : std::nullopt;
  }

  HttpResponse ListFirst(const std::string& key_prefix) const override {
    return client_.Request("", "list-type=2&max-keys=1&encoding-type=url&prefix=" + PercentEncode(key_prefix), {});
  }

  bool ListsAny(const std::string& path, const HttpResponse& response) const override {
    pugi::xml_document document;
    const pugi::xml_node page = XmlResultIn(path, response, "ListBucketResult", document);
    return !page.child("Contents").empty() || page.child("IsTruncated").text().as_bool();
  }

  // Keys are asked for in URL encoding, because XML cannot hold every character. Not every store obliges.
  static void AddEntries(const std::string& prefix, pugi::xml_node page, std::vector<FolderEntry>& entries) {
    const bool is_encoded = std::string_view(page.child_value("EncodingType")) == "url";
    const auto decoded = [is_encoded](std::string key) {
      if (!is_encoded) return key;
      std::ranges::replace(key, '+', ' ');
      return PercentDecode(key);
    };
    for (const pugi::xml_node object : page.children("Contents")) {
      const FileInfo info{object.child("Size").text().as_llong(),
                          S3TimeOf(ParseDateTime(object.child_value("LastModified"), 1))};
      AddListed(prefix, decoded(object.child_value("Key")), info, entries);
    }
    for (const pugi::xml_node folder : page.children("CommonPrefixes"))
      AddListed(prefix, decoded(folder.child_value("Prefix")), {}, entries);
  }

  S3Client client_;
  S3Protection protection_;
  Lazy<bool> honours_conditions_;
};

}  // namespace

BucketPtr OpenS3(const std::string& name, const Settings& settings, const RemoteSigner& signer) {
  return std::make_shared<S3Bucket>(name, settings, signer);
}

}  // namespace lakewake
