#include "lakewake/storage/cloud/replies.h"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/settings.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

std::string ContentRangeFor(int64_t offset, int64_t length, int64_t file_size) {
  return fmt::format("bytes {}-{}/{}", offset, offset + length - 1, file_size);
}

// Google's ETag also changes with an object's labels, and its generation only with the content.
std::string ObjectVersionIn(const HttpResponse& response) {
  return Setting(response.headers, {"x-goog-generation", "etag"});
}

}  // namespace

std::string KeyOf(const std::string& path) {
  const std::string_view inside = SplitUri(path).path;
  return std::string(inside.substr(inside.empty() ? 0 : 1));
}

std::string KeyPrefixOf(const std::string& folder) {
  const std::string key = KeyOf(folder);
  return key.empty() || key.ends_with('/') ? key : key + '/';
}

std::string ErrorCodeOf(const HttpResponse& response) {
  pugi::xml_document reply;
  reply.load_buffer(response.body.data(), response.body.size());
  const std::string code = reply.child("Error").child_value("Code");
  // The reply to a HEAD has no body, so Azure gives the code in a header too.
  return std::string(FirstCharacters(code.empty() ? Setting(response.headers, {"x-ms-error-code"}) : code, 80));
}

std::string SummaryOfReply(const HttpResponse& response) {
  if (response.status == 0) return "no reply: " + response.failure;
  return std::string(Trim(fmt::format("HTTP status {} {}", response.status, ErrorCodeOf(response))));
}

void RequireSuccess(const std::string& path, const HttpResponse& response) {
  if (response.succeeded()) return;
  const std::string code = ErrorCodeOf(response);
  if (code == "NoSuchBucket" || code == "ContainerNotFound") ThrowNoBucket(path);
  if (response.status == 404 && code != "NoSuchUpload") throw MissingFileError(path);
  const bool is_refusal = response.status == 401 || response.status == 403 || code == "ExpiredToken" ||
                          code == "InvalidToken" || code == "AccessDenied" || code.starts_with("Authorization");
  ThrowStoreFailure(path, SummaryOfReply(response), is_refusal);
}

pugi::xml_node XmlResultIn(const std::string& path, const HttpResponse& response, const char* name,
                           pugi::xml_document& document) {
  RequireSuccess(path, response);
  if (!document.load_buffer(response.body.data(), response.body.size()) || document.child(name).empty())
    ThrowStrangeReply(path, fmt::format("the expected {}", name));
  return document.child(name);
}

void ThrowReplaced(const std::string& path) {
  throw ServiceError(fmt::format("'{}' was replaced while it was being read. Try again.", path));
}

void ThrowNoBucket(const std::string& path) {
  const std::string_view host = SplitUri(path).host;
  throw ServiceError(fmt::format("Cannot use '{}': there is no bucket '{}'. Check its name, and the endpoint.", path,
                                 host.substr(0, host.find('@'))));
}

void ThrowStoreFailure(const std::string& path, std::string_view cause, bool is_refusal) {
  if (is_refusal)
    throw ServiceError(fmt::format(
        "The store refused access to '{}' ({}). Check the credentials, and what they permit.", path, cause));
  throw ServiceError(
      fmt::format("Cannot reach '{}' ({}). Check the endpoint and the network, and try again.", path, cause));
}

void ThrowStrangeReply(const std::string& path, std::string_view expected) {
  throw ServiceError(fmt::format("The store's reply about '{}' is not {}. Check the endpoint.", path, expected));
}

Bucket::Tail GetTail(const std::string& path, int64_t length, const ObjectGetter& get) {
  HttpResponse response = get({.headers = {{"range", fmt::format("bytes=-{}", std::max<int64_t>(length, 1))}}});
  // This mostly means an empty object, but some servers refuse any tail that is longer than the object.
  if (response.status == 416) response = get({});
  RequireSuccess(path, response);
  const int64_t received = std::ssize(response.body);
  if (response.status != 206) return {received, std::move(response.body)};
  const std::string& range = response.headers["content-range"];
  const int64_t size = ParseInteger(range.substr(range.rfind('/') + 1)).value_or(-1);
  if (size < received || received < std::min(size, length) ||
      (size > 0 && range != ContentRangeFor(size - received, received, size)))
    ThrowStrangeReply(path, "the end of the file");
  std::string version = ObjectVersionIn(response);
  return {size, std::move(response.body), std::move(version)};
}

void GetRange(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
              std::span<char> into, const ObjectGetter& get) {
  if (into.empty()) return;
  const HttpResponse response =
      get({.headers = {{"range", fmt::format("bytes={}-{}", offset, offset + std::ssize(into) - 1)}},
           .partial_reply = into});
  if (response.status != 416) RequireSuccess(path, response);
  if (const std::string now = ObjectVersionIn(response); !version.empty() && !now.empty() && now != version)
    ThrowReplaced(path);
  if (response.status == 200 && std::ssize(response.body) == file_size) {
    response.body.copy(into.data(), into.size(), offset);  // A server may ignore the range.
  } else if (response.partial_bytes != std::ssize(into) ||
             Setting(response.headers, {"content-range"}) != ContentRangeFor(offset, std::ssize(into), file_size)) {
    throw ServiceError(fmt::format(
        "The store did not send the bytes of '{}' that were asked for. If the file was being replaced, try again.",
        path));
  }
}

void AddListed(std::string_view prefix, std::string_view key, FileInfo info, std::vector<FolderEntry>& entries) {
  if (!key.starts_with(prefix)) ThrowStrangeReply(std::string(prefix), "a listing of that folder");
  key.remove_prefix(prefix.size());
  if (key.ends_with('/')) {
    if (key != kNamelessFolder) key.remove_suffix(1);
    info = {.is_folder = true};
  }
  if (!key.empty()) entries.push_back({std::string(key), info});
}

}  // namespace lakewake
