#include "lakewake/write/draft.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/diff/changes.h"
#include "lakewake/files/position_set.h"
#include "lakewake/formats/partition_text.h"
#include "lakewake/plan/file_diff.h"
#include "lakewake/write/data_writer.h"
#include "lakewake/write/replay.h"
#include "lakewake/write/tally.h"
#include "lakewake/write/version_marks.h"

namespace lakewake {
namespace {

// Whether files written for `old` are valid under `now`.
bool StillFit(const WriteRules& old, const WriteRules& now) {
  const auto fits = [&old](const Field& column) {
    const auto known = std::ranges::find(old.schema.columns, column.stable_name, &Field::stable_name);
    if (known == old.schema.columns.end()) {
      // Files that lack the column read as its initial default, so its default needs one.
      const bool has_default = !column.write_default.is_null() || !column.default_function.empty();
      return !column.is_required && (!has_default || !column.initial_default.is_null());
    }
    return known->type->Equals(column.type) && (known->is_required || !column.is_required);
  };
  const auto is_same = [&](const PartitionRule& a, const PartitionRule& b) {
    return a.transform == b.transform &&
           old.schema.columns[a.column].stable_name == now.schema.columns[b.column].stable_name;
  };
  return std::ranges::all_of(now.schema.columns, fits) &&
         std::ranges::equal(old.partitioning, now.partitioning, is_same) && old.keeps_row_ids == now.keeps_row_ids &&
         old.change_folder == now.change_folder && old.append_only_property == now.append_only_property &&
         old.why_no_marks == now.why_no_marks;
}

}  // namespace

Edit::Edit(std::string statement, Draft& draft)
    : operation(std::move(statement)), uncommitted(draft.uncommitted().Sibling()) {}

void Edit::Add(std::vector<NewFile> files) { std::ranges::move(files, std::back_inserter(added)); }

DeleteFilePtr InlineDeletes(const DataFile& file, const PositionSet& positions) {
  return std::make_shared<const DeleteFile>(DeleteFile{.kind = DeleteFile::Kind::kInlineVector,
                                                       .path = file.path,
                                                       .rows = positions.size(),
                                                       .vector = positions.ToVector()});
}

std::string StateOf(const LiveFile& live) {
  std::vector<std::string> deletes;
  deletes.reserve(live.deletes.size());
  for (const DeleteFilePtr& file : live.deletes) deletes.push_back(file->Identity());
  std::ranges::sort(deletes);
  return live.file->path + '\n' + Join(deletes, "\n");
}

Draft::Draft(TablePtr base, bool is_ours, std::vector<std::string> key, std::shared_ptr<WriteJournal> journal)
    : base_(std::move(base)),
      is_ours_(is_ours),
      key_(std::move(key)),
      journal_(std::move(journal)),
      writer_(base_->Writer(is_ours)),
      rules_(writer_->Rules()),
      uncommitted_(base_->storage(), journal_) {
  rules_.key = key_;
}

const std::vector<LiveFile>& Draft::BaseFiles() {
  if (!base_files_) base_files_ = base_->CompareFiles({}, base_->Newest()).after;
  return *base_files_;
}

std::vector<LiveFile> Draft::Files() {
  std::vector<LiveFile> files = BaseFiles();
  std::erase_if(files, [this](const LiveFile& live) { return removed_.contains(live.file->path); });
  for (const NewFile& added : added_) files.push_back({added.file});
  for (LiveFile& live : files) {
    const auto marks = marks_.find(live.file->path);
    if (marks == marks_.end()) continue;
    std::erase_if(live.deletes, std::not_fn(IsEquality));
    live.deletes.push_back(InlineDeletes(*live.file, *marks->second.positions));
  }
  return files;
}

Query Draft::Scan() {
  std::vector<ChangeTask> tasks;
  for (const LiveFile& live : Files()) tasks.push_back(WholeFile(live));
  Query query = Reading(std::move(tasks));
  query.names = {};
  query.note_read = [reads = reads_](const Predicate& filter) { reads->Add(filter); };
  return query;
}

Query Draft::Reading(std::vector<ChangeTask> tasks) const {
  return {.table = base_,
          .schema = rules_.schema,
          .plan = {.range = {{}, base_->Newest()},
                   .steps = {Step{.to = base_->Newest().value_or(VersionId()), .tasks = std::move(tasks)}}},
          .names = {.with_row_id = rules_.keeps_row_ids, .with_row_version = rules_.keeps_row_ids}};
}

void Draft::Apply(Edit& edit) {
  const bool takes_rows = !edit.removed.empty() || !edit.marked.empty();
  if (!takes_rows && edit.added.empty()) return;
  if (takes_rows && !edit.only_moves_rows && !rules_.append_only_property.empty()) {
    throw UnsupportedError(fmt::format("Table '{}' is append-only, so its rows cannot change. Unset '{}' first.",
                                       base_->location(), rules_.append_only_property));
  }
  std::set<std::string_view> paths;
  for (size_t i = 0; takes_rows && i < BaseFiles().size(); ++i) {
    if (const std::string& path = BaseFiles()[i].file->path; !paths.insert(path).second) {
      throw UnsupportedError(fmt::format(
          "Table '{}' lists the file '{}' twice, so its rows cannot be told apart. Copy them with CREATE TABLE AS.",
          base_->location(), path));
    }
  }
  NoteProvenance(edit);
  uncommitted_.Adopt(edit.uncommitted);
  for (const DataFilePtr& file : edit.removed) {
    marks_.erase(file->path);
    if (paths.contains(file->path)) removed_.insert(file->path);
    std::erase_if(added_, [&file](const NewFile& added) { return added.file == file; });
    uncommitted_.Discard(file->path);
  }
  for (const MarkedFile& marks : edit.marked) marks_[marks.file->path] = marks;
  std::ranges::move(edit.added, std::back_inserter(added_));
  operation_ = operation_.empty() || operation_ == edit.operation ? edit.operation : "WRITE";
  only_moves_rows_ &= edit.only_moves_rows;
  if (takes_rows && !edit.only_moves_rows) taking_operation_ = edit.operation;
  rests_on_reads_ |= edit.rests_on_reads;
  rests_on_all_rows_ |= edit.rests_on_all_rows;
  if (edit.rests_on_all_rows) reads_->Add({});
}

void Draft::NoteProvenance(const Edit& edit) {
  if (edit.operation == kUpkeepOperation) {
    author_.job = "upkeep";
  } else if (current_author_ != nullptr) {
    author_.Add(*current_author_);
  }
  if (!edit.only_moves_rows) tally_ = TallyOfBoth(tally_, edit.rows);
}

std::optional<RowTally> Draft::TallyIfCheap() {
  // Pipelines commit a MERGE often, and would feel even a short comparison.
  const int64_t most_bytes = operation_ == "MERGE" ? 256 << 10 : 4 << 20;
  const FileSets files{BaseFiles(), Files()};
  int64_t bytes = 0;
  for (const LiveFile& live : files.before) bytes += Touches(live) ? PlausibleSize(live.file->size_bytes) : 0;
  for (const NewFile& added : added_) bytes += added.file->size_bytes;
  if (bytes > most_bytes) return std::nullopt;
  const bool by_lineage = key_.empty() && rules_.keeps_row_ids;
  try {
    DeletedPositions positions(base_->storage());
    Query query = Reading(DiffFiles(files, by_lineage, positions));
    query.mode = Mode::kNet;
    query.names = {.output = std::vector<std::string>(), .key = key_};
    query.plan.steps.front().by_lineage = by_lineage;
    return TallyChanges(*RunQuery(std::move(query)));
  } catch (const Error&) {
    return std::nullopt;  // RESTORE must still be able to replace a damaged file.
  }
}

std::optional<int64_t> Draft::ReceiptOf(const std::string& name) const {
  return receipts_.contains(name) ? receipts_.at(name) : writer_->ReceiptOf(name);
}

void Draft::SetReceipt(const std::string& name, int64_t number) {
  if (current_author_ != nullptr) author_.Add(*current_author_);
  receipts_[name] = number;
  RelyOnReceipt(name);
}

void Draft::RelyOnReceipt(const std::string& name) {
  read_receipts_.insert(name);
  rests_on_reads_ = true;
}

std::optional<PreparedCommit> Draft::Prepare(const TablePtr& current, std::map<std::string, int64_t> receipts,
                                             UncommittedFiles& uncommitted) {
  const std::unique_ptr<TableWriter> later = current == base_ ? nullptr : current->Writer(is_ours_);
  if (later) {
    RequireCompatible(*current, *later);
    const bool must_move = !HasTouchedFilesAsTheyWere(*current);
    // An update or a delete need not see a rival's inserts, whether or not upkeep has since merged its files.
    if ((rests_on_reads_ || must_move) &&
        ChangesRowsSince(current, base_->Newest(), reads_->Filter(), rules_.schema, /*counts_inserts=*/rests_on_reads_))
      Conflict("changed rows that this one read");
    if (must_move) MoveOnto(current);
    if (empty() && receipts.empty()) return std::nullopt;
  }
  for (const auto& [name, number] : receipts_)
    receipts.emplace(name, number == kMarkAtCommit ? MarkOf(*current, current->Newest()) : number);
  if (!tally_) tally_ = TallyIfCheap();
  TableChange change{.operation = operation_.empty() ? "WRITE" : operation_,
                     .provenance = author_.With(tally_),
                     .added = added_,
                     .only_moves_rows = only_moves_rows_,
                     .receipts = std::move(receipts)};
  if (removed_.empty() && marks_.empty()) {
    change.is_blind_append = !rests_on_reads_ && !rests_on_all_rows_;
  } else {
    DescribeRemovals(*current, change);
    if (!rules_.change_folder.empty() && !only_moves_rows_) {
      change.change_files = WriteChangeFiles(uncommitted);
      // Without change files, readers of the feed would take the rewritten files for changes.
      change.only_moves_rows = change.change_files.empty();
    }
  }
  return (later ? later : writer_)->Prepare(change, uncommitted);
}

void Draft::RequireCompatible(const Table& current, const TableWriter& writer) const {
  if (current.uuid() != base_->uuid()) Conflict("replaced the table");
  if (!StillFit(rules_, writer.Rules())) Conflict("changed its columns or how it is written");
  if (rests_on_all_rows_ && ChangesRowsSince(current, base_->Newest())) Conflict("changed rows that this one read");
  for (const std::string& name : read_receipts_) {
    if (writer.ReceiptOf(name) != writer_->ReceiptOf(name))
      Conflict("applied changes, loaded files or replaced its rows first");
  }
}

bool Draft::Touches(const LiveFile& live) const {
  return removed_.contains(live.file->path) || marks_.contains(live.file->path);
}

bool Draft::HasTouchedFilesAsTheyWere(const Table& current) {
  if (removed_.empty() && marks_.empty()) return true;
  std::set<std::string> expected;
  for (const LiveFile& live : BaseFiles()) {
    if (Touches(live)) expected.insert(StateOf(live));
  }
  for (const LiveFile& live : current.CompareFiles({}, current.Newest()).after) {
    if (Touches(live)) expected.erase(StateOf(live));
  }
  return expected.empty();
}

void Draft::MoveOnto(const TablePtr& current) {
  Draft moved(current, is_ours_, key_, journal_);
  // The filters name columns by their places, which a dropped column shifts.
  const std::vector<Field>& columns = rules_.schema.columns;
  if (!std::ranges::equal(columns, moved.rules_.schema.columns | std::views::take(columns.size()), {},
                          &Field::stable_name, &Field::stable_name)) {
    reads_ = moved.reads_;
    reads_->Add({});
  }
  RowsToReplay rows{.files = {BaseFiles(), Files()}, .filter = reads_->Filter(), .operation = taking_operation_};
  for (const LiveFile& live : BaseFiles()) {
    if (Touches(live)) rows.touched.insert(live.file->path);
  }
  // A compaction has no rows to replay, and gives way to another.
  const bool has_moved = only_moves_rows_ ? !ChangesRowsSince(*current, base_->Newest()) : Replay(rows, moved);
  if (!has_moved) Conflict("changed a file that this one changes");
  for (const NewFile& added : added_) uncommitted_.Discard(added.file->path);
  uncommitted_.Adopt(moved.uncommitted_);
  base_ = current;
  writer_ = std::move(moved.writer_);
  rules_ = std::move(moved.rules_);
  base_files_ = std::move(moved.base_files_);
  added_ = std::move(moved.added_);
  removed_ = std::move(moved.removed_);
  marks_ = std::move(moved.marks_);
}

void Draft::DescribeRemovals(const Table& current, TableChange& change) {
  std::map<std::string, DeleteFilePtr> dropped;
  std::set<std::string> still_used;
  for (const LiveFile& live :
       &current == base_.get() ? BaseFiles() : current.CompareFiles({}, current.Newest()).after) {
    const bool is_removed = removed_.contains(live.file->path);
    const bool is_marked = marks_.contains(live.file->path);
    if (is_removed) change.removed.push_back(live);
    for (const DeleteFilePtr& file : live.deletes) {
      if (is_removed || (is_marked && !IsEquality(file))) {
        dropped[file->Identity()] = file;
      } else {
        still_used.insert(file->Identity());
      }
    }
  }
  for (const auto& [path, marks] : marks_) change.marked.push_back(marks);
  for (const auto& [identity, file] : dropped) {
    if (!still_used.contains(identity)) change.obsolete_deletes.push_back(file);
  }
}

std::vector<NewFile> Draft::WriteChangeFiles(UncommittedFiles& uncommitted) {
  DeletedPositions positions(base_->storage());
  std::map<std::string, std::vector<ChangeTask>> groups;
  for (const ChangeTask& task : DiffFiles({BaseFiles(), Files()}, false, positions))
    groups[ZonelessKey(*task.file)].push_back(task);
  std::vector<NewFile> written;
  for (const auto& [key, tasks] : groups) {
    Query query = Reading(tasks);
    query.mode = Mode::kNet;
    query.names = {.key = key_};
    DataWriter writer(rules_, uncommitted, DataWriter::Extras::kChangeType);
    writer.HideValues();  // These rows include old ones, which the user may have no right to read.
    for (const auto rows = RunQuery(std::move(query)); const BatchPtr batch = rows->Next();)
      writer.Write(batch->columns());
    std::ranges::move(WithPartitionTextOf(*tasks.front().file, writer.Finish()), std::back_inserter(written));
  }
  return written;
}

void Draft::Conflict(std::string_view what) const {
  throw ConflictError(
      fmt::format("Conflict in table '{}': another transaction {}. Nothing was committed: retry this transaction.",
                  base_->location(), what));
}

}  // namespace lakewake
