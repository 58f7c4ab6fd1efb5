#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/time.h"

namespace lakewake {

class MemoryMeter;

struct ByteRange {
  int64_t offset = 0;
  int64_t length = 0;
};

// Keeps bytes that were fetched ahead of their reader. Dropping it frees them, and calls off the rest.
using Prefetched = std::shared_ptr<const void>;

// A file that does not change while it is read. Safe to read from many threads.
class File {
 public:
  File(std::string path, int64_t size) : path_(std::move(path)), size_(size) {}
  virtual ~File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  // Throws MalformedData unless the range lies inside the file. Call it before allocating for a declared size.
  void CheckRange(int64_t offset, int64_t length) const;

  // Fills `into`. Throws MalformedData if the range is outside the file, and FileError if the read fails.
  void ReadInto(int64_t offset, std::span<char> into) const;
  std::string Read(int64_t offset, int64_t length) const;
  // Stops at the end of the file.
  std::string ReadAtMost(int64_t offset, int64_t length) const;
  std::string ReadAll() const { return Read(0, size_); }

  // Starts to fetch ranges that will soon be read, if the file is remote and `meter`, which must outlive the result,
  // has room. It changes only how long reads take.
  virtual Prefetched Prefetch(std::span<const ByteRange> /*ranges*/, MemoryMeter& /*meter*/) const { return nullptr; }

 private:
  virtual void Fetch(int64_t offset, std::span<char> into) const = 0;

  std::string path_;
  int64_t size_;
};

using FilePtr = std::shared_ptr<const File>;

struct FileInfo {
  int64_t size = 0;
  Timestamp modified;
  bool is_folder = false;
  bool is_link = false;
};

// What a listing calls the folder between two slashes that follow each other, which only an object store can have.
inline constexpr std::string_view kNamelessFolder = "/";

struct FolderEntry {
  std::string name;
  std::optional<FileInfo> info;  // If it came with the listing.
};

// A new file on its way to storage. Failures are FileErrors.
class FileWriter {
 public:
  FileWriter() = default;
  virtual ~FileWriter() = default;
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  virtual void Append(std::string_view bytes) = 0;
  // When it returns, the file would survive a loss of power.
  virtual void Close() = 0;
};

// A file system or object store that holds tables. Safe to call from many threads. Failures are FileErrors, or
// ServiceErrors from an object store.
class Storage {
 public:
  Storage() = default;
  virtual ~Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  // Throws MissingFileError.
  virtual FilePtr Open(const std::string& path) = 0;
  virtual std::optional<FileInfo> Stat(const std::string& path) = 0;
  // What is directly inside `folder`, sorted by name. Empty if there is no such folder.
  virtual std::vector<FolderEntry> List(const std::string& folder) = 0;
  // False only if no path starts with `prefix`. A store that could tell only by listing the folder says true.
  virtual bool MayHavePrefix(const std::string& /*prefix*/) { return true; }

  // Creates a file at a path that must be new. This and the writing methods below create missing folders.
  virtual std::unique_ptr<FileWriter> Create(const std::string& path) = 0;
  // The file appears whole or not at all. False if it exists. After a FileError it may or may not have appeared.
  // After an UnknownOutcomeError or Interrupted it may even appear later.
  virtual bool PutIfAbsent(const std::string& path, std::string_view bytes) = 0;

  // Throws UnsupportedError unless PutIfAbsent can keep its promise in `folder`.
  virtual void RequirePutIfAbsent(const std::string& /*folder*/) {}
  // Readers see the old file or the new one.
  virtual void Replace(const std::string& path, std::string_view bytes) = 0;
  // Removes a file or an empty folder, if it is there.
  virtual void Remove(const std::string& path) = 0;
};

using StoragePtr = std::shared_ptr<Storage>;

// The machine's own file system. It refuses a URI with UnsupportedError.
StoragePtr LocalStorage();

// The machine's own files, and object storage under the environment's credentials. See also object_storage.h.
StoragePtr AnyStorage();

// Calls `visit` with everything beneath `folder`, and with each subfolder after its contents.
void Walk(Storage& storage, const std::string& folder,
          const std::function<void(const std::string& path, const FileInfo&)>& visit);

}  // namespace lakewake
