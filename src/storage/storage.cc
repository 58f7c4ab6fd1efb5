#include "lakewake/storage/storage.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
void File::CheckRange(int64_t offset, int64_t length) const {
  if (offset < 0 || length < 0 || offset > size_ || length > size_ - offset) {
    throw MalformedData(fmt::format("it has {} bytes, but should have {} at offset {}", size_, length, offset));
  }
}

void File::ReadInto(int64_t offset, std::span<char> into) const {
  CheckRange(offset, std::ssize(into));
  Fetch(offset, into);
}

std::string File::Read(int64_t offset, int64_t length) const {
  constexpr int64_t kLongestRead = int64_t{2047} << 20;
  if (length > kLongestRead && length <= size_)
    throw MalformedData("it, or one part of it, is larger than the limit of 2 GB");
  CheckRange(offset, length);
  std::string bytes(length, '\0');
  Fetch(offset, bytes);
  return bytes;
}

std::string File::ReadAtMost(int64_t offset, int64_t length) const {
  CheckRange(offset, 0);
  return Read(offset, std::min(length, size_ - offset));
}

void Walk(Storage& storage, const std::string& folder,
          const std::function<void(const std::string& path, const FileInfo&)>& visit) {
  for (const auto& [name, listed] : storage.List(folder)) {
    CheckInterrupt();
    // Whoever names a file in there may spell its path with one slash, so the file could wrongly seem unused.
    if (name == kNamelessFolder) continue;
    const std::string path = JoinPath(folder, name);
    const auto info = listed ? listed : storage.Stat(path);
    if (!info || info->is_link) continue;  // A link may lead out of the folder.
    if (info->is_folder) Walk(storage, path, visit);
    visit(path, *info);
  }
}

}  // namespace lakewake
