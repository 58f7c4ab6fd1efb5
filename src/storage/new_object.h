#pragma once

#include <string>

#include "lakewake/storage/storage.h"

namespace lakewake {

// Closes `upload`, which is on its way to `path` in an object store, unless that would replace a file. Then it throws
// FileError. Not every store can make a large upload conditional, so rivals take turns by a hidden file beside `path`.
void CloseAsNewObject(Storage& storage, FileWriter& upload, const std::string& path);

}  // namespace lakewake
