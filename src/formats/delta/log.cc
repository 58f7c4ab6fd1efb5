#include "lakewake/formats/delta/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/formats/delta/live_file.h"
#include "lakewake/formats/table.h"
#include "lakewake/storage/paths.h"

namespace lakewake::delta {
namespace {

// Reading a checkpoint is taken to cost as much as this many commits.
constexpr int64_t kCommitsPerCheckpoint = 100;
// A writer's state takes some kilobytes for each file.
constexpr size_t kMostFilesInKeptState = 5'000;

std::shared_ptr<const Actions> ReadStepActions(Storage& storage, const LogListing& listing, int64_t from, int64_t to) {
  std::shared_ptr<Actions> actions;
  listing.ReadStep(storage, from, to, [&](const std::string& path) {
    actions = std::make_shared<Actions>();
    actions->source = path;
    ReadJsonActions(storage, path, *actions);
  });
  return actions;
}

}  // namespace

void Log::Grow(LogListingPtr longer) {
  if (longer->versions.back() >= listing_->versions.back()) listing_ = std::move(longer);
}

LogState Log::StateForWriter(int64_t version, bool with_files) {
  std::optional<LogState>& kept = with_files ? state_with_files_ : state_without_files_;
  std::optional<LogState> state = std::exchange(kept, std::nullopt);
  if (state && state->version <= version && listing_->Reaches(state->version, version)) {
    AdvanceLogState(storage_, *listing_, version, with_files, *state);
  } else {
    state = ReadLogState(storage_, *listing_, version, with_files);
  }
  state->removes.clear();
  if (state->adds.size() <= kMostFilesInKeptState) kept = state;
  return *std::move(state);
}

Timestamp Log::FileTime(int64_t version) {
  const auto path_of = [this](int64_t listed) {
    if (listing_->commits.contains(listed)) return listing_->CommitPath(listed);
    const auto checkpoint = std::ranges::find(listing_->checkpoints, listed, &Checkpoint::version);
    return checkpoint != listing_->checkpoints.end() ? checkpoint->paths.front() : listing_->CommitPath(listed);
  };
  const int64_t known = file_times_.empty() ? -1 : file_times_.rbegin()->first;
  Timestamp previous = file_times_.empty() ? Timestamp() : file_times_.rbegin()->second;
  for (auto at = listing_->versions.FirstAfter(known); at != listing_->versions.end() && *at <= version; ++at) {
    const std::string path = path_of(*at);
    const auto listed = listing_->file_times.find(path);
    const auto info = listed != listing_->file_times.end() ? FileInfo{.modified = listed->second} : storage_.Stat(path);
    const Timestamp modified = std::chrono::floor<std::chrono::milliseconds>(info ? info->modified : previous);
    const bool follows = !IsInFuture(previous) || IsInFuture(modified);
    file_times_[*at] = previous = follows ? std::max(modified, previous + std::chrono::milliseconds(1)) : modified;
  }
  return file_times_.at(version);
}

std::shared_ptr<const Actions> Log::Commit(int64_t version) {
  if (!listing_->commits.contains(version)) return nullptr;
  auto& commit = commits_[version];
  if (!commit) commit = ReadStepActions(storage_, *listing_, version - 1, version);
  return commit;
}

Replay& Log::Reach(int64_t version) {
  for (const auto& [first, replay] : replays_) {
    if (TryExtend(*replay, version)) return *replay;
  }
  std::exception_ptr damage;
  int64_t nearest = -1;
  for (const Checkpoint& checkpoint : listing_->checkpoints) {
    if (checkpoint.version > version) continue;
    nearest = std::max(nearest, checkpoint.version);
    if (!listing_->Reaches(checkpoint.version, version)) continue;
    std::shared_ptr<const Actions> actions;
    try {
      actions = ReadCheckpoint(checkpoint);
    } catch (const FileError& error) {
      if (!damage) damage = std::current_exception();
      newest_damaged_checkpoint_ = std::max(newest_damaged_checkpoint_, checkpoint.version);
      warnings_.push_back(
          fmt::format("The checkpoint of version {} was passed over, because '{}' is missing or damaged.",
                      checkpoint.version, error.path()));
      continue;
    }
    return Keep(std::make_unique<Replay>(checkpoint.version, std::move(actions)), version);
  }
  if (listing_->Reaches(-1, version)) return Keep(std::make_unique<Replay>(), version);
  if (damage) std::rethrow_exception(damage);
  throw MissingFileError(listing_->GapPath(nearest, version));
}

bool Log::TryExtend(Replay& replay, int64_t version) {
  if (version <= replay.last()) return replay.Knows(version);
  const auto saves_work = [&](const Checkpoint& checkpoint) {
    return checkpoint.version <= version && checkpoint.version > replay.last() + kCommitsPerCheckpoint;
  };
  if (std::ranges::any_of(listing_->checkpoints, saves_work) || !listing_->Reaches(replay.last(), version))
    return false;
  try {
    Extend(replay, version);
  } catch (const FileError&) {
    return false;  // A checkpoint may lie beyond the damage. If none does, Reach meets it again and reports it.
  }
  return true;
}

void Log::Verify(const Replay& replay, int64_t known) {
  // Not every writer leaves checksums, so an earlier one is checked too: damage makes all later versions wrong.
  std::optional<int64_t> first_wrong;
  for (auto at = listing_->checksums.FirstAfter(known); at != listing_->checksums.begin();) {
    if (*--at < replay.first()) break;
    if (!replay.Knows(*at) || !Checksum(*at)) continue;
    if (Checksum(*at) == replay.TotalsAt(*at)) break;
    first_wrong = *at;
  }
  if (!first_wrong) return;
  const int64_t version = *first_wrong;
  const auto describe = [](Totals totals) {
    return fmt::format("{} of {}", Count(static_cast<int64_t>(totals.files), "file"),
                       Count(static_cast<int64_t>(totals.bytes), "byte"));
  };
  throw FileError(
      replay.SourceOf(version),
      fmt::format("File '{}', or one before it in the log, is damaged: version {} adds up to {}, and its checksum file "
                  "'{}' says {}. Restore the log, or remove the checksum file if that is the wrong one.",
                  replay.SourceOf(version), version, describe(replay.TotalsAt(version)),
                  listing_->ChecksumPath(version), describe(Checksum(version).value())));
}

const std::optional<Totals>& Log::Checksum(int64_t version) {
  if (!checksums_.contains(version)) checksums_[version] = ReadChecksum(storage_, listing_->ChecksumPath(version));
  return checksums_[version];
}

void Log::Extend(Replay& replay, int64_t version) {
  const std::vector<int64_t> route = listing_->Route(replay.last(), version);
  std::vector<std::shared_ptr<const Actions>> steps(route.size());
  const auto is_commit = [&, start = replay.last()](size_t i) {
    return route[i] == (i == 0 ? start : route[i - 1]) + 1 && listing_->commits.contains(route[i]);
  };
  ParallelFor(ReadersFor(listing_->folder), route.size(), [&](size_t i) {
    const auto cached = commits_.find(route[i]);
    const bool is_cached = is_commit(i) && cached != commits_.end() && cached->second;
    steps[i] = is_cached ? cached->second
                         : ReadStepActions(storage_, *listing_, i == 0 ? replay.last() : route[i - 1], route[i]);
  });
  for (size_t i = 0; i < route.size(); ++i) {
    if (is_commit(i)) commits_[route[i]] = steps[i];
    replay.Apply(route[i], steps[i]);
  }
}

std::shared_ptr<const Actions> Log::ReadCheckpoint(const Checkpoint& checkpoint) {
  auto actions = std::make_shared<Actions>();
  actions->source = checkpoint.paths.front();
  for (const std::string& path : checkpoint.paths) {
    (path.ends_with(".json") ? ReadJsonActions : ReadParquetActions)(storage_, path, *actions);
  }
  // A sidecar always lies in this folder, so its name finds it even if it was recorded elsewhere.
  for (const std::string& sidecar : std::exchange(actions->sidecars, {})) {
    ReadParquetActions(storage_, ResolveUri(JoinPath(listing_->folder, "_sidecars"), FileName(sidecar)), *actions);
  }
  if (!actions->protocol || !actions->metadata) {
    Reading(actions->source, [] { throw MalformedData("it lacks the table's protocol or metadata"); });
  }
  actions->removes.clear();
  return actions;
}

Replay& Log::Keep(std::unique_ptr<Replay> replay, int64_t version) {
  Extend(*replay, version);
  const int64_t first = replay->first();
  return *replays_.emplace(first, std::move(replay))->second;
}

}  // namespace lakewake::delta
