#include "lakewake/formats/delta/delta_table.h"

#include <arrow/type.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/settings.h"
#include "lakewake/formats/delta/change_writers.h"
#include "lakewake/formats/delta/commit_notes.h"
#include "lakewake/formats/delta/delta_writer.h"
#include "lakewake/formats/delta/expiry.h"
#include "lakewake/formats/delta/file_statistics.h"
#include "lakewake/formats/delta/live_file.h"
#include "lakewake/formats/delta/log.h"
#include "lakewake/formats/delta/metadata_edit.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/wrappers.h"

namespace lakewake::delta {
namespace {

int64_t DeletedRows(const FileAction& file) {
  return file.vector ? std::clamp<int64_t>(file.vector->cardinality, 0, INT64_MAX >> 20) : 0;
}

void AddLiveRows(std::optional<int64_t>& sum, const FileAction& file) {
  const auto rows = RowCount(file.stats);
  if (!sum || !rows || __builtin_add_overflow(*sum, std::max<int64_t>(*rows, 0) - DeletedRows(file), &*sum))
    sum.reset();
}

// A file that is both removed and added has only had its deletion vector replaced.
CommitCounts CountFiles(const std::vector<const FileAction*>& before, const std::vector<FileActionPtr>& after) {
  std::unordered_map<std::string_view, const FileAction*> removed;
  for (const FileAction* file : before) removed[file->path] = file;
  int64_t files_added = 0;
  int64_t vectors_added = 0;
  std::optional<int64_t> rows_added = 0;
  std::optional<int64_t> rows_removed = 0;
  for (const FileActionPtr& file : after) {
    if (const auto old = removed.extract(file->path)) {
      const int64_t growth = DeletedRows(*file) - DeletedRows(*old.mapped());
      if (auto& sum = growth > 0 ? rows_removed : rows_added) *sum += std::abs(growth);
    } else {
      ++files_added;
      AddLiveRows(rows_added, *file);
    }
    if (file->vector) ++vectors_added;
  }
  for (const auto& [path, file] : removed) AddLiveRows(rows_removed, *file);
  return {files_added, std::ssize(removed), vectors_added, rows_added, rows_removed};
}

// Both parts are empty for a table that was opened by its folder.
struct CatalogOrigin {
  std::string name;
  std::string managed_id;  // Set if the catalog manages the table's commits.
};

class DeltaTable : public Table {
 public:
  // `log` is that of an earlier state, whose listing `listing` has grown from.
  DeltaTable(const StoragePtr& storage, std::string root, LogListingPtr listing, CatalogOrigin origin = {},
             std::shared_ptr<Log> log = nullptr)
      : Table(storage, std::move(root)),
        origin_(std::move(origin)),
        listing_(std::move(listing)),
        newest_(listing_->versions.back()),
        log_(log ? std::move(log) : std::make_shared<Log>(*storage, listing_)) {
    const std::lock_guard lock(log_->mutex());
    log_->Grow(listing_);
    newest_state_ = &StateAt(newest_);
    RequireRightCatalog(Reach(newest_).ProtocolAt(newest_));
    warnings_ = log_->warnings();
    if (listing_->HasLostCommit(*storage)) {
      warnings_.push_back(
          fmt::format("The newest commit, '{}', is lost: only its checksum file is left. The table is read as it was "
                      "before that commit.",
                      listing_->CommitPath(newest_ + 1)));
    }
  }

  std::string_view format() const override { return "delta"; }
  std::vector<std::string> warnings() const override { return warnings_; }
  std::string metadata_location() const override { return listing_->CommitPath(newest_); }
  std::string uuid() const override { return newest_state_->id; }
  Properties properties() const override { return newest_state_->properties; }
  std::optional<std::chrono::milliseconds> declared_retention() const override {
    return IntervalProperty(properties(), "delta.deletedFileRetentionDuration");
  }
  std::unique_ptr<TableWriter> Writer(bool is_ours) const override {
    RequireNotAttached();
    const std::lock_guard lock(log_->mutex());
    return MakeWriter(*this, *log_, listing_, ReachVerified(newest_).TotalsAt(newest_), is_ours);
  }
  PreparedCommit PrepareClone(const CloneRequest& request, UncommittedFiles& uncommitted) const override {
    RequireNotAttached();
    return Reading(location(), [&] { return delta::PrepareClone(*this, *listing_, request, uncommitted); });
  }
  Expiry PlanExpiry(const Retention* retention) const override {
    RequireNotAttached();
    std::optional<int64_t> own_since;
    if (retention != nullptr && retention->step_start) {
      const std::lock_guard lock(log_->mutex());
      own_since = OwnCommitsSince(log_->StateForWriter(newest_, false));
    }
    return delta::PlanExpiry(*this, *listing_, *newest_state_, retention, own_since);
  }
  bool Has(VersionId id) const override { return listing_->versions.contains(id.value); }
  Bound Newest() const override { return VersionId{newest_}; }
  std::map<std::string, VersionId> Refs() const override { return {}; }
  bool VacuumsListedVersions() const override { return true; }
  bool HasTags() const override { return false; }
  bool NumbersVersionsInOrder() const override { return true; }
  std::string_view row_id_requirement() const override { return "Delta row tracking"; }

  TableDefinition Definition() const override {
    const LogState state = ReadLogState(*storage(), *listing_, newest_, false);
    return Reading(location(), [&] { return DefinitionOf(state); });
  }

  std::optional<Version> Find(VersionId id) const override {
    if (!Has(id)) return std::nullopt;
    const std::lock_guard lock(log_->mutex());
    Version version;
    version.id = id;
    if (id.value > 0) version.parent = VersionId{id.value - 1};
    const auto commit = Explaining(id.value, [&] { return log_->Commit(id.value); });
    version.timestamp =
        commit && commit->timestamp_millis ? FromUnixMillis(*commit->timestamp_millis) : log_->FileTime(id.value);
    if (!commit) return version;
    version.operation = commit->operation;
    if (const auto& files = commit->adds.empty() ? commit->removes : commit->adds; !files.empty())
      version.first_file = files.front()->path + (files.front()->vector ? files.front()->vector->path_or_inline : "");
    version.renumbers_rows = commit->renumbers_rows;
    version.only_moves_rows = commit->adds.size() + commit->removes.size() > 0 &&
                              std::ranges::none_of(commit->adds, &FileAction::changes_data) &&
                              std::ranges::none_of(commit->removes, &FileAction::changes_data);
    version.is_by_lakewake = commit->engine == "lakewake";
    version.is_upkeep = version.only_moves_rows && version.is_by_lakewake && version.operation == kUpkeepOperation;
    return version;
  }

  std::vector<VersionId> Ancestry(VersionId tip) const override { return ListedBetween(-1, tip.value); }

  std::optional<std::vector<VersionId>> CommitsAfter(VersionId ancestor, VersionId tip) const override {
    if (!Has(ancestor) || ancestor.value > tip.value) return std::nullopt;
    return ListedBetween(ancestor.value, tip.value);
  }

  int64_t CountVersionsEver() const override { return newest_ + 1; }

  TablePtr Reopen(const std::string& /*metadata_path*/) const override {
    return origin_.managed_id.empty() ? Grown(ExtendListing(*storage(), listing_)) : nullptr;
  }

  // As Reopen, for a table whose catalog manages its commits.
  TablePtr ReopenAt(const RatifiedCommits& ratified) const {
    return origin_.managed_id == ratified.table_id ? Grown(ExtendRatifiedLog(*storage(), listing_, ratified)) : nullptr;
  }

  TablePtr Rewind(const ReadMoment& moment) const override {
    int64_t version = newest_;
    for (; WasCommittedAfter(*storage(), *listing_, version, moment); --version) CheckInterrupt();
    if (version == newest_) return nullptr;
    if (!Has({version})) ThrowCannotRewind();
    return std::make_shared<DeltaTable>(storage(), location(),
                                        std::make_shared<const LogListing>(listing_->Through(version)), origin_);
  }

  // Searching from the newest lets in-commit timestamps win over the file times of the commits before them.
  Bound VersionAt(Timestamp time) const override {
    const std::vector<VersionId> ids = Ancestry({newest_});
    for (size_t i = ids.size(); i-- > 0;) {
      CheckInterrupt();
      const Version version = Get(ids[i]);
      if (version.timestamp < time && i + 1 < ids.size()) RequireLaterThan(time, ids[i + 1]);
      if (version.timestamp <= time) return version.id;
      if (!version.DirectlyFollows(i == 0 ? Bound() : ids[i - 1])) ThrowExpiredTime(time, version);
    }
    RequireLaterThan(time, ids.front());
    return std::nullopt;
  }

  Provenance ProvenanceOf(VersionId id) const override {
    if (!Has(id)) return {};
    const std::lock_guard lock(log_->mutex());
    const auto commit = Explaining(id.value, [&] { return log_->Commit(id.value); });
    return commit ? commit->provenance : Provenance();
  }

  CommitCounts CountsOf(VersionId id) const override {
    if (!Has(id)) return {};
    const std::lock_guard lock(log_->mutex());
    const auto commit = Explaining(id.value, [&] { return log_->Commit(id.value); });
    if (!commit) return {};
    std::vector<const FileAction*> before;
    for (const FileActionPtr& remove : commit->removes) before.push_back(remove.get());
    // A remove often lacks its row count, which the add that it cancels has.
    try {
      Replay& replay = log_->Reach(std::max<int64_t>(id.value - 1, 0));
      if (log_->TryExtend(replay, id.value)) {
        before.clear();
        for (const AddedFile& file : replay.TouchedLiveAt(id.value - 1, id.value - 1, id.value))
          before.push_back(file.action);
      }
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the log starts here, so the removes must do.
    }
    return CountFiles(before, commit->adds);
  }

  Schema SchemaOf(std::optional<VersionId> id) const override {
    const std::lock_guard lock(log_->mutex());
    return StateAt(id ? id->value : newest_).schema;
  }

  void RequireReadable(VersionId id, std::optional<VersionId> schema_of) const override {
    const std::lock_guard lock(log_->mutex());
    const TableState& own = StateAt(id.value);
    const TableState& wanted = StateAt(schema_of ? schema_of->value : newest_);
    if (const std::string conflict = &own == &wanted ? "" : wanted.ConflictWith(own); !conflict.empty()) {
      throw HistoryError(fmt::format(
          "Version {} of table '{}' cannot be read in today's schema, which replaced its own: {}. Start from a later "
          "version or from 'beginning', or read it in its own schema.",
          id.value, location(), conflict));
    }
  }

  bool KeepsRowIds() const override { return HasRowIds({newest_}); }

  bool HasRowIds(VersionId id) const override {
    const std::lock_guard lock(log_->mutex());
    return StateAt(id.value).tracks_rows;
  }

  FileSets CompareFiles(Bound before, Bound after) const override {
    const std::lock_guard lock(log_->mutex());
    if (before && after) {
      const auto [low, high] = std::minmax(before->value, after->value);
      if (Replay& replay = Reach(low); log_->TryExtend(replay, high)) {
        log_->Verify(replay, low);
        log_->Verify(replay, high);
        return {ToLiveFiles(replay.TouchedLiveAt(before->value, low, high), before->value),
                ToLiveFiles(replay.TouchedLiveAt(after->value, low, high), after->value)};
      }
    }
    const auto all = [this](Bound bound) {
      return bound ? ToLiveFiles(ReachVerified(bound->value).LiveAt(bound->value), bound->value)
                   : std::vector<LiveFile>();
    };
    return {all(before), all(after)};
  }

  ChangeFiles ChangeFilesOf(VersionId id) const override {
    const std::lock_guard lock(log_->mutex());
    ChangeFiles changes{{}, MakeLeaf("_change_type", arrow::utf8())};
    const auto commit = Explaining(id.value, [&] { return log_->Commit(id.value); });
    if (commit && HasReliableChangeFiles(*commit)) {
      for (const FileActionPtr& action : commit->change_files) {
        changes.files.push_back(ToLiveFile(*action, StateAt(id.value), location(), commit->source).file);
      }
    }
    return changes;
  }

 private:
  bool CountsFilesExactly() const override { return true; }

  TablePtr Grown(LogListingPtr listing) const {
    return listing ? std::make_shared<DeltaTable>(storage(), location(), std::move(listing), origin_, log_) : nullptr;
  }

  void RequireNotAttached() const {
    if (origin_.name.empty()) return;
    throw UnsupportedError(
        fmt::format("Cannot change {}: lakewake only reads the Delta tables of an attached catalog. Change it with an "
                    "engine of that catalog, or copy it with CREATE TABLE AS.",
                    origin_.name));
  }

  void RequireRightCatalog(const Protocol& protocol) const {
    const auto feature = std::ranges::find_if(protocol.reader_features, IsCatalogFeature);
    const bool is_managed = feature != protocol.reader_features.end();
    if (origin_.managed_id.empty()) {
      if (!is_managed) return;
      throw CatalogManagedError(fmt::format(
          "Table '{}' has the Delta feature '{}', so only the catalog that manages it knows its newest commits. Attach "
          "that catalog, and use the table by its name there:\n"
          "  ATTACH 'https://host' AS uc (TYPE unity, WAREHOUSE 'main', TOKEN '...');",
          location(), *feature));
    }
    if (is_managed &&
        Setting(newest_state_->properties, {"io.unitycatalog.tableId", "ucTableId"}) == origin_.managed_id)
      return;
    throw Error(
        fmt::format("The catalog manages {} under the id {}, but version {} of the table in '{}' {}. Check that the "
                    "folder has not been replaced.",
                    origin_.name, origin_.managed_id, newest_, location(),
                    is_managed ? "does not have that id" : "is not catalog-managed"));
  }

  // A copy of a table gives its files new times, and its commits then seem to be later than they were.
  void RequireLaterThan(Timestamp time, VersionId id) const {
    const Timestamp modified = Get(id).timestamp;
    const auto written = IsInFuture(modified) ? std::nullopt : WritersTimeOf(*storage(), *listing_, id.value);
    if (!written || *written > time || modified - *written <= std::chrono::hours(1)) return;
    throw HistoryError(fmt::format(
        "It is not known which version table '{}' had at {}: version {} was written at {}, but its file is dated {}, "
        "as happens when a table is copied. Give a version from `lakewake history` in place of the time.",
        location(), FormatTimestamp(time), id.value, FormatTimestamp(*written), FormatTimestamp(modified)));
  }

  std::vector<VersionId> ListedBetween(int64_t after, int64_t through) const {
    std::vector<VersionId> ids;
    for (auto at = listing_->versions.FirstAfter(after); at != listing_->versions.end() && *at <= through; ++at)
      ids.push_back({*at});
    return ids;
  }

  template <typename Read>
  std::invoke_result_t<Read> Explaining(int64_t version, Read read) const {
    try {
      return read();
    } catch (const FileError& error) {
      throw HistoryError(DescribeUnreadable({version}, error, OldestReadable()));
    }
  }

  Bound OldestReadable() const {
    const auto exists = [this](const AddedFile& file) {
      return storage()->Stat(ResolveUri(location(), file.action->path)).has_value();
    };
    for (const int64_t version : listing_->versions) {
      CheckInterrupt();
      try {
        if (std::ranges::all_of(log_->Reach(version).LiveAt(version), exists)) return VersionId{version};
      } catch (const Error&) {
        continue;
      }
    }
    return std::nullopt;
  }

  [[noreturn]] void ThrowUnknown(VersionId id) const override {
    if (id.value < 0 || id.value > newest_) Table::ThrowUnknown(id);
    const std::lock_guard lock(log_->mutex());
    throw HistoryError(DescribeUnreadable(id, MissingFileError(listing_->CommitPath(id.value)), OldestReadable()));
  }

  Replay& Reach(int64_t version) const {
    return Explaining(version, [&]() -> Replay& { return log_->Reach(version); });
  }

  const Replay& ReachVerified(int64_t version) const {
    const Replay& replay = Reach(version);
    log_->Verify(replay, version);
    return replay;
  }

  const TableState& StateAt(int64_t version) const { return Reach(version).StateAt(version); }

  std::vector<LiveFile> ToLiveFiles(const std::vector<AddedFile>& added, int64_t version) const {
    const TableState& state = StateAt(version);
    std::vector<LiveFile> files;
    files.reserve(added.size());
    for (const AddedFile& file : added) files.push_back(ToLiveFile(*file.action, state, location(), *file.source));
    return files;
  }

  CatalogOrigin origin_;
  LogListingPtr listing_;
  int64_t newest_;
  const TableState* newest_state_ = nullptr;
  std::vector<std::string> warnings_;
  std::shared_ptr<Log> log_;
};

}  // namespace

std::function<TablePtr()> TryPin(const StoragePtr& storage, const std::string& path, bool is_folder,
                                 OpenOptions /*options*/) {
  if (!is_folder) return nullptr;
  std::string root(FileName(path) == kLogFolder ? ParentFolder(path) : path);
  auto listing = std::make_shared<const LogListing>(ListLog(*storage, JoinPath(root, kLogFolder)));
  if (listing->versions.empty()) return nullptr;
  return [storage, root = std::move(root), listing = std::move(listing)] {
    return std::make_shared<DeltaTable>(storage, root, listing);
  };
}

TablePtr OpenAttached(const AttachedTable& table, const TablePtr& earlier) {
  if (const auto* known = dynamic_cast<const DeltaTable*>(earlier.get())) {
    if (TablePtr later = table.ratified ? known->ReopenAt(*table.ratified) : known->Reopen("")) return later;
  }
  const std::string root = NormalizeLocation(table.location);
  const StoragePtr storage = StorageAround(root, table.storage);
  const std::string folder = JoinPath(root, kLogFolder);
  if (table.ratified) {
    return std::make_shared<DeltaTable>(storage, root, ListRatifiedLog(*storage, folder, *table.ratified),
                                        CatalogOrigin{table.name, table.ratified->table_id});
  }
  auto listing = std::make_shared<const LogListing>(ListLog(*storage, folder));
  if (listing->versions.empty()) {
    throw Error(fmt::format("The catalog says that {} lies in '{}', but there is no Delta log. Check its location.",
                            table.name, root));
  }
  return std::make_shared<DeltaTable>(storage, root, std::move(listing), CatalogOrigin{table.name});
}

}  // namespace lakewake::delta
