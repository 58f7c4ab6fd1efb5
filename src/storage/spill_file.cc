#include "lakewake/storage/spill_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "lakewake/base/error.h"
#include "lakewake/base/settings.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

std::string SpillFolder() {
  const std::string chosen = Environment({"TMPDIR"});
  return chosen.empty() ? "/tmp" : chosen;
}

Descriptor CreateNameless() {
  std::string path = JoinPath(SpillFolder(), "lakewake-XXXXXX");
  Descriptor descriptor(mkostemp(path.data(), O_CLOEXEC));
  CheckSystemCall(unlink(path.c_str()));
  return descriptor;
}

Error SpillFailure(const std::system_error& error) {
  return Error(
      fmt::format("Cannot spill to '{}': {}. Free some disk space there, set TMPDIR to another folder, "
                  "or raise the memory limit.",
                  SpillFolder(), error.code().message()));
}

}  // namespace

SpillFile::Extent SpillFile::Append(std::string_view bytes) {
  try {
    Extent extent{.size = std::ssize(bytes)};
    {
      const std::lock_guard lock(mutex_);
      if (!descriptor_.is_open()) descriptor_ = CreateNameless();
      extent.offset = std::exchange(size_, size_ + extent.size);
    }
    descriptor_.WriteAt(extent.offset, bytes);
    written_ += extent.size;
    return extent;
  } catch (const std::system_error& error) {
    throw SpillFailure(error);
  }
}

void SpillFile::Read(Extent extent, void* into) const {
  try {
    descriptor_.ReadAt(extent.offset, {static_cast<char*>(into), static_cast<size_t>(extent.size)});
  } catch (const std::system_error& error) {
    throw SpillFailure(error);
  }
}

}  // namespace lakewake
