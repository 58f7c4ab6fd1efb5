#include "lakewake/pipelines/follow.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/catalog/table_folder.h"
#include "lakewake/files/json.h"
#include "lakewake/plan/range.h"
#include "lakewake/sinks/commit_queries.h"
#include "lakewake/sinks/polling.h"
#include "lakewake/sinks/position.h"
#include "lakewake/sinks/query_rows.h"
#include "lakewake/sinks/sync.h"
#include "lakewake/sql/relations/change_functions.h"
#include "lakewake/storage/paths.h"
#include "lakewake/streams/put_back.h"

namespace lakewake::pipelines {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kCheckpointFormat = 1;
constexpr int64_t kLargestCheckpoint = 65'536;

// The last version whose changes were all delivered.
class Checkpoint {
 public:
  Checkpoint(const FollowOptions& options, const Table& table)
      : path_(options.checkpoint ? NormalizeLocation(*options.checkpoint) : ""), uuid_(table.uuid()) {
    is_new_ = path_.empty() || !LocalStorage()->Stat(path_);
    if (is_new_) {
      version_ = ResolveVersion(table, options.changes.from.value_or("latest"));
      first_file_ = NearestFirstFile(table, version_);
    } else {
      Load();
    }
  }

  Bound version() const { return version_; }

  void RequireSame(const Table& table) const {
    const bool has_uuid = table.uuid() == uuid_;
    const bool is_shorter = EndsBefore(table, version_);
    if (has_uuid && !is_shorter && !WasPutBack(table, version_, first_file_)) return;
    const std::string put_back =
        is_shorter ? fmt::format("ends before {}, so it may have been put back from a copy", Describe(version_))
                   : "has been put back from a copy";
    throw HistoryError(fmt::format("The table at '{}' {}. Start again{}.", table.location(),
                                   has_uuid ? put_back : "is not the one that was being followed",
                                   path_.empty() ? "" : " with a new checkpoint"));
  }

  // An error's advice to start from another version cannot be followed while the checkpoint is there.
  std::string HowToSkipAhead() const {
    if (path_.empty()) return "";
    return fmt::format("If those changes are gone for good, remove the checkpoint '{}' and start again with --from.",
                       path_);
  }

  void SaveIfNew() const {
    if (is_new_) Save();
  }

  void MoveTo(const Table& table, Bound version) {
    version_ = version;
    first_file_ = NearestFirstFile(table, version);
    Save();
  }

 private:
  void Save() const {
    if (path_.empty()) return;
    Json stored = {
        {"format", kCheckpointFormat}, {"table_uuid", uuid_}, {"version", version_ ? Json(version_->value) : Json()}};
    if (!first_file_.empty()) stored["first_file"] = first_file_;
    LocalStorage()->Replace(path_, DumpJson(stored) + '\n');
  }

  void Load() {
    Reading(path_, [this] {
      const Json stored = ParseJson(LocalStorage()->Open(path_)->ReadAtMost(0, kLargestCheckpoint));
      if (Member(stored, "format") != kCheckpointFormat)
        throw UnsupportedError(fmt::format("The checkpoint '{}' has a later format. Upgrade lakewake.", path_));
      uuid_ = Member(stored, "table_uuid");
      if (!stored.at("version").is_null()) version_ = VersionId{stored["version"]};
      first_file_ = stored.value("first_file", "");
    });
  }

  std::string path_;
  std::string uuid_;
  Bound version_;
  std::string first_file_;
  bool is_new_ = true;
};

sinks::SourcePosition PositionOf(const Table& table, Bound version) { return {{{table.uuid(), version}}}; }

// Passes rows on as they come, and then moves the checkpoint. So a crash repeats rows, and loses none.
class CheckpointedSink : public sinks::Sink {
 public:
  CheckpointedSink(const TablePtr& table, Checkpoint& checkpoint, const FollowSink& output)
      : table_(table), checkpoint_(checkpoint), output_(output) {}

  Traits traits() const override { return {.needs_key = false, .takes_each_commit = true, .mirrors_source = false}; }
  std::optional<std::string> Open(const Admission& /*admit*/) override {
    return sinks::EncodePosition({.reached = PositionOf(*table_, checkpoint_.version())});
  }
  void Begin(const sinks::SinkLayout& /*layout*/, sinks::SinkWrite /*write*/) override {}
  void Write(const BatchPtr& rows) override { output_.write(*table_, rows); }
  void Commit(const std::string& position, bool /*ends_copy*/) override {
    output_.flush();
    checkpoint_.MoveTo(*table_, sinks::DecodePosition(position).reached.offsets.front().version);
  }
  std::string HowToStartAgain() const override { return checkpoint_.HowToSkipAhead(); }

 private:
  const TablePtr& table_;  // The follower's newest.
  Checkpoint& checkpoint_;
  const FollowSink& output_;
};

// Gives one commit at a time. Unlike a TableSource, it makes do with any identity of rows that a commit has.
class FollowedTable : public sinks::Source {
 public:
  FollowedTable(TablePtr table, ChangeOptions options, const Schema& first_schema)
      : table_(std::move(table)), options_(std::move(options)), first_schema_(first_schema) {}

  sinks::SourcePosition Newest() override { return PositionOf(*table_, table_->Newest()); }

  sinks::SourceStep ChangesAfter(const sinks::SourcePosition& from, const sinks::Sink::Traits& /*traits*/) override {
    if (from == Newest()) return {.reached = from, .rows = sinks::RowsOf({})};
    if (commits_.empty()) {
      options_.from = VersionText(from.offsets.front().version);
      commits_ = sinks::SplitIntoCommits(sinks::PlanCommitsInOwnSchemas(table_, options_, first_schema_));
    }
    sinks::SourceStep step{.reached = Newest()};
    std::vector<Query> queries;
    // A commit without files is not worth a checkpoint of its own.
    for (bool has_files = false; !has_files && !commits_.empty(); commits_.pop_front()) {
      step.reached = PositionOf(*table_, commits_.front().version());
      has_files = commits_.front().weight() > 0;
      for (sinks::PlannedCommit::Part& part : commits_.front().parts) {
        queries.push_back(*part.query);
        queries.back().plan.steps.push_back(std::move(part.step));
      }
      std::ranges::move(commits_.front().warnings, std::back_inserter(step.warnings));
    }
    step.rows = sinks::RowsOf(std::move(queries));
    return step;
  }

  sinks::SourceStep PieceOf(const sinks::SourcePosition& /*position*/, const std::string& /*piece*/,
                            const sinks::Sink::Traits& /*traits*/) override {
    throw std::logic_error("A follower always has a position, and so makes no copy.");
  }

 private:
  TablePtr table_;
  ChangeOptions options_;
  const Schema& first_schema_;
  std::deque<sinks::PlannedCommit> commits_;
};

// The schema in which the follower's last run left off, or else today's.
Schema FirstSchema(const Table& table, Bound version) {
  Schema schema = table.SchemaOf(std::nullopt);
  Succeeds([&] { schema = table.SchemaOf(version); });
  return schema;
}

// A table that is slow to open is asked less often.
void Pause(Clock::duration opening) {
  constexpr std::chrono::milliseconds kShortest(200);
  Sleep(std::max<Clock::duration>(kShortest, 4 * opening));
}

}  // namespace

void Follow(const FollowOptions& options, const FollowSink& sink) {
  TablePtr table = options.open_table();
  std::ranges::for_each(table->warnings(), sink.warn);
  Checkpoint checkpoint(options, *table);
  checkpoint.RequireSame(*table);
  const Schema first_schema = FirstSchema(*table, checkpoint.version());
  // A wrong option should not have to wait for a commit.
  ChangeOptions nothing = options.changes;
  nothing.from = "latest";
  if (sinks::HasColumns(first_schema, nothing.key)) nothing.key.clear();
  PrepareChanges(table, nothing);
  checkpoint.SaveIfNew();
  sinks::LastingWarnings warnings(*table);
  sinks::Syncer syncer([&] { return std::make_unique<CheckpointedSink>(table, checkpoint, sink); }, {sink.warn});
  for (Clock::duration opening{};;) {
    checkpoint.RequireSame(*table);
    FollowedTable source(table, options.changes, first_schema);
    syncer.CatchUp(source);
    if (options.once) return;
    Pause(opening);
    const auto start = Clock::now();
    TablePtr reopened = options.open_table();
    opening = Clock::now() - start;
    warnings.PassOn(*reopened, sink.warn);
    if (!sinks::HasLostProof(*table, *reopened)) table = std::move(reopened);
  }
}

BatchPtr ToDebezium(const Table& table, const BatchPtr& changes) {
  const BatchPtr log =
      sql::ToChangelog(changes, changes->num_columns() - static_cast<int>(ChangeColumns(Mode::kCommits).size()));
  const int64_t rows = log->num_rows();
  arrow::StringBuilder operations;
  for (const auto type : static_cast<const arrow::StringArray&>(*log->columns()[2]))
    Check(operations.Append(type == "insert" ? "c" : type.value().substr(0, 1)));
  const auto text = [rows](std::string_view value) { return Repeat({std::string(value)}, arrow::utf8(), rows); };
  const auto millis = [rows](Timestamp time) { return Repeat({ToUnixMillis(time)}, arrow::int64(), rows); };
  const Timestamp committed(std::chrono::microseconds(ValueAt(*log->column(4), 0).integer()));
  const ArrayPtr source = Unwrap(arrow::StructArray::Make(
      {text("lakewake"), text(table.format()), text(ShortName(table.location())), log->column(3), millis(committed)},
      std::vector<std::string>{"connector", "format", "table", "commit_version", "ts_ms"}));
  const ArrayPtr envelope = Unwrap(
      arrow::StructArray::Make({log->column(0), log->column(1), source, Unwrap(operations.Finish()), millis(Now())},
                               std::vector<std::string>{"before", "after", "source", "op", "ts_ms"}));
  return Unwrap(arrow::RecordBatch::FromStructArray(envelope));
}

}  // namespace lakewake::pipelines
