// The log of a catalog-managed table. Its catalog says which version is the newest, and names the commits that may not
// have been published to `_delta_log` yet. All earlier commits have been.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "lakewake/formats/delta/log_listing.h"

namespace lakewake::delta {

struct RatifiedCommits {
  std::string table_id;  // The catalog's, which the table's properties repeat.
  int64_t newest = 0;
  std::map<int64_t, std::string> staged;  // File names, by version. None is after `newest`.
};

// Call it after the catalog has answered, so that the folder holds every commit that the catalog has forgotten. Throws
// FileError if the newest commit is nowhere, and MalformedData for a name that is not that of a staged commit.
LogListingPtr ListRatifiedLog(Storage& storage, const std::string& folder, const RatifiedCommits& ratified);

// Adds the new commits to an earlier listing. Returns null if the folder has to be listed again.
LogListingPtr ExtendRatifiedLog(Storage& storage, const LogListingPtr& known, const RatifiedCommits& ratified);

}  // namespace lakewake::delta
