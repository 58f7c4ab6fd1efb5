#include "lakewake/streams/put_back.h"

namespace lakewake {

std::string NearestFirstFile(const Table& table, Bound version) {
  constexpr int kMostCommits = 20;
  if (!table.NumbersVersionsInOrder()) return "";
  for (int seen = 0; seen < kMostCommits && version && table.Has(version.value()); ++seen) {
    const Version commit = table.Get(version.value());
    // A version whose commit has been cleaned away has no operation.
    if (!commit.first_file.empty() || commit.operation.empty()) return commit.first_file;
    version = commit.parent;
  }
  return "";
}

bool WasPutBack(const Table& table, Bound version, const std::string& first_file) {
  if (first_file.empty()) return false;
  const std::string now = NearestFirstFile(table, version);
  return !now.empty() && now != first_file;
}

bool EndsBefore(const Table& table, Bound version) {
  const Bound newest = table.Newest();
  return table.NumbersVersionsInOrder() && version && newest && newest.value().value < version.value().value;
}

}  // namespace lakewake
