#include "lakewake/storage/new_object.h"

#include <fmt/format.h>

#include <exception>
#include <string_view>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/thread_pool.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

bool HasUuidInside(std::string_view name) {
  constexpr size_t kUuidLength = 36;
  for (size_t start = 0; start + kUuidLength <= name.size(); ++start) {
    if (IsUuid(name.substr(start, kUuidLength))) return true;
  }
  return false;
}

}  // namespace

void CloseAsNewObject(Storage& storage, FileWriter& upload, const std::string& path) {
  // No rival would choose such a name.
  if (HasUuidInside(FileName(path))) {
    upload.Close();
    return;
  }
  const std::string folder(ParentFolder(path));
  const std::string claim = JoinPath(folder, fmt::format(".{}.claim", FileName(path)));
  try {
    storage.RequirePutIfAbsent(folder);
  } catch (const UnsupportedError&) {
    throw UnsupportedError(fmt::format(
        "Cannot write '{}': without a conditional put, two writers could overwrite each other. Name a folder.", path));
  }
  if (!storage.PutIfAbsent(claim, RandomUuid())) {
    throw FileError(path, fmt::format("Another process is writing '{}'. If none is, remove '{}'.", path, claim));
  }
  std::exception_ptr failure;
  try {
    if (storage.Stat(path)) throw FileError(path, fmt::format("Another process has written '{}' meanwhile.", path));
    upload.Close();
  } catch (...) {
    failure = std::current_exception();
  }
  // This thread may have been interrupted, and could then send nothing.
  ThreadGroup().Start([&] { BestEffort(fmt::format("removing '{}'", claim), [&] { storage.Remove(claim); }); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lakewake
