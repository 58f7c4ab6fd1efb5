#include "lakewake/storage/cloud/flat_bucket.h"

#include <algorithm>

#include "lakewake/storage/cloud/replies.h"

namespace lakewake {

std::optional<FileInfo> FlatBucket::Stat(const std::string& path) const {
  const std::string prefix = KeyPrefixOf(path);
  const bool may_be_object = prefix != KeyOf(path);
  if (const auto info = may_be_object ? StatObject(path) : std::nullopt) return info;
  const HttpResponse first = ListFirst(prefix);
  // Credentials for one folder may not be allowed to list what lies beside it.
  if (first.status == 403 && may_be_object) return std::nullopt;
  return ListsAny(path, first) || prefix.empty() ? std::optional(FileInfo{.is_folder = true}) : std::nullopt;
}

std::vector<FolderEntry> FlatBucket::List(const std::string& folder) const {
  std::vector<FolderEntry> entries;
  std::string token;
  while (const std::optional<std::string> next = AddPage(folder, token, entries)) {
    if (next->empty() || *next == token) ThrowStrangeReply(folder, "a listing that can be continued");
    token = *next;
  }
  std::ranges::stable_sort(entries, {}, &FolderEntry::name);
  return entries;
}

// A reader that may not list has nothing but the files that it can name.
bool FlatBucket::MayHavePrefix(const std::string& prefix) const {
  const HttpResponse response = ListFirst(KeyOf(prefix));
  return response.status != 403 && (!response.succeeded() || ListsAny(prefix, response));
}

}  // namespace lakewake
