#include "lakewake/storage/new_object.h"

#include <fmt/format.h>

#include <exception>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/random.h"
#include "lakewake/base/thread_pool.h"
#include "lakewake/storage/paths.h"

namespace lakewake {

void CloseAsNewObject(Storage& storage, FileWriter& upload, const std::string& path) {
  const std::string folder(ParentFolder(path));
  const std::string claim = JoinPath(folder, fmt::format(".{}.claim", FileName(path)));
  try {
    storage.RequirePutIfAbsent(folder);
  } catch (const UnsupportedError&) {
    throw UnsupportedError(
        fmt::format("Cannot write '{}': without a conditional put, two writers could overwrite each other. Use COPY "
                    "INTO 'folder/'.",
                    path));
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
