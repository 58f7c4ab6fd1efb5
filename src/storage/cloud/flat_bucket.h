#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakewake/storage/cloud/bucket.h"

namespace lakewake {

// A bucket that has only names. A folder is there as long as a name starts with its prefix.
class FlatBucket : public Bucket {
 public:
  std::optional<FileInfo> Stat(const std::string& path) const final;
  std::vector<FolderEntry> List(const std::string& folder) const final;
  bool MayHavePrefix(const std::string& prefix) const final;

 protected:
  // Nothing if no object has exactly this name.
  virtual std::optional<FileInfo> StatObject(const std::string& path) const = 0;
  // Adds the page of a folder's listing that `token` names, or else the first. Returns the token of any next page.
  virtual std::optional<std::string> AddPage(const std::string& folder, const std::string& token,
                                             std::vector<FolderEntry>& entries) const = 0;
  // Asks for one name that starts with `key_prefix`. ListsAny reads the reply, and throws for a failure.
  virtual HttpResponse ListFirst(const std::string& key_prefix) const = 0;
  virtual bool ListsAny(const std::string& path, const HttpResponse& response) const = 0;
};

}  // namespace lakewake
