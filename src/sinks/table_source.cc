// A table as a sink's source. A net change and a copy are read in today's schema. Commits are read each in its own,
// and a last step without rows then leads to today's, which in Iceberg can change without a new version.
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/budget.h"
#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/diff/changes.h"
#include "lakewake/formats/iceberg/iceberg_table.h"
#include "lakewake/formats/iceberg/locate.h"
#include "lakewake/plan/readability.h"
#include "lakewake/sinks/commit_queries.h"
#include "lakewake/sinks/pieces.h"
#include "lakewake/sinks/query_rows.h"
#include "lakewake/sinks/recorded_layout.h"
#include "lakewake/sinks/remaining_rows.h"
#include "lakewake/sinks/sync.h"
#include "lakewake/storage/paths.h"
#include "lakewake/streams/put_back.h"

namespace lakewake::sinks {
namespace {

// The rows of a copy have their commit's columns, but no type of change.
BatchPtr WithoutChangeType(const BatchPtr& batch, size_t columns) {
  return batch ? Unwrap(batch->RemoveColumn(static_cast<int>(columns))) : nullptr;
}

// The rows of some commits. After those, each row that still has a key which they deleted comes as an insert.
SourceRows CommitsAndRemainingRows(Query query, const SinkLayout& layout) {
  const Step& last = query.plan.steps.back();
  auto search = [table = query.table, schema = query.schema, key = layout.key, version = last.to,
                 ordinal = last.ordinal + 1](const SoughtKeys& sought, BatchStore& found) {
    // An old commit's changes may outlast the other files of its version.
    try {
      FindRowsWithKeys(table, version, schema, key, sought, ordinal, found);
    } catch (const HistoryError&) {
      if (version == table->Newest()) throw;
    } catch (const FileError&) {
      if (version == table->Newest()) throw;
    }
  };
  return WithRemainingRows(RowsOf({std::move(query)}), layout, std::move(search));
}

class SourceTable : public Source {
 public:
  SourceTable(TablePtr table, std::string name, std::vector<std::string> key)
      : table_(std::move(table)),
        name_(std::move(name)),
        today_(table_->SchemaOf(std::nullopt)),
        key_names_(key.empty() ? today_.key : std::move(key)) {}

  SourcePosition Newest() override { return PositionAt(table_->Newest()); }

  SinkLayout NewestLayout(const Sink::Traits& traits) override { return LayoutOf(today_, traits); }

  void Recall(const RecordedLayout& layout) override { recalled_ = layout; }

  SourceStamp Stamp() override {
    SourceStamp stamp{ToHex(Sha256(ParentFolder(table_->location())).substr(0, 8)), table_->CountVersionsEver()};
    if (table_->format() == "iceberg") {
      stamp.metadata_number = iceberg::MetadataNumber(FileName(table_->metadata_location()));
      stamp.updated = iceberg::MetadataOf(*table_).updated;
    } else {
      stamp.updated = table_->Get(table_->Newest().value()).timestamp;
    }
    return stamp;
  }

  SourceStep ChangesAfter(const SourcePosition& from, const Sink::Traits& traits) override {
    SourceStep step{.layout = LayoutOf(today_, traits), .reached = Newest()};
    const Bound version = VersionOf(from);
    step.had_values = ValueTest(version, today_);
    if (version == table_->Newest() && from.partial.empty()) {
      step.rows = RowsOf({});
      return step;
    }
    if (traits.takes_each_commit) return NextCommits(from, traits);
    Query query = PrepareChanges(table_, OptionsAfter(version));
    step.warnings = query.plan.warnings;
    step.rows = RowsOf({std::move(query)});
    return step;
  }

  SourceStep PieceOf(const SourcePosition& position, const std::string& cursor, const Sink::Traits& traits) override {
    const Bound version = VersionOf(position);
    const Bound schema_of = SchemaToCopy(version);
    const Schema schema = table_->SchemaOf(schema_of);
    SourceStep step{.layout = LayoutOf(schema, traits), .reached = position, .had_values = ValueTest(version, schema)};
    if (!copy_ || copied_version_ != version) PlanCopy(version, schema_of, cursor);
    PieceCutter::Piece piece = copy_->At(cursor);
    step.next_piece = piece.next;
    step.share_done = piece.share_after;
    const std::shared_ptr<RowStream> stream =
        RunQuery({.table = table_,
                  .schema = schema,
                  .plan = {.steps = {std::move(piece.step)}},
                  .mode = traits.takes_each_commit ? std::optional(Mode::kCommits) : std::nullopt});
    step.rows = [stream, has_type = traits.takes_each_commit, columns = schema.columns.size()] {
      return has_type ? WithoutChangeType(stream->Next(), columns) : stream->Next();
    };
    step.share_read = [stream, before = piece.share_before, after = piece.share_after] {
      const Statistics& work = stream->statistics();
      const double share = static_cast<double>(work.work_done) / static_cast<double>(work.work_total + 1);
      return before + (after - before) * std::min(share, 1.0);
    };
    return step;
  }

 private:
  SourcePosition PositionAt(Bound version) const {
    return {{{table_->uuid(), version, NearestFirstFile(*table_, version)}}};
  }

  Bound VersionOf(const SourcePosition& position) const {
    if (position.offsets.size() != 1 || position.offsets.front().table_uuid != table_->uuid())
      throw HistoryError(fmt::format("The target's position is not one of table '{}'.", name_));
    const SourcePosition::Offset& offset = position.offsets.front();
    if (offset.version && !table_->Has(*offset.version)) {
      throw HistoryError(fmt::format("The target is at {} of table '{}', which has expired or is no longer there.",
                                     Describe(offset.version), name_));
    }
    if (WasPutBack(*table_, offset.version, offset.first_file)) {
      throw HistoryError(
          fmt::format("Table '{}' has been put back from a copy: its {} is not the one that the target has.", name_,
                      Describe(offset.version)));
    }
    return offset.version;
  }

  // The key's columns in today's schema. A name that the table has lost still means the column that the target knew.
  const std::vector<Field>& Key() {
    if (key_.size() == key_names_.size()) return key_;
    std::vector<Field> key;
    for (const std::string& name : key_names_) {
      const auto renamed = std::ranges::find(today_.columns, recalled_.LastingNameFor(name), LastingNameOf);
      const Field column =
          renamed != today_.columns.end() && !HasColumns(today_, {name}) ? *renamed : today_.Resolve(name);
      if (column.role == Field::Role::kPathStep)
        throw UnsupportedError(fmt::format("'{}' lies inside a column, and a sink's key needs whole columns.", name));
      if (FindSameField(key, column) != nullptr)
        throw UsageError(fmt::format("Column '{}' is listed twice. List it once.", name));
      key.push_back(column);
    }
    return key_ = std::move(key);
  }

  SinkLayout LayoutOf(const Schema& schema, const Sink::Traits& traits) {
    SinkLayout layout{name_, std::string(table_->format()), schema.columns};
    if (traits.needs_key && Key().empty()) {
      throw UsageError(fmt::format(
          "This sink needs a key, and table '{}' declares none. Name the columns that identify a row, as in --key id.",
          name_));
    }
    for (const Field& column : Key()) {
      const Field* same = FindSameField(schema.columns, column);
      if (same == nullptr) same = FindColumn(schema.columns, column.name);
      if (same == nullptr) {
        throw HistoryError(fmt::format("Table '{}' lacked the key's column '{}' in a version that the target needs.",
                                       name_, column.name));
      }
      layout.key.push_back(same - schema.columns.data());
    }
    // A first copy would take such a column, and the first change would then fail.
    for (const auto& added : ChangeColumns(traits.takes_each_commit ? Mode::kCommits : Mode::kNet)) {
      if (std::ranges::count(schema.columns, added->name(), &Field::name) > 0) {
        throw UnsupportedError(fmt::format("Table '{}' has a column '{}', and its changes need that name. Rename it.",
                                           name_, added->name()));
      }
    }
    return layout;
  }

  // Row lineage would pair two rows that the target knows by different keys, or by none.
  ChangeOptions OptionsAfter(Bound version) {
    ChangeOptions options{.from = VersionText(version), .identity = Key().empty() ? Identity::kValue : Identity::kAuto};
    for (const Field& column : Key()) options.key.push_back(column.name);
    return options;
  }

  // Old rows have values in a new column if it has a default, or if it was dropped and has been restored. Only the rows
  // can say. A file that lacks the column costs no more than its footer.
  std::function<bool(const std::vector<size_t>&)> ValueTest(Bound version, const Schema& schema) const {
    return [table = table_, version, schema](const std::vector<size_t>& places) {
      Schema asked;
      for (const size_t place : places) asked.columns.push_back(schema.columns[place]);
      try {
        const auto rows = RunQuery({.table = table,
                                    .schema = asked,
                                    .plan = PlanChanges(*table, {std::nullopt, version}, {.schema_of = version})});
        const auto has_value = [](const ArrayPtr& column) { return column->null_count() < column->length(); };
        while (const BatchPtr batch = rows->Next()) {
          CheckInterrupt();
          if (std::ranges::any_of(batch->columns(), has_value)) return true;
        }
        return false;
      } catch (const FileError&) {
        return true;
      }
    };
  }

  // An older version is read in its own schema if that is the one which the target has.
  Bound SchemaToCopy(Bound version) const {
    bool has_own = false;
    if (version && version != table_->Newest())
      Succeeds([&] { has_own = recalled_.HasColumns(table_->SchemaOf(version).columns); });
    return has_own && !recalled_.HasColumns(today_.columns) ? version : std::nullopt;
  }

  void PlanCopy(Bound version, Bound schema_of, const std::string& cursor) {
    Plan plan = PlanChanges(*table_, {std::nullopt, version}, {.schema_of = schema_of});
    PieceCutter cutter;
    cutter.Add(plan.steps.empty() ? Step() : std::move(plan.steps.front()), {});
    if (version != table_->Newest() && table_->VacuumsListedVersions() &&
        !AllExist(*table_, cutter.TasksFrom(cursor))) {
      throw HistoryError(
          fmt::format("The target is at {} of table '{}', which has expired: its files have been vacuumed.",
                      Describe(version), name_));
    }
    copy_ = std::move(cutter);
    copied_version_ = version;
  }

  // As many commits of one schema as make a piece, or a piece of one commit.
  SourceStep NextCommits(const SourcePosition& from, const Sink::Traits& traits) {
    const Bound version = from.offsets.front().version;
    if (commits_.empty() || planned_from_ != from) {
      commits_ = SplitIntoCommits(PlanCommitsInOwnSchemas(table_, OptionsAfter(version), today_));
      large_commit_.reset();
    }
    planned_from_.reset();
    if (commits_.empty()) {
      throw HistoryError(fmt::format("The target has a part of a commit after {} of table '{}', which was rolled back.",
                                     Describe(version), name_));
    }
    const PlannedCommit& first = commits_.front();
    SourceStep step{.replaces_all_rows = first.parts.size() > 1};
    if (step.replaces_all_rows) step.layout_after_commit = LayoutOf(first.parts.back().query->schema, traits);
    const bool is_cut = step.replaces_all_rows || !from.partial.empty() || first.weight() > PieceWeight();
    Query query = is_cut ? TakePieceOfCommit(from, traits, step) : TakeWholeCommits(step);
    step.layout = LayoutOf(query.schema, traits);
    step.had_values = ValueTest(version, query.schema);
    if (traits.needs_remaining_rows && !step.replaces_all_rows) {
      step.rows = CommitsAndRemainingRows(std::move(query), step.layout);
    } else {
      step.rows = RowsOf({std::move(query)});
    }
    planned_from_ = step.reached;
    return step;
  }

  Query TakeWholeCommits(SourceStep& step) {
    const std::shared_ptr<const Query> shared = commits_.front().parts.front().query;
    Query query = *shared;
    for (int64_t room = PieceWeight(); !commits_.empty(); commits_.pop_front()) {
      PlannedCommit& commit = commits_.front();
      room -= commit.weight();
      if (!query.plan.steps.empty() && (room < 0 || commit.parts.front().query != shared)) break;
      query.plan.steps.push_back(std::move(commit.parts.front().step));
      std::ranges::move(commit.warnings, std::back_inserter(step.warnings));
    }
    step.reached = PositionAt(query.plan.steps.back().to);
    return query;
  }

  Query TakePieceOfCommit(const SourcePosition& from, const Sink::Traits& traits, SourceStep& step) {
    PlannedCommit& commit = commits_.front();
    if (!large_commit_) {
      PieceCutter cutter;
      for (const PlannedCommit::Part& part : commit.parts) {
        const SinkLayout layout = LayoutOf(part.query->schema, traits);
        std::vector<Field> key;
        for (const size_t place : layout.key) key.push_back(layout.columns[place]);
        cutter.Add(part.step, key);
      }
      large_commit_ = std::move(cutter);
    }
    PieceCutter::Piece piece = large_commit_->At(from.partial);
    Query query = *commit.parts[piece.part].query;
    query.plan.steps.push_back(std::move(piece.step));
    step.warnings = std::exchange(commit.warnings, {});
    step.reached = piece.next.empty() ? PositionAt(commit.version()) : from;
    step.reached.partial = piece.next;
    if (piece.next.empty()) {
      commits_.pop_front();
      large_commit_.reset();
    }
    return query;
  }

  TablePtr table_;
  std::string name_;
  Schema today_;
  std::vector<std::string> key_names_;
  std::vector<Field> key_;
  RecordedLayout recalled_;

  // Plans are kept from one transaction to the next.
  std::optional<PieceCutter> copy_;
  Bound copied_version_;
  std::deque<PlannedCommit> commits_;
  std::optional<SourcePosition> planned_from_;  // Where `commits_` start.
  std::optional<PieceCutter> large_commit_;     // The first of `commits_`, if that goes in pieces.
};

}  // namespace

std::unique_ptr<Source> TableSource(TablePtr table, std::string name, std::vector<std::string> key) {
  return std::make_unique<SourceTable>(std::move(table), std::move(name), std::move(key));
}

}  // namespace lakewake::sinks
