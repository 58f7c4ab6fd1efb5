#include "lakewake/sql/statements/writes/copy/file_listing.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <system_error>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

bool HasWildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

bool IsHiddenFile(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string_view::npos);
}

bool MatchesStep(const std::string& name, const std::string& step) {
  if (IsHiddenFile(name) && name[0] != step[0]) return false;
  return step == "*" || fnmatch(step.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

// `steps` are the parts of the pattern that are left, and do not end with `**`.
void AddMatches(Storage& storage, const std::string& folder, std::span<const std::string> steps, FileListing& listing) {
  const bool is_any_depth = steps[0] == "**";
  const std::span<const std::string> own = steps.subspan(is_any_depth ? 1 : 0);
  for (auto& [name, listed] : storage.List(folder)) {
    CheckInterrupt();
    const bool matches = MatchesStep(name, own[0]);
    const bool may_descend = is_any_depth && !IsHiddenFile(name);
    if (!matches && !may_descend) continue;
    std::string path = JoinPath(folder, name);
    const std::optional<FileInfo> info = listed ? listed : storage.Stat(path);
    if (!info) continue;
    if (!info->is_folder) {
      if (matches && own.size() == 1) listing.files.push_back({std::move(path), *info});
      continue;
    }
    if (matches && own.size() > 1) AddMatches(storage, path, own.subspan(1), listing);
    if (may_descend && info->is_link) listing.linked_folders.push_back(path);
    if (may_descend && !info->is_link) AddMatches(storage, path, steps, listing);
  }
}

}  // namespace

std::string OneSpellingOf(const std::string& path) {
  if (const UriParts uri = SplitUri(path); uri.scheme == "s3a" || uri.scheme == "s3n")
    return "s3" + path.substr(uri.scheme.size());
  if (IsRemote(path)) return path;
  std::error_code failure;
  const std::string resolved = std::filesystem::canonical(path, failure);
  return failure ? path : resolved;
}

std::string_view FileListing::Below(std::string_view path) const {
  return path.substr(folder.size() + (folder.ends_with('/') ? 0 : 1));
}

FileListing ListFiles(Storage& storage, const std::string& location) {
  FileListing listing;
  std::optional<FileInfo> named = storage.Stat(location);
  // In an object store, some tools mark a folder with nothing but an empty object of its name.
  if (named && !named->is_folder && named->size == 0 && IsRemote(location) && storage.Stat(location + '/'))
    named->is_folder = true;
  if (named && !named->is_folder) {
    if (std::error_code unknown; !IsRemote(location) && !std::filesystem::is_regular_file(location, unknown))
      throw UnsupportedError(fmt::format("'{}' is a pipe or a device. Save what it gives as a file.", location));
    listing.kind = FileListing::Kind::kFile;
    listing.folder = OneSpellingOf(std::string(ParentFolder(location)));
    listing.files = {
        {IsRemote(location) ? OneSpellingOf(location) : JoinPath(listing.folder, FileName(location)), *named}};
    return listing;
  }

  std::string folder = location;
  std::optional<FileInfo> info = named;
  std::vector<std::string> steps;
  while (!info && HasWildcard(folder)) {
    const std::string_view step = FileName(folder);
    if (step != "**" || steps.empty() || steps[0] != "**") steps.emplace(steps.begin(), step);
    folder = std::string(ParentFolder(folder));
    info = storage.Stat(folder);
  }
  if (steps.empty()) listing.kind = FileListing::Kind::kFolder;
  if (steps.empty()) steps.emplace_back("**");
  if (steps.back() == "**") steps.emplace_back("*");
  listing.folder = OneSpellingOf(folder);
  listing.folder_exists = info.has_value();
  if (info) AddMatches(storage, listing.folder, steps, listing);
  // Several `**` can reach a file in more than one way.
  if (std::ranges::count(steps, "**") > 1) {
    std::ranges::sort(listing.files, {}, &ListedFile::path);
    listing.files.erase(std::ranges::unique(listing.files, {}, &ListedFile::path).begin(), listing.files.end());
  }
  return listing;
}

}  // namespace lakewake::sql
