#include "lakewake/formats/delta/commit_notes.h"

#include <algorithm>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/formats/delta/actions.h"
#include "lakewake/formats/delta/log_listing.h"
#include "lakewake/formats/delta/log_state.h"
#include "lakewake/formats/tally_text.h"

namespace lakewake::delta {
namespace {

constexpr const char* kOwnSinceField = "lakewakeSince";
constexpr const char* kRunningField = "lakewakeRunning";

// Null if the commit has none.
Json ReadCommitInfo(Storage& storage, const std::string& path) {
  return Reading(path, [&] {
    const std::string text = storage.Open(path)->ReadAll();
    for (const std::string& line : Split(WithoutByteOrderMark(text), '\n')) {
      if (line.find(R"("commitInfo")") == std::string::npos) continue;
      const Json action = ParseJson(line);
      if (const Json* info = FindMember(action, "commitInfo")) return *info;
    }
    return Json();
  });
}

}  // namespace

std::optional<int64_t> OwnCommitsSince(const LogState& state) {
  const Json& info = state.commit_info;
  if (AsInteger(MemberOrEmpty(info, "readVersion")).value_or(-1) != state.version - 1) return std::nullopt;
  return AsInteger(MemberOrEmpty(info, kOwnSinceField));
}

void NoteOwnCommits(const LogState& state, Json& commit_info) {
  commit_info[kOwnSinceField] = OwnCommitsSince(state).value_or(state.version + 1);
}

void NoteProvenance(const Provenance& provenance, Json& commit_info) {
  if (!provenance.user.empty()) commit_info["userName"] = provenance.user;
  if (!provenance.job.empty()) commit_info[kJobField] = provenance.job;
  if (!provenance.statement.empty()) commit_info[kStatementField] = provenance.statement;
  if (provenance.rows) commit_info[kTallyField] = FormatTally(*provenance.rows);
}

void NoteRunningTransactions(const std::vector<std::string>& names, std::string& commit_text) {
  const size_t end = commit_text.find('\n');
  Json first = ParseJson(std::string_view(commit_text).substr(0, end));
  first.at("commitInfo")[kRunningField] = names;
  commit_text.replace(0, end, DumpJson(first));
}

std::optional<Timestamp> WritersTimeOf(Storage& storage, const LogListing& listing, int64_t version) {
  if (!listing.commits.contains(version)) return std::nullopt;
  const Json info = ReadCommitInfo(storage, listing.CommitPath(version));
  const std::optional<int64_t> millis = AsInteger(MemberOrEmpty(info, "timestamp"));
  if (!millis || *millis <= 0 || FindMember(info, "inCommitTimestamp") != nullptr) return std::nullopt;
  return FromUnixMillis(*millis);
}

bool WasCommittedAfter(Storage& storage, const LogListing& listing, int64_t version, const ReadMoment& moment) {
  // A version that has only its checkpoint left is an old one.
  if (!listing.commits.contains(version)) return false;
  const std::string path = listing.CommitPath(version);
  const Json info = ReadCommitInfo(storage, path);
  if (const Json* running = FindMember(info, kRunningField); running != nullptr && !moment.transaction.empty())
    return std::ranges::any_of(*running, [&moment](const Json& name) { return name == moment.transaction; });
  // A store gives a file's time only to the second.
  std::optional<int64_t> millis = AsInteger(MemberOrEmpty(info, "timestamp"));
  if (!millis) millis = ToUnixMillis(storage.Stat(path).value_or(FileInfo()).modified);
  return *millis > ToUnixMillis(moment.time) && *millis <= ToUnixMillis(Now());
}

}  // namespace lakewake::delta
