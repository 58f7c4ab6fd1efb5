#pragma once

#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lakewake/base/lazy.h"
#include "lakewake/formats/delta/checksum.h"
#include "lakewake/formats/delta/table_state.h"

namespace lakewake::delta {

// An add action and the log file that it came from.
struct AddedFile {
  const FileAction* action = nullptr;
  const std::string* source = nullptr;
};

// The table at every version in a range of its log. A replay records when each file was live, so comparing two versions
// costs only the commits between them. It keeps the actions that it is given.
class Replay {
 public:
  // The empty table, before version 0.
  Replay() = default;
  Replay(int64_t version, std::shared_ptr<const Actions> checkpoint);

  int64_t first() const { return first_; }
  int64_t last() const { return last_; }
  // False for the versions inside a log compaction file.
  bool Knows(int64_t version) const { return steps_.contains(version); }

  // Moves on to `version`, by a commit or a compaction of all commits since `last()`.
  void Apply(int64_t version, std::shared_ptr<const Actions> actions);

  // Throws FileError, or UnsupportedError if that version's protocol is not supported.
  const TableState& StateAt(int64_t version) const;

  // Needs a version for which StateAt has succeeded.
  const Protocol& ProtocolAt(int64_t version) const {
    return std::prev(protocols_.upper_bound(version))->second->protocol.value();
  }

  // Both need a version that the replay covers. The second returns the log file that led to that version.
  Totals TotalsAt(int64_t version) const { return totals_.at(version); }
  const std::string& SourceOf(int64_t version) const { return steps_.at(version)->source; }

  // Returns the live files of a version, in the order in which they were added.
  std::vector<AddedFile> LiveAt(int64_t version) const;
  // Returns the files that were live at `version`, among the paths that some commit in (after, through] names.
  std::vector<AddedFile> TouchedLiveAt(int64_t version, int64_t after, int64_t through) const;

 private:
  struct FileLifetime {
    AddedFile file;
    int64_t since = 0;
    int64_t until = 0;
    FileLifetime* earlier = nullptr;  // The previous lifetime of the same path.
  };
  struct MetadataChange {
    const Actions* actions = nullptr;
    Lazy<TableState> state;
  };

  std::string_view KeyOf(const FileAction& action);

  int64_t first_ = -1;
  int64_t last_ = -1;
  std::map<int64_t, std::shared_ptr<const Actions>> steps_;
  std::map<int64_t, std::vector<std::string_view>> touched_;
  std::map<int64_t, Totals> totals_;
  std::deque<FileLifetime> lifetimes_;
  std::unordered_map<std::string_view, FileLifetime*> latest_;
  std::deque<std::string> decoded_paths_;
  std::map<int64_t, MetadataChange> metadata_;
  std::map<int64_t, const Actions*> protocols_;
};

}  // namespace lakewake::delta
