// What lakewake notes in a commit's `commitInfo`, where the protocol allows any field, to spare later readers work.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/files/json.h"
#include "lakewake/formats/table.h"

namespace lakewake::delta {

struct LogListing;
struct LogState;

// The version from which on lakewake has made every commit, through that of `state`. Nothing if that is not known.
std::optional<int64_t> OwnCommitsSince(const LogState& state);
// Carries that on in the `commitInfo` of the commit that follows `state`.
void NoteOwnCommits(const LogState& state, Json& commit_info);

// ReadJsonActions reads this back.
void NoteProvenance(const Provenance& provenance, Json& commit_info);

// Names, in the text of one of our commits, the transactions that are running just before it is sent. Each of them
// began before the commit, whatever the clocks say.
void NoteRunningTransactions(const std::vector<std::string>& names, std::string& commit_text);

// The time that a commit's writer recorded, if it did and the table has no in-commit timestamps.
std::optional<Timestamp> WritersTimeOf(Storage& storage, const LogListing& listing, int64_t version);

// Whether a listed version was made after `moment`. Without the names of running transactions its time decides, and a
// time that is still to come counts as before.
bool WasCommittedAfter(Storage& storage, const LogListing& listing, int64_t version, const ReadMoment& moment);

}  // namespace lakewake::delta
