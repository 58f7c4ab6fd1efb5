#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/time.h"
#include "lakewake/formats/delta/version_set.h"
#include "lakewake/storage/storage.h"

namespace lakewake::delta {

constexpr std::string_view kLogFolder = "_delta_log";

struct Checkpoint {
  int64_t version = 0;
  std::vector<std::string> paths;
};

// What a `_delta_log` folder holds. `_last_checkpoint` is never read: it can be stale, and the listing is the truth.
struct LogListing {
  std::string folder;
  VersionSet commits;
  VersionSet checksums;
  std::vector<Checkpoint> checkpoints;          // Those with all their parts, newest first.
  std::multimap<int64_t, int64_t> compactions;  // The first and last version of each.

  // The versions that have a commit or a checkpoint, or that end a log compaction.
  VersionSet versions;

  std::map<std::string, Timestamp> file_times;  // By path, if they came with the listing.
  // Noted for a log that is long enough for ExtendListing.
  std::optional<FileInfo> newest_commit;
  std::optional<FileInfo> last_checkpoint_file;

  // The names of the files in `_staged_commits` that the table's catalog has ratified. Each stands for its version's
  // commit, whether or not that has been published.
  std::map<int64_t, std::string> staged;

  std::string CommitPath(int64_t version) const;
  std::string PublishedPath(int64_t version) const;
  std::string ChecksumPath(int64_t version) const;
  std::string LastCheckpointPath() const;
  std::string CompactionPath(int64_t first, int64_t last) const;

  // The versions that lead from `from` to `to`: each commit's, or the last of a compaction where commits are gone.
  // It stops short at a gap.
  std::vector<int64_t> Route(int64_t from, int64_t to) const;
  bool Reaches(int64_t from, int64_t to) const;
  // The commit or compaction that makes one step of a route.
  std::string StepPath(int64_t from, int64_t to) const;
  // Calls `read` with that path. A staged commit may be removed once it is published, and then `read` is called again
  // with the published file.
  void ReadStep(Storage& storage, int64_t from, int64_t to, const std::function<void(const std::string&)>& read) const;
  // The first commit that a route lacks.
  std::string GapPath(int64_t from, int64_t to) const;

  // Whether the version after the newest has a checksum file, which is written only after its commit, and no commit.
  bool HasLostCommit(Storage& storage) const;
  // The log as it was when `version` was the newest.
  LogListing Through(int64_t version) const;
};

using LogListingPtr = std::shared_ptr<const LogListing>;

LogListing ListLog(Storage& storage, const std::string& folder);

// Brings the listing of a long log up to date, by asking for the next commits by name. Returns null if the folder has
// to be listed again, because the log is short, or has changed in another way than by a few commits.
LogListingPtr ExtendListing(Storage& storage, const LogListingPtr& known);

}  // namespace lakewake::delta
