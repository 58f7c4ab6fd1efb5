#include "lakewake/storage/cloud/arrow_bucket.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <arrow/util/config.h>
#include <arrow/util/key_value_metadata.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <mutex>
#include <set>

#include "lakewake/base/error.h"
#include "lakewake/base/fork.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

bool Mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [text](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

FileInfo InfoOf(const arrow::fs::FileInfo& info) {
  return {std::max<int64_t>(info.size(), 0), std::chrono::floor<std::chrono::microseconds>(info.mtime()),
          info.IsDirectory()};
}

// Shuts the cloud SDKs down at exit. Both the shutdown and the SDKs' own destructors may wait for the SDKs' threads,
// which a forked child lacks. So a child that inherited a running SDK ends before either can run.
int ShutDownSdksAtExit() {
  static const int started_at_depth = ForkDepth();
  const auto shut_down = [](int status, void* /*unused*/) {
    if (ForkDepth() != started_at_depth) {
      static_cast<void>(std::fflush(nullptr));
      std::_Exit(status);
    }
    arrow::fs::EnsureFinalized();
  };
  return on_exit(shut_down, nullptr);
}

void LoadArrowLibrary(const std::string& library) {
  // A forked child has its parent's libraries, but must not wait for its parent's lock.
  static std::set<std::string> loaded;
  static PerProcess<std::mutex> mutexes;
  const std::lock_guard lock(mutexes.Get());
  if (loaded.contains(library)) return;
  Dl_info arrow{};
  dladdr(reinterpret_cast<void*>(arrow::fs::LoadFileSystemFactories), &arrow);
  const std::string path =
      JoinPath(ParentFolder(arrow.dli_fname), fmt::format("libarrow_{}.so." ARROW_SO_VERSION, library));
  if (const arrow::Status status = arrow::fs::LoadFileSystemFactories(path.c_str()); !status.ok())
    throw UnsupportedError(fmt::format("This pyarrow cannot reach object storage: {}.", status.message()));
  loaded.insert(library);
}

}  // namespace

class ArrowBucket::Upload : public FileWriter {
 public:
  Upload(const ArrowBucket& bucket, const std::string& path) : bucket_(bucket.shared_from_this()), path_(path) {
    auto opened = bucket.files_->OpenOutputStream(bucket.PathInside(path));
    bucket.Require(path, opened.status());
    out_ = *std::move(opened);
  }

  // Arrow would complete an upload that was left unfinished.
  ~Upload() override {
    if (!out_->closed()) std::ignore = out_->Abort();
  }

  void Append(std::string_view bytes) override { bucket_->Require(path_, out_->Write(bytes)); }
  void Close() override { bucket_->Require(path_, out_->Close()); }

 private:
  std::shared_ptr<const ArrowBucket> bucket_;
  std::string path_;
  std::shared_ptr<arrow::io::OutputStream> out_;
};

Bucket::Tail ArrowBucket::EmptyTail(const std::string& path) const {
  const auto file = files_->OpenInputFile(PathInside(path));
  Require(path, file.status());
  const auto size = (*file)->GetSize();
  Require(path, size.status());
  const auto labels = (*file)->ReadMetadata();
  Require(path, labels.status());
  // Google's name comes first, and Azure's second.
  return {*size, "", *labels ? (*labels)->Get("generation").ValueOr((*labels)->Get("ETag").ValueOr("")) : ""};
}

Bucket::Tail ArrowBucket::ReadTail(const std::string& path, int64_t length) const {
  Tail tail = EmptyTail(path);
  tail.bytes.resize(std::min(length, tail.file_size));
  if (!tail.bytes.empty())
    Read(path, tail.file_size, tail.version, tail.file_size - std::ssize(tail.bytes), tail.bytes);
  return tail;
}

void ArrowBucket::Read(const std::string& path, int64_t file_size, std::string_view version, int64_t offset,
                       std::span<char> into) const {
  // With its size given, opening the file takes no request.
  arrow::fs::FileInfo known(PathInside(path), arrow::fs::FileType::File);
  known.set_size(file_size);
  const auto file = files_->OpenInputFile(known);
  Require(path, file.status());
  Require(path, (*file)->ReadAt(offset, std::ssize(into), /*allow_short_read=*/false, into.data()).status());
  // Arrow does not say which version it read, but an earlier version never comes back.
  if (EmptyTail(path).version != version) ThrowReplaced(path);
}

std::optional<FileInfo> ArrowBucket::Stat(const std::string& path) const {
  const auto info = files_->GetFileInfo(PathInside(path));
  Require(path, info.status());
  if (info->type() != arrow::fs::FileType::NotFound) return InfoOf(*info);
  // In Azure, Arrow overlooks the folder "a" if the folder "a-old" lies beside it.
  return List(path).empty() ? std::nullopt : std::optional(FileInfo{.is_folder = true});
}

std::vector<FolderEntry> ArrowBucket::List(const std::string& folder) const {
  arrow::fs::FileSelector selector;
  selector.base_dir = PathInside(folder);
  selector.allow_not_found = true;
  const auto infos = files_->GetFileInfo(selector);
  Require(folder, infos.status());
  std::vector<FolderEntry> entries;
  for (const arrow::fs::FileInfo& info : *infos) entries.push_back({info.base_name(), InfoOf(info)});
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::unique_ptr<FileWriter> ArrowBucket::CreateThroughLibrary(const std::string& path) const {
  return std::make_unique<Upload>(*this, path);
}

void ArrowBucket::RequirePutIfAbsent(const std::string& folder) const {
  throw UnsupportedError(fmt::format(
      "Cannot commit in '{}': with these credentials lakewake cannot make a conditional put, so two writers could "
      "overwrite each other. Use an Iceberg table in a catalog, or give {}.",
      folder, folder.starts_with("abfs") ? "an account key or a SAS token" : "a service account's key"));
}

void ArrowBucket::Remove(const std::string& path) const {
  if (const auto info = Stat(path); info && !info->is_folder) Require(path, files_->DeleteFile(PathInside(path)));
}

std::string ArrowBucket::PathInside(const std::string& path) const { return root_ + std::string(SplitUri(path).path); }

void ArrowBucket::Require(const std::string& path, const arrow::Status& status) const {
  if (status.ok()) return;
  CheckInterrupt();
  // The libraries tell failures apart only in their text, which also quotes the path.
  const std::string& cause = status.message();
  const std::string words = Scrubbed(cause, {std::string(SplitUri(path).path), root_});
  if (Mentions(words, {"ContainerNotFound", "bucket does not exist"})) ThrowNoBucket(path);
  if (Mentions(words, {"does not exist", "Status(NOT_FOUND", "BlobNotFound"})) throw MissingFileError(path);
  ThrowStoreFailure(
      path, Trim(cause.substr(0, cause.find('\n'))),
      Mentions(words, {"UNAUTHENTICATED", "PERMISSION_DENIED", "AuthenticationFail", "Authorization", "403 "}));
}

std::shared_ptr<arrow::fs::FileSystem> OpenArrowFileSystem(const std::string& library, const std::string& uri) {
  LoadArrowLibrary(library);
  auto opened = arrow::fs::FileSystemFromUri(uri);
  // Registered after the SDK has started, so that it runs before the SDK's own objects are destroyed.
  [[maybe_unused]] static const int registered = ShutDownSdksAtExit();
  if (opened.ok()) return *std::move(opened);
  throw ServiceError(
      fmt::format("Cannot set up {}: storage: {}.", SplitUri(uri).scheme, Scrubbed(opened.status().message(), {uri})));
}

}  // namespace lakewake
