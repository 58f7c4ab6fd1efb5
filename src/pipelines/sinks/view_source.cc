// A view has no files to cut a first copy by. So its rows are sorted, and a piece starts after a number of rows. A run
// that goes on from another's piece evaluates the view at the same versions, and passes over that many.
#include "lakewake/pipelines/sinks/view_source.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "lakewake/base/budget.h"
#include "lakewake/base/crypto.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/sinks/pieces.h"
#include "lakewake/sinks/remaining_rows.h"
#include "lakewake/streams/freshness.h"
#include "lakewake/streams/put_back.h"
#include "lakewake/write/batch_store.h"

namespace lakewake::pipelines {
namespace {

// Reads sorted rows a piece at a time.
class SortedRows {
 public:
  SortedRows(sinks::SourcePosition position, sql::ViewReader::Batches batches)
      : position_(std::move(position)), batches_(std::move(batches)), ahead_(batches_()) {}

  bool CanReach(const sinks::SourcePosition& position, int64_t row) const {
    return position == position_ && (row >= taken_ || row == piece_start_);
  }
  bool has_more() const { return ahead_ != nullptr; }
  int64_t taken() const { return taken_; }

  // At least one row, if there is one. The latest piece can be had again, since callers also ask for one just to see
  // its columns.
  std::shared_ptr<const BatchStore> PieceAt(int64_t row) {
    if (row == piece_start_) return piece_;
    piece_start_.reset();
    piece_ = std::make_shared<BatchStore>(MemoryBudget() / 8);
    while (has_more() && taken_ < row) Take(row - taken_);
    for (int64_t room = sinks::PieceWeight(); has_more() && room > 0;) {
      const int64_t row_bytes = BytesOf(*ahead_) / ahead_->num_rows() + 1;
      const BatchPtr rows = Take(room / row_bytes + 1);
      piece_->Append(rows);
      room -= rows->num_rows() * row_bytes;
    }
    piece_start_ = row;
    return piece_;
  }

 private:
  BatchPtr Take(int64_t most_rows) {
    CheckInterrupt();
    BatchPtr rows = ahead_->Slice(0, most_rows);
    taken_ += rows->num_rows();
    ahead_ = rows->num_rows() < ahead_->num_rows() ? ahead_->Slice(most_rows) : batches_();
    return rows;
  }

  sinks::SourcePosition position_;
  sql::ViewReader::Batches batches_;
  BatchPtr ahead_;
  int64_t taken_ = 0;
  std::shared_ptr<BatchStore> piece_;
  std::optional<int64_t> piece_start_;
};

// Adds as many of a commit's change columns as there are `values`. Null stays null.
BatchPtr WithLastChangeColumns(BatchPtr batch, const Literal::Items& values) {
  const auto fields = ChangeColumns(Mode::kCommits);
  for (size_t i = 0; batch && i < values.size(); ++i) {
    const auto& field = fields.at(fields.size() - values.size() + i);
    batch = Unwrap(batch->AddColumn(batch->num_columns(), field, Repeat(values[i], field->type(), batch->num_rows())));
  }
  return batch;
}

class ViewAsSource final : public sinks::Source {
 public:
  ViewAsSource(std::shared_ptr<sql::ViewReader> view, std::string name, std::vector<size_t> key)
      : view_(std::move(view)), layout_{std::move(name), "view", view_->traits().columns, std::move(key)} {
    constexpr size_t kDigestBytes = 16;
    for (const sql::NamedTable& source : view_->traits().sources)
      newest_.offsets.push_back(
          {source.table->uuid(), source.table->Newest(), NearestFirstFile(*source.table, source.table->Newest())});
    const std::string definition = fmt::format("{} {}", fmt::join(layout_.key, ","), view_->traits().definition);
    newest_.definition = ToHex(Sha256(definition).substr(0, kDigestBytes));
  }

  sinks::SourcePosition Newest() override { return newest_; }

  sinks::SourceStep ChangesAfter(const sinks::SourcePosition& from, const sinks::Sink::Traits& traits) override {
    copy_.reset();
    if (from == newest_) return StepTo(newest_, [] { return BatchPtr(); }, traits);
    sinks::SourceStep step =
        StepTo(newest_, view_->Changes(VersionsAt(from), VersionsAt(newest_), layout_.key), traits);
    if (traits.needs_remaining_rows && !HasNaturalKey()) {
      step.rows = sinks::WithRemainingRows(
          std::move(step.rows), layout_,
          [this](const sinks::SoughtKeys& sought, BatchStore& found) { FindRowsWithKeys(sought, found); });
    }
    return step;
  }

  sinks::SourceStep PieceOf(const sinks::SourcePosition& position, const std::string& piece,
                            const sinks::Sink::Traits& traits) override {
    const std::optional<int64_t> first_row = piece.empty() ? 0 : ParseInteger(piece);
    if (!first_row) throw HistoryError(fmt::format("The unfinished copy is not one of view {}.", layout_.source_name));
    if (!copy_ || !copy_->CanReach(position, *first_row))
      copy_.emplace(position, view_->RowsAt(VersionsAt(position), layout_.key));
    const auto next_batch = [rows = copy_->PieceAt(*first_row), next = size_t{0}]() mutable {
      return next < rows->size() ? rows->At(next++) : nullptr;
    };
    sinks::SourceStep step = StepTo(position, next_batch, traits);
    if (copy_->has_more()) step.next_piece = std::to_string(copy_->taken());
    return step;
  }

  sinks::SinkLayout NewestLayout(const sinks::Sink::Traits& traits) override {
    return StepTo(Newest(), nullptr, traits).layout;
  }

  sinks::SourceStamp Stamp() override {
    sinks::SourceStamp stamp;
    for (const sql::NamedTable& source : view_->traits().sources)
      stamp.versions_ever += source.table->CountVersionsEver();
    return stamp;
  }

 private:
  std::vector<Bound> VersionsAt(const sinks::SourcePosition& position) const {
    if (position.definition != newest_.definition || position.offsets.size() != newest_.offsets.size())
      throw HistoryError(
          fmt::format("The query, the columns or the key of view {} have changed.", layout_.source_name));
    std::vector<Bound> versions;
    for (const sql::NamedTable& source : view_->traits().sources) {
      const sinks::SourcePosition::Offset& offset = position.offsets[versions.size()];
      if (IsAnotherTable(*source.table,
                         {.uuid = offset.table_uuid, .version = offset.version, .first_file = offset.first_file}))
        throw HistoryError(fmt::format("The table {} of view {} was replaced.", source.name, layout_.source_name));
      if (offset.version) source.table->RequireReadable(source.table->Get(*offset.version).id, std::nullopt);
      versions.push_back(offset.version);
    }
    return versions;
  }

  // The time of the latest commit that the position holds.
  std::optional<Timestamp> TimeOf(const sinks::SourcePosition& position) const {
    std::optional<Timestamp> latest;
    for (size_t i = 0; i < position.offsets.size(); ++i) {
      if (const Bound version = position.offsets[i].version)
        latest = std::max<std::optional<Timestamp>>(latest, view_->traits().sources[i].table->Get(*version).timestamp);
    }
    return latest;
  }

  Literal::Items CommitValues(const sinks::SourcePosition& position, int64_t ordinal) const {
    return {{}, TimeOrNull(TimeOf(position).value_or(Now())), {ordinal}};
  }

  bool HasNaturalKey() const {
    const std::vector<size_t>& natural = view_->traits().key;
    return !natural.empty() &&
           std::ranges::all_of(natural, [this](size_t place) { return std::ranges::count(layout_.key, place) > 0; });
  }

  // The rows come as the inserts of a commit of their own.
  void FindRowsWithKeys(const sinks::SoughtKeys& sought, BatchStore& found) const {
    Literal::Items values = CommitValues(newest_, 1);
    values.insert(values.begin(), {std::string("insert")});
    for (const auto rows = view_->UnsortedRowsAt(VersionsAt(newest_)); const BatchPtr batch = rows();) {
      if (const BatchPtr picked = sought.Among(batch, layout_.key)) found.Append(WithLastChangeColumns(picked, values));
    }
  }

  sinks::SourceStep StepTo(const sinks::SourcePosition& reached, sinks::SourceRows rows,
                           const sinks::Sink::Traits& traits) const {
    if (!traits.takes_each_commit) return {.layout = layout_, .reached = reached, .rows = std::move(rows)};
    const auto with_commit = [rows = std::move(rows), commit = CommitValues(reached, 0)] {
      return WithLastChangeColumns(rows(), commit);
    };
    return {.layout = layout_, .reached = reached, .rows = with_commit};
  }

  std::shared_ptr<sql::ViewReader> view_;
  sinks::SinkLayout layout_;
  sinks::SourcePosition newest_;
  std::optional<SortedRows> copy_;
};

}  // namespace

std::unique_ptr<sinks::Source> ViewSource(std::shared_ptr<sql::ViewReader> view, std::string name,
                                          std::vector<size_t> key) {
  return std::make_unique<ViewAsSource>(std::move(view), std::move(name), std::move(key));
}

}  // namespace lakewake::pipelines
