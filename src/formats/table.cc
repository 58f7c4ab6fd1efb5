#include "lakewake/formats/table.h"

#include <fmt/core.h>

#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"

namespace lakewake {

std::string Describe(Bound bound) { return bound ? fmt::format("version {}", bound->value) : "the beginning"; }

Version Table::Get(VersionId id) const {
  auto version = Find(id);
  if (!version) ThrowUnknown(id);
  return std::move(version).value();
}

bool Table::ChangesRows(VersionId id) const {
  if (Get(id).only_moves_rows) return false;
  if (!CountsFilesExactly()) return true;
  const CommitCounts counts = CountsOf(id);
  // Taking a file's deletion vector away brings rows back, and neither adds nor removes a file.
  return counts.files_added != 0 || counts.files_removed != 0 || counts.delete_files_added.value_or(0) != 0 ||
         counts.rows_added != 0;
}

std::string Table::DescribeUnreadable(VersionId id, const FileError& cause, Bound oldest_readable) const {
  return fmt::format("Version {} of table '{}' cannot be read. {} {}", id.value, location_, cause.what(),
                     oldest_readable ? fmt::format("The oldest version still readable is {}.", oldest_readable->value)
                                     : "No version is still readable.");
}

void Table::ThrowUnknown(VersionId id) const {
  const Bound newest = Newest();
  const std::string known = newest ? fmt::format("Its history runs from {} to {}; `lakewake history` lists it.",
                                                 Describe(Ancestry(*newest).front()), Describe(newest))
                                   : "It has no versions yet.";
  throw HistoryError(
      fmt::format("Table '{}' has no version {}: it has expired or never existed. {}", location_, id.value, known));
}

std::vector<Version> Table::History() const {
  std::vector<Version> versions;
  if (const Bound newest = Newest()) {
    for (const VersionId id : Ancestry(*newest)) {
      CheckInterrupt();
      versions.push_back(Get(id));
    }
  }
  return versions;
}

void Table::ThrowCannotRewind() const {
  throw ConflictError(
      fmt::format("Conflict in table '{}': it has changed since this transaction began, and no longer has the state "
                  "of then. Retry the transaction.",
                  location_));
}

void Table::ThrowExpiredTime(Timestamp time, const Version& oldest) const {
  throw HistoryError(fmt::format(
      "The history of table '{}' at {} has expired. It now starts with {}, of {}. Use a later time, or 'beginning' for "
      "the empty table.",
      location_, FormatTimestamp(time), Describe(oldest.id), FormatTimestamp(oldest.timestamp)));
}

}  // namespace lakewake
