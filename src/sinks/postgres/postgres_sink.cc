// Changes and repairs go by COPY into a temporary table. Only then does the transaction take the writer's lock, check
// that the sink's record is still its own, change the target and store the new position. The pieces of a first copy go
// straight into a hidden table, under the same lock and check.
//
// The newest copy of a sink wins: Open writes the record, which fails the next check of any older one. So nobody has to
// tell a live rival from the session of a client that was killed.
#include "lakewake/sinks/postgres/postgres_sink.h"

#include <fmt/format.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/random.h"
#include "lakewake/sinks/postgres/column_changes.h"
#include "lakewake/sinks/postgres/connection.h"
#include "lakewake/sinks/postgres/row_copy.h"
#include "lakewake/sinks/postgres/row_statements.h"
#include "lakewake/sinks/postgres/sink_record.h"
#include "lakewake/sinks/postgres/target_table.h"
#include "lakewake/sinks/postgres/writer_lock.h"

namespace lakewake::sinks::postgres {
namespace {

// Deferring lets the user's deferrable constraints judge the finished version.
constexpr const char* kBeginWriting = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL DEFERRED";
// Stands before a position that no longer describes the rows.
constexpr std::string_view kDoubtedMark = "doubted:";
constexpr const char* kLockToRead = "ACCESS SHARE";

class PostgresSink : public Sink {
 public:
  PostgresSink(Settings options, TableName table, bool takes_over, SinkWarning warn)
      : options_(std::move(options)), name_(std::move(table)), takes_over_(takes_over), warn_(std::move(warn)) {}

  Traits traits() const override { return {.can_compare = true}; }

  std::optional<std::string> Open(const Admission& admit) override {
    Connect();
    connection_->Run(kBeginWriting);
    LockForWriting(*connection_, name_);
    CreateRecordsTable(*connection_, name_.schema);
    const std::optional<TableFacts> facts = InspectTable(*connection_, name_, kLockToRead);
    record_ = FindRecord(*connection_, name_, facts);
    if (facts && !takes_over_) RequireOwnOrEmpty(*connection_, record_, *facts);
    const std::string warning = ForgetUntrustedPosition(facts);
    if (has_position()) admit(record_.position);
    record_.writer = RandomUuid();
    StoreRecord(*connection_, record_);
    connection_->Run("COMMIT");
    if (!warning.empty() && warn_) warn_(warning);
    return has_position() ? std::optional(record_.position) : std::nullopt;
  }

  std::optional<std::string> DoubtedPosition() const override {
    return is_doubted() ? std::optional(record_.position.substr(kDoubtedMark.size())) : std::nullopt;
  }

  std::optional<std::string> OpenToCompare() override {
    Connect();
    connection_->Run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    compared_ = InspectTable(*connection_, name_, kLockToRead);
    record_ = FindRecord(*connection_, name_, compared_);
    only_compares_ = true;
    return !has_position() || record_.copy || !record_.table ? std::nullopt : std::optional(record_.position);
  }

  void Begin(const SinkLayout& layout, SinkWrite write) override {
    layout_.emplace(layout);
    write_ = write;
    if (only_compares_) return;
    // With no position to go by, the caller cannot tell whose rows it is about to replace.
    if (record_.position.empty() && !takes_over_ && record_.table &&
        record_.table->source_name != Printable(layout.source_name)) {
      throw Error(fmt::format(
          "'{}' in PostgreSQL holds the rows of '{}', and not of '{}'. Choose another table, or take it over with "
          "--take-over, which replaces its rows.",
          name_.shown(), record_.table->source_name, layout.source_name));
    }
    target_.emplace(*connection_, record_, *layout_, takes_over_);
  }

  void Write(const BatchPtr& rows) override {
    DiscardingRefusedCopy([&] {
      StartLoading();
      copy_->Send(*rows);
    });
  }

  SinkDifferences Compare() override {
    FinishLoading();
    if (!only_compares_) {
      TakeTurn();
      return target_->DifferencesToRepair(stage_);
    }
    RequireValidKeys(*connection_, *layout_, stage_);
    if (!compared_)
      return CompareRows(*connection_, *layout_, stage_,
                         {fmt::format("(TABLE {} LIMIT 0)", stage_.name), stage_.columns}, true);
    const RowTable target{name_.sql(), ComparableValues(*compared_, *layout_)};
    const bool is_unique = IsAsLeft(record_, compared_) && record_.table->key == layout_->KeyNames();
    return CompareRows(*connection_, *layout_, stage_, target, is_unique);
  }

  void Commit(const std::string& position, bool ends_copy) override {
    DiscardingRefusedCopy([&] {
      FinishLoading();
      TakeTurn();
      if (write_ == SinkWrite::kChanges) target_->Apply(stage_, counts_);
      if (write_ == SinkWrite::kAllRows) target_->Repair(stage_);
      if (is_piece() && ends_copy) repaired_ = target_->FinishCopy();
    });
    record_.position = position;
    StoreRecord(*connection_, record_);
    connection_->Run("COMMIT");
    is_loaded_ = has_turn_ = false;
  }

  std::optional<SinkDifferences> RepairedByCopy() const override { return repaired_; }

  std::string HowToStartAgain() const override {
    return fmt::format("To start again, drop or truncate the table '{}' in PostgreSQL.", name_.shown());
  }

 private:
  bool is_doubted() const { return record_.position.starts_with(kDoubtedMark); }
  bool has_position() const { return !record_.position.empty() && !is_doubted(); }
  bool is_piece() const { return write_ == SinkWrite::kFirstPiece || write_ == SinkWrite::kPiece; }

  void Connect() {
    connection_.emplace(options_);
    if (name_.schema.empty()) name_.schema = connection_->Run("SELECT current_schema()").only();
    if (name_.schema.empty())
      throw Error(fmt::format("PostgreSQL has no default schema for '{0}'. Write it like public.{0}.", name_.shown()));
  }

  // Returns what the user should hear about it, if anything.
  std::string ForgetUntrustedPosition(const std::optional<TableFacts>& facts) {
    if (record_.copy) {
      const std::optional<TableFacts> copy = InspectTable(*connection_, record_.copy_name(), kLockToRead);
      if (copy && record_.copy->Describes(*copy)) return "";
      DropCopy(*connection_, record_);
      return fmt::format("The unfinished copy for '{}' was changed by someone else, so it starts again.",
                         name_.shown());
    }
    if (record_.turn == 0) {
      const std::string renamed = RenamedTarget(*connection_, name_);
      if (renamed.empty()) return "";
      return fmt::format(
          "'{}' was renamed to '{}', which stays as it is. All rows are copied again under the old name.",
          name_.shown(), TableName{"", renamed}.shown());
    }
    if (record_.position.empty() || (!is_doubted() && IsAsLeft(record_, facts))) return "";
    const bool has_rows =
        record_.table && connection_->Run(fmt::format("SELECT EXISTS (TABLE {})", name_.sql())).only() == "t";
    record_.position = has_rows ? std::string(kDoubtedMark) + DoubtedPosition().value_or(record_.position) : "";
    if (!record_.table) return fmt::format("'{}' was dropped, so all rows are copied again.", name_.shown());
    return fmt::format("'{}' was truncated, restored or rewritten, so it is compared with all rows and repaired.",
                       name_.shown());
  }

  void TakeTurn() {
    if (std::exchange(has_turn_, true)) return;
    LockForWriting(*connection_, name_);
    RequireOwnTurn(*connection_, record_);
  }

  // It waits for the first rows, so that no transaction is open while the source looks for them.
  void StartLoading() {
    if (copy_) return;
    if (!only_compares_) connection_->Run(kBeginWriting);
    if (is_piece()) {
      TakeTurn();
      copy_.emplace(*connection_, *layout_,
                    write_ == SinkWrite::kPiece ? target_->ContinueCopy() : target_->StartCopy(), false);
    } else {
      PrepareStage();
      copy_.emplace(*connection_, *layout_, stage_, write_ == SinkWrite::kChanges);
    }
  }

  void FinishLoading() {
    if (is_loaded_) return;
    StartLoading();
    counts_ = copy_->Finish();
    copy_.reset();
    is_loaded_ = true;
  }

  // The table is kept from one transaction to the next, or each would leave dead rows in the server's catalog.
  void PrepareStage() {
    stage_ = {"pg_temp.lakewake_stage"};
    std::string definition;
    for (const Column& column : layout_->columns) {
      stage_.columns.push_back(fmt::format("c{}", stage_.columns.size()));
      definition += fmt::format("{} {}, ", stage_.columns.back(), column.type);
    }
    if (std::exchange(stage_definition_, definition) == definition) return;
    connection_->Run(
        fmt::format("DROP TABLE IF EXISTS {0}; CREATE TEMPORARY TABLE {0} ({1}{2} smallint) ON COMMIT DELETE ROWS",
                    stage_.name, definition, kActionColumn));
  }

  // A copy stays at the version with which it began. If that has a row to refuse, no correction of the source would
  // help.
  void DiscardingRefusedCopy(const std::function<void()>& work) {
    try {
      work();
    } catch (const DataError&) {
      if (write_ == SinkWrite::kPiece) BestEffort("removing an unfinished copy", [this] { DiscardCopy(); });
      throw;
    }
  }

  void DiscardCopy() {
    connection_.reset();  // It may be in the middle of a COPY.
    Connect();
    connection_->Run(kBeginWriting);
    LockForWriting(*connection_, name_);
    const std::string writer = record_.writer;
    record_ = FindRecord(*connection_, name_, InspectTable(*connection_, name_, kLockToRead));
    if (record_.writer != writer) return;
    DropCopy(*connection_, record_);
    StoreRecord(*connection_, record_);
    connection_->Run("COMMIT");
  }

  Settings options_;
  TableName name_;
  bool takes_over_;
  SinkWarning warn_;
  std::optional<Connection> connection_;
  SinkRecord record_;
  bool only_compares_ = false;
  std::optional<TableFacts> compared_;
  RowTable stage_;
  std::string stage_definition_;

  // Of the transaction.
  std::optional<Layout> layout_;
  SinkWrite write_ = SinkWrite::kChanges;
  std::optional<TargetTable> target_;
  std::optional<RowCopy> copy_;
  ActionCounts counts_;
  std::optional<SinkDifferences> repaired_;
  bool is_loaded_ = false;
  bool has_turn_ = false;
};

}  // namespace

SinkPtr MakePostgresSink(Settings options, TableName table, bool takes_over, SinkWarning warn) {
  return std::make_unique<PostgresSink>(std::move(options), std::move(table), takes_over, std::move(warn));
}

}  // namespace lakewake::sinks::postgres
