#pragma once

#include <arrow/filesystem/type_fwd.h>
#include <arrow/status.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/storage/cloud/bucket.h"

namespace lakewake {

// A bucket that one of Arrow's file systems reaches. It cannot commit, because Arrow has no conditional put.
class ArrowBucket : public Bucket, public std::enable_shared_from_this<ArrowBucket> {
 public:
  // `root` is the bucket's path in `files`.
  ArrowBucket(std::shared_ptr<arrow::fs::FileSystem> files, std::string root)
      : files_(std::move(files)), root_(std::move(root)) {}

  Tail ReadTail(const std::string& path, int64_t length) const override;
  void Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
            std::span<char> into) const override;
  std::optional<FileInfo> Stat(const std::string& path) const override;
  std::vector<FolderEntry> List(const std::string& folder) const override;
  void Remove(const std::string& path) const override;
  std::unique_ptr<FileWriter> CreateThroughLibrary(const std::string& path) const override;
  void RequirePutIfAbsent(const std::string& folder) const override;

 private:
  class Upload;

  // The size and the version that the file has now.
  Tail EmptyTail(const std::string& path) const;
  std::string PathInside(const std::string& path) const;
  // Throws MissingFileError or ServiceError for a failure.
  void Require(const std::string& path, const arrow::Status& status) const;

  std::shared_ptr<arrow::fs::FileSystem> files_;
  std::string root_;
};

// Each of Arrow's cloud file systems is a large library beside libarrow, so none is linked: its first use loads it.
// `library` is "gcs" or "azure". Throws UnsupportedError if this pyarrow lacks it, or ServiceError, which never quotes
// `uri`.
std::shared_ptr<arrow::fs::FileSystem> OpenArrowFileSystem(const std::string& library, const std::string& uri);

}  // namespace lakewake
