// How the diff walks over files: a source is cut into runs, one for each row group, and a run into blocks.
// A block is the unit of work for a thread.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lakewake/diff/layout.h"
#include "lakewake/diff/stretch.h"
#include "lakewake/diff/workspace.h"

namespace lakewake {

// The rows that one file contributes to a step.
struct Source {
  const DataFile* file = nullptr;
  uint32_t order = 0;  // Its place among the step's sources.
  bool adds_rows = true;

  const ChangeTask* task = nullptr;          // Chooses rows by their deletes.
  std::shared_ptr<const PositionSet> exact;  // Or else: exactly these rows.
  const Field* change_type = nullptr;        // Or else: all rows, each added or removed as this column says.

  const Predicate* filter = nullptr;  // Blocks that it rules out need not be read.

  int64_t first_address = 0;
  std::span<const size_t> scanned;  // If only these columns are read for every row.

  bool is_compared = true;  // If not, only its output columns are ever read.

  bool takes_whole_file() const { return task != nullptr && task->takes_whole_file(); }
  int64_t bytes() const { return file->size_bytes; }
};

// They point into the step.
std::vector<Source> SourcesOf(const Step& step);

// The offsets of some of a block's rows, ascending. Without a value, all of them.
using Selection = std::optional<std::vector<uint32_t>>;

inline RowPicks AsPicks(const Selection& selection) { return selection ? RowPicks(*selection) : std::nullopt; }

struct OpenSource;

// One thread uses a block at a time. Columns are numbered as in the Layout. Failures are FileErrors.
class Block {
 public:
  Block(std::shared_ptr<const OpenSource> source, RowBlock rows, std::shared_ptr<Stretch> stretch)
      : source_(std::move(source)), rows_(std::move(rows)), stretch_(std::move(stretch)) {}

  const Source& source() const;
  RowRange range() const { return rows_.range(); }

  // The rows that belong to the source. Only equality deletes make this read anything, and then only their columns.
  Selection Select();

  // The fingerprint of every row in the range, over `columns`.
  Fingerprints Hash(std::span<const size_t> columns);

  ArrayPtr Read(size_t column, RowPicks picks);

  // For each of `count` picked rows, whether it is added.
  std::vector<bool> Signs(RowPicks picks, size_t count);

 private:
  Selection SelectByDeletes();

  std::shared_ptr<const OpenSource> source_;
  RowBlock rows_;
  std::shared_ptr<Stretch> stretch_;  // Null for a local file.
};

// The blocks of one row group, in order. It passes over those that cannot hold a row of the source.
class Run {
 public:
  Run(std::shared_ptr<const OpenSource> source, size_t group);

  bool done() const { return next_ >= group_.rows.end; }
  int64_t position() const { return next_; }
  int64_t block_rows() const { return block_rows_; }

  // Cheap: the block reads nothing until it is asked. The run must not be done.
  Block Next();
  void ReleaseCaches();

  // Starts to fetch the next blocks of a remote file, unless that is under way.
  void FetchAhead();

 private:
  RowRange BlockAt(int64_t row) const;
  RowRange NextRange() const { return BlockAt(next_); }
  bool IsWanted(RowRange block);
  void AddStretch();
  void Advance();
  void PassOverUnwanted();
  bool MayPassFilter(RowRange range);

  std::shared_ptr<const OpenSource> source_;
  size_t group_index_;
  RowGroup group_;
  int64_t block_rows_;
  int64_t next_;
  std::optional<GroupReader> reader_;
  std::deque<std::shared_ptr<Stretch>> stretches_;
  int64_t fetched_end_ = 0;
  std::map<size_t, std::vector<BoundedRows>> bounds_;  // By column, as the filter has asked for them.
};

// Hands out the runs of some sources in order. It opens their files several at a time, as they are needed.
// The workspace and the layout must outlive it and its runs and blocks.
class RunQueue {
 public:
  RunQueue(Workspace& workspace, const Layout& layout, std::vector<Source> sources)
      : workspace_(workspace), layout_(layout), sources_(std::move(sources)) {}

  bool done();
  // The queue must not be done, and then neither is the run.
  Run Next();
  // A job that calls `handle` with the next block and its rows, unless it has none. Empty if the queue is done.
  template <typename Result>
  std::function<Result()> NextJob(const std::function<Result(Block&, RowPicks)>& handle) {
    if (done()) return {};
    return [&handle, block = std::make_shared<Block>(NextBlock())] {
      const Selection rows = block->Select();
      return rows && rows->empty() ? Result() : handle(*block, AsPicks(rows));
    };
  }

 private:
  Block NextBlock();
  void FetchAhead();

  Workspace& workspace_;
  const Layout& layout_;
  std::vector<Source> sources_;
  size_t opened_ = 0;
  std::deque<Run> runs_;
};

// Reads the equality deletes that the sources need. Call it before their blocks are read.
void LoadDeletes(Workspace& workspace, const std::vector<Source>& sources);

}  // namespace lakewake
