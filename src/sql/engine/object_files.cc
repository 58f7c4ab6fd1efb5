#include "lakewake/sql/engine/object_files.h"

#include <duckdb/common/file_system.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "lakewake/sql/statements/writes/copy/file_listing.h"
#include "lakewake/sql/statements/writes/copy/file_names.h"
#include "lakewake/storage/new_object.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

// An object that is being read, or one that is being written from its start to its end.
struct ObjectHandle : duckdb::FileHandle {
  using FileHandle::FileHandle;

  // An upload that is dropped without this never appears.
  void Close() override {
    if (const auto finished = std::move(upload)) finish(*finished);
  }

  FilePtr file;
  std::unique_ptr<FileWriter> upload;
  std::function<void(FileWriter&)> finish;
  int64_t position = 0;
};

class ObjectFileSystem : public duckdb::FileSystem {
 public:
  using Opener = duckdb::optional_ptr<duckdb::FileOpener>;

  explicit ObjectFileSystem(Engine& engine) : engine_(engine) {}

  std::string GetName() const override { return "lakewake"; }

  bool CanHandleFile(const std::string& path) override {
    constexpr auto kSchemes = std::to_array<std::string_view>({"s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss"});
    return std::ranges::count(kSchemes, SplitUri(path).scheme) > 0;
  }

  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                                  Opener /*opener*/) override {
    return Using([&](Storage& storage) -> duckdb::unique_ptr<duckdb::FileHandle> {
      if (flags.OpenForAppending() || (flags.OpenForWriting() && flags.OpenForReading()))
        throw UnsupportedError("An object can only be read, or written whole: " + path);
      if (flags.ReturnNullIfNotExists() && !storage.Stat(path)) return nullptr;
      auto handle = duckdb::make_uniq<ObjectHandle>(*this, path, flags);
      if (flags.OpenForWriting()) {
        handle->upload = storage.Create(path);
        handle->finish = [this, path](FileWriter& upload) { Finish(upload, path); };
      } else {
        handle->file = storage.Open(path);
      }
      return handle;
    });
  }

  void Read(duckdb::FileHandle& handle, void* buffer, int64_t count, duckdb::idx_t offset) override {
    Guarded([&] {
      Of(handle).file->ReadInto(static_cast<int64_t>(offset), {static_cast<char*>(buffer), static_cast<size_t>(count)});
    });
  }

  int64_t Read(duckdb::FileHandle& handle, void* buffer, int64_t count) override {
    int64_t& position = Of(handle).position;
    count = std::min(count, GetFileSize(handle) - position);
    if (count <= 0) return 0;
    Read(handle, buffer, count, position);
    position += count;
    return count;
  }

  int64_t Write(duckdb::FileHandle& handle, void* buffer, int64_t count) override {
    Guarded([&] { Of(handle).upload->Append({static_cast<const char*>(buffer), static_cast<size_t>(count)}); });
    Of(handle).position += count;
    return count;
  }

  void Write(duckdb::FileHandle& handle, void* buffer, int64_t count, duckdb::idx_t offset) override {
    if (std::cmp_not_equal(offset, Of(handle).position))
      throw duckdb::NotImplementedException("An object is written from its start to its end.");
    Write(handle, buffer, count);
  }

  void FileSync(duckdb::FileHandle& /*handle*/) override {}
  void AbortFileWrite(duckdb::FileHandle& handle) override { Of(handle).upload.reset(); }

  int64_t GetFileSize(duckdb::FileHandle& handle) override {
    return Of(handle).file ? Of(handle).file->size() : Of(handle).position;
  }
  // An object may have been replaced at any time, so DuckDB must keep none of it for a later query.
  duckdb::timestamp_t GetLastModifiedTime(duckdb::FileHandle& /*handle*/) override {
    return duckdb::timestamp_t(Now().time_since_epoch().count());
  }
  duckdb::FileType GetFileType(duckdb::FileHandle& /*handle*/) override { return duckdb::FileType::FILE_TYPE_REGULAR; }
  bool OnDiskFile(duckdb::FileHandle& /*handle*/) override { return false; }
  bool CanSeek() override { return true; }
  void Seek(duckdb::FileHandle& handle, duckdb::idx_t offset) override {
    Of(handle).position = static_cast<int64_t>(offset);
  }
  duckdb::idx_t SeekPosition(duckdb::FileHandle& handle) override { return Of(handle).position; }

  bool FileExists(const std::string& path, Opener /*opener*/) override {
    const auto info = Using([&](Storage& storage) { return storage.Stat(path); });
    return info && !info->is_folder;
  }
  bool DirectoryExists(const std::string& path, Opener /*opener*/) override {
    const auto info = Using([&](Storage& storage) { return storage.Stat(NormalizeLocation(path)); });
    return info && info->is_folder;
  }
  // A folder is there as long as it holds a file.
  void CreateDirectory(const std::string& /*path*/, Opener /*opener*/) override {}
  void RemoveFile(const std::string& path, Opener /*opener*/) override {
    Using([&](Storage& storage) { storage.Remove(path); });
  }

  bool ListFiles(const std::string& folder, const std::function<void(const std::string&, bool)>& visit,
                 duckdb::FileOpener* /*opener*/) override {
    for (const auto& [name, info] : Using([&](Storage& storage) { return storage.List(NormalizeLocation(folder)); }))
      visit(name, info && info->is_folder);
    return true;
  }

  duckdb::vector<duckdb::OpenFileInfo> Glob(const std::string& pattern, duckdb::FileOpener* /*opener*/) override {
    if (!HasGlob(pattern)) return {duckdb::OpenFileInfo(pattern)};
    duckdb::vector<duckdb::OpenFileInfo> paths;
    const FileListing listing = Using([&](Storage& storage) { return sql::ListFiles(storage, pattern); });
    for (const ListedFile& file : listing.files) paths.emplace_back(file.path);
    return paths;
  }

 private:
  static ObjectHandle& Of(duckdb::FileHandle& handle) { return handle.Cast<ObjectHandle>(); }

  template <typename Call>
  std::invoke_result_t<Call> Guarded(Call call) {
    return engine_.statement()->Guard(call);
  }

  template <typename Call>
  std::invoke_result_t<Call, Storage&> Using(Call call) {
    return Guarded([&] { return call(*storage_); });
  }

  // A stream's records cannot be had again, so their export never replaces a rival's.
  void Finish(FileWriter& upload, const std::string& path) {
    Using([&](Storage& storage) {
      const bool needs_claim = !engine_.statement()->streams().empty() && !IsExportName(path);
      needs_claim ? CloseAsNewObject(storage, upload, path) : upload.Close();
    });
  }

  Engine& engine_;
  StoragePtr storage_ = AnyStorage();
};

}  // namespace

void RegisterObjectFiles(Engine& engine) {
  duckdb::FileSystem::GetFileSystem(*engine.client().db).RegisterSubSystem(duckdb::make_uniq<ObjectFileSystem>(engine));
}

}  // namespace lakewake::sql
