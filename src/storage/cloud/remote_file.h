#pragma once

#include <string>

#include "lakewake/storage/cloud/bucket.h"

namespace lakewake {

// Takes one request, which also fetches the end of the file: all of a small one, and the footer of a large one.
// Throws MissingFileError.
FilePtr OpenRemoteFile(const BucketSource& bucket, const std::string& path);

}  // namespace lakewake
