#include "lakewake/formats/delta/log_listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake::delta {
namespace {

// Little is saved on a shorter log. A store lists a thousand names in a request, and each probe takes one too.
constexpr int64_t kLongLogCommits = 32;
constexpr int64_t kLongRemoteLogCommits = 1'000;
constexpr int64_t kMostProbedCommits = 64;
// What a reader keeps of a log grows until it starts anew from a checkpoint, which a writer need not announce.
constexpr int64_t kMostCommitsAfterCheckpoint = 2'000;

bool IsUnchanged(Storage& storage, const std::string& path, const std::optional<FileInfo>& known) {
  const auto now = known ? storage.Stat(path) : std::nullopt;
  return known && now && now->size == known->size && now->modified == known->modified;
}

std::optional<int64_t> ParseVersion(std::string_view digits) {
  const auto version = digits.size() == 20 ? ParseInteger(digits) : std::nullopt;
  return version >= 0 && version < INT64_MAX / 2 ? version : std::nullopt;
}

}  // namespace

std::string LogListing::CommitPath(int64_t version) const {
  const auto found = staged.find(version);
  return found == staged.end() ? PublishedPath(version) : JoinPath(JoinPath(folder, "_staged_commits"), found->second);
}

std::string LogListing::PublishedPath(int64_t version) const {
  return JoinPath(folder, fmt::format("{:020}.json", version));
}

std::string LogListing::ChecksumPath(int64_t version) const {
  return JoinPath(folder, fmt::format("{:020}.crc", version));
}

std::string LogListing::LastCheckpointPath() const { return JoinPath(folder, "_last_checkpoint"); }

std::string LogListing::CompactionPath(int64_t first, int64_t last) const {
  return JoinPath(folder, fmt::format("{:020}.{:020}.compacted.json", first, last));
}

std::vector<int64_t> LogListing::Route(int64_t from, int64_t to) const {
  std::vector<int64_t> route;
  while (from < to) {
    int64_t next = commits.contains(from + 1) ? from + 1 : from;
    const auto [begin, end] = compactions.equal_range(from + 1);
    for (auto compaction = begin; compaction != end; ++compaction) {
      const int64_t last = compaction->second;
      const bool fills_gap = std::distance(commits.FirstAfter(from), commits.FirstAfter(last)) < last - from;
      if (last <= to && fills_gap) next = std::max(next, last);
    }
    if (next == from) break;
    route.push_back(from = next);
  }
  return route;
}

bool LogListing::Reaches(int64_t from, int64_t to) const {
  const std::vector<int64_t> route = Route(from, to);
  return (route.empty() ? from : route.back()) == to;
}

std::string LogListing::StepPath(int64_t from, int64_t to) const {
  return to == from + 1 && commits.contains(to) ? CommitPath(to) : CompactionPath(from + 1, to);
}

void LogListing::ReadStep(Storage& storage, int64_t from, int64_t to,
                          const std::function<void(const std::string&)>& read) const {
  const std::string path = StepPath(from, to);
  try {
    read(path);
  } catch (const FileError&) {
    if (!staged.contains(to) || path != CommitPath(to) || storage.Stat(path) || !storage.Stat(PublishedPath(to))) throw;
    read(PublishedPath(to));
  }
}

std::string LogListing::GapPath(int64_t from, int64_t to) const {
  const std::vector<int64_t> route = Route(from, to);
  return CommitPath((route.empty() ? from : route.back()) + 1);
}

bool LogListing::HasLostCommit(Storage& storage) const {
  const int64_t next = versions.empty() ? 0 : versions.back() + 1;
  // A listing can miss a file that appears while it is made.
  return checksums.contains(next) && !storage.Stat(CommitPath(next));
}

LogListing LogListing::Through(int64_t version) const {
  LogListing then = *this;
  for (VersionSet* set : {&then.commits, &then.checksums, &then.versions}) set->EraseAfter(version);
  std::erase_if(then.checkpoints, [version](const Checkpoint& checkpoint) { return checkpoint.version > version; });
  std::erase_if(then.compactions, [version](const auto& range) { return range.second > version; });
  then.newest_commit.reset();
  return then;
}

LogListing ListLog(Storage& storage, const std::string& folder) {
  LogListing log;
  log.folder = folder;
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> parts_by_version_and_total;
  for (const auto& [name, info] : storage.List(folder)) {
    const std::vector<std::string> words = Split(name, '.');
    const auto version = ParseVersion(words.front());
    if (version && words.size() == 2 && words.back() == "crc") log.checksums.Insert(*version);
    const bool is_json = words.back() == "json";
    if (!version || (!is_json && words.back() != "parquet")) continue;
    if (info) log.file_times[JoinPath(folder, name)] = info->modified;
    if (words.size() == 2 && is_json) {
      log.commits.Insert(*version);
    } else if (words.size() == 4 && words[2] == "compacted") {
      if (const auto last = ParseVersion(words[1]); last && *last >= *version) log.compactions.emplace(*version, *last);
    } else if (words[1] == "checkpoint" && words.size() == 5) {
      parts_by_version_and_total[{*version, ParseInteger(words[3]).value_or(0)}].push_back(JoinPath(folder, name));
    } else if (words[1] == "checkpoint" && words.size() <= 4) {
      log.checkpoints.push_back({*version, {JoinPath(folder, name)}});
    }
  }
  for (auto& [key, paths] : parts_by_version_and_total) {
    if (std::ssize(paths) == key.second) log.checkpoints.push_back({key.first, std::move(paths)});
  }
  std::ranges::stable_sort(log.checkpoints, std::greater(), &Checkpoint::version);
  log.versions = log.commits;
  for (const Checkpoint& checkpoint : log.checkpoints) log.versions.Insert(checkpoint.version);
  for (const auto& [first, last] : log.compactions) log.versions.Insert(last);
  if (log.commits.size() >= (IsRemote(folder) ? kLongRemoteLogCommits : kLongLogCommits)) {
    log.newest_commit = storage.Stat(log.CommitPath(log.versions.back()));
    log.last_checkpoint_file = storage.Stat(log.LastCheckpointPath());
  }
  return log;
}

LogListingPtr ExtendListing(Storage& storage, const LogListingPtr& known) {
  if (!known->newest_commit || known->checkpoints.empty()) return nullptr;
  const int64_t known_newest = known->versions.back();
  const int64_t checkpoint = known->checkpoints.front().version;
  // A log is cleaned up from its start, and a table that takes this one's place has other files under the same names.
  // Whoever writes a checkpoint writes `_last_checkpoint` anew.
  if (!IsUnchanged(storage, known->CommitPath(known_newest), known->newest_commit) ||
      !IsUnchanged(storage, known->LastCheckpointPath(), known->last_checkpoint_file) ||
      !storage.Stat(known->CommitPath(known->commits.front())) ||
      known_newest - checkpoint > kMostCommitsAfterCheckpoint)
    return nullptr;

  std::shared_ptr<LogListing> longer;
  const auto edited = [&]() -> LogListing& {
    return *(longer ? longer : longer = std::make_shared<LogListing>(*known));
  };
  for (int64_t version = known_newest; version < known_newest + kMostProbedCommits; ++version) {
    if (!known->checksums.contains(version) && storage.Stat(known->ChecksumPath(version)))
      edited().checksums.Insert(version);
    const auto next = storage.Stat(known->CommitPath(version + 1));
    if (!next) {
      // Either would follow a commit that is lost.
      if (storage.Stat(known->ChecksumPath(version + 1)) || storage.Stat(known->CommitPath(version + 2)))
        return nullptr;
      return longer ? longer : known;
    }
    edited().commits.Insert(version + 1);
    edited().versions.Insert(version + 1);
    edited().newest_commit = next;
  }
  return nullptr;
}

}  // namespace lakewake::delta
