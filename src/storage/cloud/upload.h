#pragma once

#include <memory>
#include <string>

#include "lakewake/storage/cloud/bucket.h"

namespace lakewake {

// A small file takes one request when it is closed. A larger one is sent in parts on other threads while the caller
// goes on writing, and holds only a few parts in memory. A file that is dropped before it is closed never appears.
std::unique_ptr<FileWriter> CreateRemoteFile(BucketSource bucket, const std::string& path);

}  // namespace lakewake
