#include "lakewake/formats/delta/ratified_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "lakewake/base/error.h"

namespace lakewake::delta {
namespace {

// Only a listing finds new checkpoints. They save work after many commits, and bound what a reader keeps of the log.
constexpr int64_t kMostCommitsInOneExtension = 64;
constexpr int64_t kCommitsBetweenListings = 1'000;

void AddStaged(const RatifiedCommits& ratified, LogListing& listing) {
  listing.staged = ratified.staged;
  for (const auto& [version, name] : ratified.staged) {
    if (!name.starts_with(fmt::format("{:020}.", version)) || !name.ends_with(".json") ||
        name.find_first_not_of("0123456789abcdefABCDEF-.") != name.size() - std::string_view("json").size())
      throw MalformedData(fmt::format(
          "The catalog names a file for version {} of the log '{}' that is not a staged commit of that version.",
          version, listing.folder));
    listing.commits.Insert(version);
    listing.versions.Insert(version);
  }
}

}  // namespace

LogListingPtr ListRatifiedLog(Storage& storage, const std::string& folder, const RatifiedCommits& ratified) {
  LogListing listing = ListLog(storage, folder).Through(ratified.newest);
  AddStaged(ratified, listing);
  if (!listing.versions.contains(ratified.newest)) throw MissingFileError(listing.PublishedPath(ratified.newest));
  return std::make_shared<const LogListing>(std::move(listing));
}

LogListingPtr ExtendRatifiedLog(Storage& storage, const LogListingPtr& known, const RatifiedCommits& ratified) {
  const int64_t known_newest = known->versions.back();
  const auto is_renamed = [&known](const auto& commit) {
    const auto earlier = known->staged.find(commit.first);
    return earlier != known->staged.end() && earlier->second != commit.second;
  };
  // A catalog that was put back from a copy may have fewer commits, or others.
  if (ratified.newest < known_newest || std::ranges::any_of(ratified.staged, is_renamed) ||
      ratified.newest - known_newest > kMostCommitsInOneExtension ||
      ratified.newest / kCommitsBetweenListings != known_newest / kCommitsBetweenListings)
    return nullptr;
  // A log is cleaned up from its start.
  if (known->commits.empty() || !storage.Stat(known->PublishedPath(known->commits.front()))) return nullptr;
  if (ratified.newest == known_newest && ratified.staged == known->staged) return known;

  LogListing longer = *known;
  for (int64_t version = known_newest + 1; version <= ratified.newest; ++version) {
    longer.commits.Insert(version);
    longer.versions.Insert(version);
  }
  if (storage.Stat(longer.ChecksumPath(ratified.newest))) longer.checksums.Insert(ratified.newest);
  AddStaged(ratified, longer);
  return std::make_shared<const LogListing>(std::move(longer));
}

}  // namespace lakewake::delta
