// The target's position alone decides what happens next, so a new process does what a dead one would have done.
//
//   no position                    copy the newest version, piece by piece
//   a copy is under way            go on with it, at its version
//   behind                         write the changes
//   the changes cannot be had,     stop if the target cannot be compared; else start a copy afresh if it was
//   or would leave wrong rows      unfinished; else repair the target
//
// A target that cannot be compared is sent all rows again if only a change of columns has left them stale.
#include "lakewake/sinks/sync.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lakewake/base/interrupt.h"
#include "lakewake/base/printable.h"
#include "lakewake/sinks/position.h"
#include "lakewake/sinks/recorded_layout.h"

namespace lakewake::sinks {
namespace {

// No changes lead from the target's rows to the source's.
class BrokenTrail : public HistoryError {
 public:
  using HistoryError::HistoryError;
};

void CountChanges(const arrow::Array& column, SyncProgress& totals) {
  const auto& types = dynamic_cast<const arrow::StringArray&>(column);
  for (int64_t row = 0; row < types.length(); ++row) {
    const std::string_view type = types.GetView(row);
    totals.rows_inserted += type == "insert" ? 1 : 0;
    totals.rows_deleted += type == "delete" ? 1 : 0;
    totals.rows_updated += type == "update_postimage" ? 1 : 0;
  }
}

}  // namespace

class Syncer::State {
 public:
  State(std::function<SinkPtr()> make_sink, SyncReports reports, SyncOptions options)
      : make_sink_(std::move(make_sink)), reports_(std::move(reports)), options_(options) {}

  SyncProgress CatchUp(Source& source) {
    source_ = &source;
    committed_ = totals_ = {};
    is_recovering_ = false;
    try {
      newest_ = source.Newest();
      if (!sink_ || std::chrono::steady_clock::now() - last_heard_ >= options_.reopen_after) Connect();
      AdvanceOrRecover();
      // The last commit may have been another process's, or have lost its reply.
      Hold(stored_->reached);
    } catch (...) {
      sink_.reset();
      throw;
    }
    // The open sink would go on taking over.
    if (std::exchange(options_.takes_over, false)) sink_.reset();
    return committed_;
  }

 private:
  using Phase = StoredPosition::Phase;
  using Stage = SyncProgress::Stage;

  void Connect() {
    sink_.reset();
    sink_ = make_sink_();
    traits_ = sink_->traits();
    const std::optional<std::string> text = sink_->Open([this](const std::string& seen) { Admit(seen); });
    how_to_start_again_ = sink_->HowToStartAgain();
    last_heard_ = std::chrono::steady_clock::now();
    is_writing_ = false;
    stored_.reset();
    if (text) stored_ = Decode(*text);
  }

  StoredPosition Decode(const std::string& text) const {
    try {
      return DecodePosition(text);
    } catch (const UnsupportedError&) {
      throw;
    } catch (const Error& error) {
      throw Error(WithRemedy(error.what()));
    }
  }

  // Refuses another source, and another key while the target's key is still there. Subtler cases show in the changes.
  void Admit(const std::string& position) {
    if (!traits_.mirrors_source || options_.takes_over) return;
    how_to_start_again_ = sink_->HowToStartAgain();
    stored_ = Decode(position);
    if (!stored_->IsOf(newest_, source_->Stamp())) {
      RequireSuccessor();
      return;
    }
    source_->Recall(stored_->layout);
    const SinkLayout layout = source_->NewestLayout(traits_);
    if (stored_->FindsKeyColumnsIn(layout) && !stored_->HasKeyColumnsOf(layout) && !stored_->HasKeyNamesOf(layout))
      RequireNewKeyAllowed(layout);
  }

  void AdvanceOrRecover() {
    try {
      Advance();
    } catch (const BrokenTrail& error) {
      Recover<HistoryError>(error.what());
    } catch (const TargetDriftError& error) {
      Recover<TargetDriftError>(error.what());
    }
  }

  void Advance() {
    if (!stored_) Start();
    if (traits_.mirrors_source && !stored_->IsOf(newest_, source_->Stamp())) throw BrokenTrail(RequireSuccessor());
    for (;;) {
      CheckInterrupt();
      source_->Recall(stored_->layout);
      if (stored_->phase != Phase::kFollowing) {
        WriteNextPiece();
      } else if (!WriteNextChanges()) {
        if (!stored_->has_stale_rows) return;
        stored_->has_stale_rows = false;
        stored_->phase = Phase::kResending;
      }
    }
  }

  void Start() {
    const std::optional<std::string> doubted = sink_->DoubtedPosition();
    if (!doubted || options_.takes_over) {
      CopyAfresh();
      return;
    }
    stored_ = Decode(*doubted);
    RequireNotAhead();
    RequireKeyOfNewest();
    is_recovering_ = true;
    Repair();
  }

  void CopyAfresh() {
    const SourceStep piece = source_->PieceOf(newest_, "", traits_);
    Hold(newest_);
    WritePiece(piece, SinkWrite::kFirstPiece, {.phase = Phase::kCopying});
    while (stored_->phase == Phase::kCopying) WriteNextPiece();
  }

  void WriteNextPiece() {
    const SourceStep piece = Read([this] { return source_->PieceOf(stored_->reached, stored_->next_piece, traits_); });
    StoredPosition next = CheckedFor(piece);
    if (traits_.can_compare && !stored_->layout.Matches(piece.layout))
      throw BrokenTrail(fmt::format("The columns of '{}' have changed.", piece.layout.source_name));
    WritePiece(piece, SinkWrite::kPiece, std::move(next));
  }

  void WritePiece(const SourceStep& piece, SinkWrite write, StoredPosition next) {
    totals_.stage = Stage::kCopy;
    int64_t& count = next.phase == Phase::kCopying ? totals_.rows_inserted : totals_.rows_updated;
    Pour(piece, write, [&count](const arrow::RecordBatch& batch) { count += batch.num_rows(); });
    next.next_piece = piece.next_piece;
    if (piece.next_piece.empty()) next.phase = Phase::kFollowing;
    Commit(piece, std::move(next), piece.next_piece.empty());
  }

  // False if the target lacks nothing.
  bool WriteNextChanges() {
    const SourceStep step = Read([this] { return source_->ChangesAfter(stored_->reached, traits_); });
    if (step.reached == stored_->reached && stored_->layout.Matches(step.layout)) return false;
    StoredPosition next = traits_.mirrors_source ? CheckedFor(step) : StoredPosition();
    if (step.layout_after_commit) sink_->Foresee(*step.layout_after_commit);
    totals_.stage = Stage::kChanges;
    totals_.share_done.reset();
    Pour(step, SinkWrite::kChanges, [&](const arrow::RecordBatch& batch) {
      CountChanges(*batch.column(batch.num_columns() - (traits_.takes_each_commit ? 4 : 1)), totals_);
    });
    Commit(step, std::move(next), false);
    return true;
  }

  // Makes sure that the step may follow the stored position, and returns that position with what the step adds to it.
  StoredPosition CheckedFor(const SourceStep& step) {
    RequireNotAhead();
    if (!stored_->HasKeyColumnsOf(step.layout)) {
      if (!stored_->HasKeyNamesOf(step.layout)) throw BrokenTrail(RequireNewKeyAllowed(step.layout));
      if (!step.replaces_all_rows)
        throw BrokenTrail(fmt::format("The key of '{}' has been replaced by other columns.", step.layout.source_name));
    }
    StoredPosition next = *stored_;
    const std::string reason = Read([&] { return WhyRowsGoStale(stored_->layout, step, traits_); });
    if (reason.empty() || next.has_stale_rows) return next;
    // Without a key, a row that is sent again would count twice.
    if (traits_.can_compare || step.layout.key.empty()) throw BrokenTrail(reason);
    Warn(reason + " All rows will be sent again.");
    next.has_stale_rows = true;
    return next;
  }

  void RequireNotAhead() {
    if (traits_.mirrors_source && !options_.takes_over) stored_->RequireNotAheadOf(newest_, source_->Stamp());
  }

  // These two throw unless the target may be overwritten, and then return the reason to do so.
  std::string RequireSuccessor() {
    const SinkLayout layout = source_->NewestLayout(traits_);
    if (stored_->IsReplacedBy(layout, source_->Stamp()))
      return fmt::format("'{}' has been replaced since the target was synced.", layout.source_name);
    const std::string reason = fmt::format("The target was synced from another source, '{}', and not from this '{}'.",
                                           stored_->source_name, layout.source_name);
    return RequireTakeOver(reason, "Choose another target");
  }

  std::string RequireNewKeyAllowed(const SinkLayout& layout) const {
    return RequireTakeOver(stored_->DescribeOtherKey(layout), "Keep to the target's key");
  }

  std::string RequireTakeOver(const std::string& reason, std::string_view remedy) const {
    if (options_.takes_over) return reason;
    if (!traits_.can_compare) throw Error(WithRemedy(fmt::format("{} {}, or start again.", reason, remedy)));
    throw Error(fmt::format("{} {}, or take this one over (--take-over), which overwrites its rows.", reason, remedy));
  }

  template <typename Failure>
  void Recover(const std::string& reason) {
    is_recovering_ = true;
    totals_ = committed_;
    if (is_writing_) Connect();
    if (stored_) RequireNotAhead();
    // Such a sink cannot take back an unfinished copy either, since its readers have seen the pieces.
    if (stored_ && !traits_.can_compare) throw Failure(WithRemedy(reason));
    if (stored_) RequireKeyOfNewest();
    if (!stored_ || stored_->phase == Phase::kCopying) {
      Warn(reason + " The first copy has to start afresh.");
      CopyAfresh();
    } else {
      Warn(reason + " The target is compared with the source, and repaired.");
      Repair();
    }
  }

  void RequireKeyOfNewest() {
    const bool is_same_source = stored_->IsOf(newest_, source_->Stamp());
    if (!is_same_source) RequireSuccessor();
    const SinkLayout layout = source_->NewestLayout(traits_);
    if (!(is_same_source && stored_->HasKeyColumnsOf(layout)) && !stored_->HasKeyNamesOf(layout))
      RequireNewKeyAllowed(layout);
  }

  void Repair() {
    totals_.stage = Stage::kRepair;
    SourceStep piece = source_->PieceOf(newest_, "", traits_);
    for (;; piece = source_->PieceOf(newest_, piece.next_piece, traits_)) {
      Pour(piece, SinkWrite::kAllRows, [](const arrow::RecordBatch& /*batch*/) {});
      if (piece.next_piece.empty()) break;
    }
    const SinkDifferences differences = sink_->Compare();
    totals_.rows_inserted += differences.missing;
    totals_.rows_updated += differences.different;
    totals_.rows_deleted += differences.extra;
    StoredPosition next;
    if (stored_->IsOf(newest_, source_->Stamp())) next.layout = stored_->layout;
    Commit(piece, std::move(next), false);
  }

  // Writes a step's rows, in a new transaction unless one is open.
  void Pour(const SourceStep& step, SinkWrite write, const std::function<void(const arrow::RecordBatch&)>& count) {
    std::ranges::for_each(step.warnings, [this](const std::string& warning) { Warn(warning); });
    // Most of a net change's work comes before its first row, and the target's transaction should not wait for that.
    BatchPtr batch = Read(step.rows);
    if (!std::exchange(is_writing_, true)) sink_->Begin(step.layout, write);
    for (; batch; batch = Read(step.rows)) {
      CheckInterrupt();
      sink_->Write(batch);
      count(*batch);
      if (step.share_read) totals_.share_done = step.share_read();
      if (reports_.progress) reports_.progress(totals_);
    }
    totals_.share_done = step.share_done;
  }

  void Commit(const SourceStep& step, StoredPosition next, bool ends_copy) {
    next.reached = step.reached;
    next.source_name = Printable(step.layout.source_name);
    next.stamp = source_->Stamp();
    next.layout = next.layout.Then(step.layout);
    sink_->Commit(EncodePosition(next), ends_copy);
    if (const std::optional<SinkDifferences> repaired = ends_copy ? sink_->RepairedByCopy() : std::nullopt)
      totals_ = {Stage::kRepair, repaired->missing, repaired->different, repaired->extra, totals_.share_done};
    is_writing_ = false;
    last_heard_ = std::chrono::steady_clock::now();
    stored_ = std::move(next);
    committed_ = totals_;
    held_.reset();
    Hold(stored_->reached);
    if (reports_.progress) reports_.progress(totals_);
  }

  // Runs a call of the source. Its failure breaks the trail, unless starting from the newest version would meet it too.
  template <typename Call>
  std::invoke_result_t<Call> Read(const Call& call) {
    const bool is_on_trail = stored_ && !is_recovering_;
    try {
      return call();
    } catch (const HistoryError& error) {
      if (!is_on_trail) throw;
      throw BrokenTrail(error.what());
    } catch (const FileError& error) {
      if (!is_on_trail || stored_->reached == newest_) throw;
      throw BrokenTrail(error.what());
    }
  }

  void Hold(const SourcePosition& position) {
    if (reports_.holds && held_ != position) reports_.holds(position);
    held_ = position;
  }

  void Warn(const std::string& message) const {
    if (reports_.warn) reports_.warn(message);
  }

  std::string WithRemedy(const std::string& reason) const {
    return how_to_start_again_.empty() ? reason : reason + ' ' + how_to_start_again_;
  }

  std::function<SinkPtr()> make_sink_;
  SyncReports reports_;
  SyncOptions options_;
  std::optional<SourcePosition> held_;

  // Of the open sink.
  SinkPtr sink_;
  Sink::Traits traits_;
  std::string how_to_start_again_;
  std::optional<StoredPosition> stored_;
  std::chrono::steady_clock::time_point last_heard_;
  bool is_writing_ = false;

  // Of the running CatchUp.
  Source* source_ = nullptr;
  SourcePosition newest_;
  bool is_recovering_ = false;
  SyncProgress totals_;
  SyncProgress committed_;
};

Syncer::Syncer(std::function<SinkPtr()> make_sink, SyncReports reports, SyncOptions options)
    : state_(std::make_unique<State>(std::move(make_sink), std::move(reports), options)) {}

Syncer::~Syncer() = default;

SyncProgress Syncer::CatchUp(Source& source) { return state_->CatchUp(source); }

}  // namespace lakewake::sinks
