// What the stores' replies have in common.
#pragma once

#include <pugixml.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/storage/cloud/bucket.h"
#include "lakewake/storage/net/http.h"

namespace lakewake {

// An object's name inside its bucket, and the start of the names of the objects inside a folder.
std::string KeyOf(const std::string& path);
std::string KeyPrefixOf(const std::string& folder);

// The code of an error, such as "NoSuchKey".
std::string ErrorCodeOf(const HttpResponse& response);
// Quotes only that code, because the rest of an error may repeat the request with its token.
std::string SummaryOfReply(const HttpResponse& response);

// Throws MissingFileError or ServiceError for a failure.
void RequireSuccess(const std::string& path, const HttpResponse& response);

// The root of a successful reply, which must have that `name`. It lives in `document`.
pugi::xml_node XmlResultIn(const std::string& path, const HttpResponse& response, const char* name,
                           pugi::xml_document& document);

// These throw ServiceError.
[[noreturn]] void ThrowReplaced(const std::string& path);
[[noreturn]] void ThrowNoBucket(const std::string& path);
[[noreturn]] void ThrowStoreFailure(const std::string& path, std::string_view cause, bool is_refusal);
[[noreturn]] void ThrowStrangeReply(const std::string& path, std::string_view expected);

// Bucket's two reads, as range requests. `get` addresses a request to the object, and sends it.
using ObjectGetter = std::function<HttpResponse(HttpRequest)>;
Bucket::Tail GetTail(const std::string& path, int64_t length, const ObjectGetter& get);
void GetRange(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
              std::span<char> into, const ObjectGetter& get);

// Adds an object or a common prefix from a listing of `prefix`, unless it is only the marker of that folder.
void AddListed(std::string_view prefix, std::string_view key, FileInfo info, std::vector<FolderEntry>& entries);

}  // namespace lakewake
