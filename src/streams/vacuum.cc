#include "lakewake/streams/vacuum.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/journal.h"
#include "lakewake/catalog/statement_store.h"
#include "lakewake/storage/paths.h"
#include "lakewake/streams/retention.h"

namespace lakewake {
namespace {

[[noreturn]] void RefuseToVacuum(const CatalogEntry& table, std::string_view why) {
  throw UnsupportedError(fmt::format("Cannot vacuum {}: {}. Nothing was removed.", table.name, why));
}

void RequireSoleUser(const CatalogEntry& table, const Expiry& expiry) {
  if (expiry.damage) std::rethrow_exception(expiry.damage);
  if (!expiry.why_shared.empty()) RefuseToVacuum(table, expiry.why_shared);
}

void RequireMayRemoveFiles(const Transaction& transaction, const CatalogEntry& table) {
  if (table.is_attached() && transaction.state()->attached->CatalogOwnsFilesOf(table))
    RefuseToVacuum(table, "it is in S3 Tables, whose own maintenance expires its versions and removes its files");
}

class TableVacuum {
 public:
  TableVacuum(Transaction& transaction, const CatalogEntry& entry, const VacuumOptions& options, bool is_step)
      : transaction_(transaction),
        entry_(entry),
        options_(options),
        is_step_(is_step),
        reaper_(transaction.warehouse(), transaction.lease()),
        pending_(reaper_.Pending()) {}

  Vacuumed Run() {
    const auto prepare = [this](const TablePtr& current, const Receipts&, UncommittedFiles& uncommitted) {
      return Prepare(current, uncommitted);
    };
    Land(transaction_.warehouse(), transaction_.lease(), {.tables = {{entry_, prepare}}});
    if (!retention_) return {};
    Vacuumed vacuumed{.versions = std::ssize(expiry_.versions), .table_uuid = table_->uuid()};
    if (options_.retained_versions && table_->Newest())
      vacuumed.warnings = ExplainWhatStays(*retention_, *options_.retained_versions);
    if (options_.is_dry_run) {
      std::set<std::string> paths;
      for (Removal& removal : removals_) paths.merge(removal.paths);
      vacuumed.reaped.files = reaper_.WithoutBorrowed(*table_, reaper_.Removable(*table_, expiry_, paths));
      return vacuumed;
    }
    if (expiry_.prepare) expiry_.prepare();
    if (entry_.is_owned()) ForgetStatements(*retention_);
    if (entry_.is_attached() && !removals_.empty()) KeepWhatIsNamedNow();
    vacuumed.reaped = reaper_.Finish(*table_, expiry_, std::move(removals_), !is_step_);
    return vacuumed;
  }

  // Notes how far a step has come, for a table whose own list of versions does not show it. Returns whether that is
  // further than before.
  bool NoteProgress() const {
    if (!retention_ || !table_->VacuumsListedVersions()) return false;
    const int64_t oldest = retention_->oldest.value;
    if (oldest <= retention_->step_start.value().value) return false;
    Catalog& catalog = transaction_.warehouse().catalog();
    catalog.Transact([&] {
      const CatalogStatePtr state = catalog.State();
      const CatalogEntry* current = state->FindById(entry_.id);
      if (current == nullptr) return;
      CatalogEntry changed = *current;
      changed.table().options.expired_before = oldest;
      catalog.Put(changed);
    });
    return true;
  }

 private:
  // Whoever counts versions may be erasing rows, and must learn what is left.
  std::vector<std::string> ExplainWhatStays(const Retention& retention, int64_t asked) const {
    const std::vector<VersionId> ancestry = table_->Ancestry(table_->Newest().value());
    const int64_t retained = ancestry.end() - std::ranges::find(ancestry, retention.oldest);
    const bool has_log = table_->VacuumsListedVersions();
    const int64_t listed =
        (has_log ? std::ssize(ancestry) : std::ssize(table_->History())) - std::ssize(expiry_.versions);
    std::vector<std::string> warnings;
    if (const int64_t kept = has_log ? retained : listed; kept > asked) {
      const std::set<std::string> holders = HoldersOfOlderVersions(transaction_, *table_, asked);
      const std::string reason = holders.empty()
                                     ? "its min-snapshots-to-keep, or for snapshots that were staged or rolled back"
                                     : Join(std::vector<std::string>(holders.begin(), holders.end()), ", ");
      warnings.push_back(fmt::format("VACUUM keeps {} of {}, and not {}, for {}.", Count(kept, "version"),
                                     entry_.Text(), asked, reason));
    }
    if (has_log && listed > retained) {
      warnings.push_back(fmt::format(
          "VACUUM leaves {} in the log of {}, with the least and greatest values of their files. {}",
          Count(listed - retained, "older version"), entry_.Text(),
          retention.cuts_log ? "See its properties delta.logRetentionDuration and delta.enableExpiredLogCleanup."
                             : "The log of a registered table is for its own engine to clean."));
    }
    return warnings;
  }

  // A statement may quote the rows of the version that it changed, so its text goes with that version. The first
  // commit changed none, and its text stays for the table's retention.
  void ForgetStatements(const Retention& retention) const {
    const StatementStore store(transaction_.warehouse().catalog());
    std::vector<VersionId> versions = store.VersionsOf(entry_.id);
    if (versions.empty()) return;
    // It is opened after the listing, so that it has the commits that rivals have made meanwhile.
    const TablePtr now = transaction_.warehouse().Open(Current());
    const auto later = now->Newest() ? now->CommitsAfter(retention.oldest, now->Newest().value()) : std::nullopt;
    std::set<int64_t> kept;
    for (const VersionId id : later.value_or(std::vector<VersionId>())) kept.insert(id.value);
    const std::optional<Version> oldest = now->Find(retention.oldest);
    if (oldest && !oldest->parent && !retention.counts_versions && oldest->timestamp > retention.cutoff)
      kept.insert(oldest->id.value);
    // If a rival has expired even more, it removes the texts of the versions that are still listed.
    std::erase_if(versions, [&](VersionId id) { return later ? kept.contains(id.value) : now->Has(id); });
    store.Remove(entry_.id, versions);
  }

  // A REST catalog applies our commit to the table as it then is, so a branch that a rival has just made may go on
  // using the files of a version that we expired.
  void KeepWhatIsNamedNow() {
    const TablePtr now = transaction_.warehouse().Open(entry_);
    if (now->uuid() != table_->uuid())
      throw ConflictError(fmt::format("Another writer replaced {}. No file was removed.", entry_.name));
    Expiry named = now->PlanExpiry(nullptr);
    RequireSoleUser(entry_, named);
    // Without a retention every old metadata file counts as needed, and those are ours to release.
    std::erase_if(named.needed, [](const std::string& path) { return path.ends_with(".metadata.json"); });
    expiry_.needed.merge(named.needed);
  }

  // A step that lost a race keeps its plan or gives way, since a later attempt may run while the catalog is locked. The
  // plan holds if the rivals were lakewake's, which bring no file back, and nothing has come to need an older version.
  bool StepStillHolds(const Table& current) const {
    const auto other_refs = [](const Table& table) {
      auto refs = table.Refs();
      refs.erase("main");
      return refs;
    };
    const auto rivals =
        current.Newest() ? current.CommitsAfter(table_->Newest().value(), current.Newest().value()) : std::nullopt;
    if (!rivals || other_refs(current) != other_refs(*table_) || current.properties() != table_->properties() ||
        !std::ranges::all_of(*rivals, [&current](VersionId id) { return current.Get(id).is_by_lakewake; }))
      return false;
    const std::optional<Retention> now = ChooseRetentionForStep(transaction_, Current(), current, removals_);
    return now && current.CommitsAfter(retention_.value().oldest, now->oldest);
  }

  // The entry with the retention that it has now.
  CatalogEntry Current() const {
    const CatalogStatePtr state = transaction_.warehouse().catalog().State();
    const CatalogEntry* current = state->FindById(entry_.id);
    return current != nullptr ? *current : entry_;
  }

  // The files are recorded before the commit, since afterwards nothing names them.
  std::optional<PreparedCommit> Prepare(const TablePtr& current, UncommittedFiles& uncommitted) {
    const std::unique_ptr<TableWriter> writer = current->Writer(entry_.is_owned());
    if (is_step_ && table_) {
      if (!StepStillHolds(*current)) throw ConflictError(fmt::format("{} has changed under its upkeep.", entry_.name));
      table_ = current;
      return writer->Prepare({.operation = "VACUUM", .provenance = Provenance(), .expired = expiry_.versions},
                             uncommitted);
    }
    table_ = current;
    removals_ = pending_;
    std::erase_if(removals_, [this](const Removal& removal) {
      return removal.location != table_->location() || removal.table_uuid != table_->uuid() ||
             removal.proof == Removal::Proof::kDropped || removal.proof == Removal::Proof::kUnclaimedFolder ||
             removal.proof == Removal::Proof::kBorrowed || (removal.sent_on && *removal.sent_on == table_->Newest());
    });
    // A step's plan cannot prove the files of other removals dead. Those that have readers were proven before.
    if (is_step_) {
      std::erase_if(removals_, [](const Removal& removal) {
        return removal.proof != Removal::Proof::kExpired || !removal.readers;
      });
    }
    retention_ = is_step_ ? ChooseRetentionForStep(transaction_, Current(), *table_, removals_)
                          : ChooseRetention(transaction_, entry_, *table_, options_, removals_);
    if (!retention_) return std::nullopt;
    expiry_ = table_->PlanExpiry(&*retention_);
    if (is_step_ && !expiry_.why_shared.empty()) {
      retention_.reset();
      return std::nullopt;
    }
    RequireSoleUser(entry_, expiry_);
    RecordReleasedFiles(*retention_);
    if (options_.is_dry_run || !expiry_.needs_commit) return std::nullopt;
    return writer->Prepare({.operation = "VACUUM", .provenance = Provenance(), .expired = expiry_.versions},
                           uncommitted);
  }

  void RecordReleasedFiles(const Retention& retention) {
    std::set<std::string> released = expiry_.released;
    for (Removal& removal : removals_) {
      if (removal.proof == Removal::Proof::kUncommitted) {
        // The transaction did commit those that the table names.
        std::erase_if(removal.paths, [this](const std::string& path) {
          return expiry_.released.contains(path) || expiry_.spared.contains(path);
        });
      }
      for (const std::string& path : removal.paths) released.erase(path);
    }
    Removal own{.id = id_,
                .location = table_->location(),
                .table_uuid = table_->uuid(),
                .author = transaction_.lease().name(),
                .oldest_kept = retention.oldest};
    for (const DeadFile& file : reaper_.Removable(*table_, expiry_, released)) own.paths.insert(file.path);
    if (own.paths.empty()) return;
    if (!options_.is_dry_run) RemovalStore(transaction_.warehouse().catalog()).Add(own);
    removals_.push_back(std::move(own));
  }

  Transaction& transaction_;
  const CatalogEntry& entry_;
  const VacuumOptions& options_;
  bool is_step_;
  Reaper reaper_;
  std::vector<Removal> pending_;  // Of all tables, from before this one was opened.
  std::string id_ = RandomUuid();

  // Of the latest attempt.
  TablePtr table_;
  std::optional<Retention> retention_;  // Nothing if a step has nothing to do.
  Expiry expiry_;
  std::vector<Removal> removals_;
};

}  // namespace

Vacuumed Vacuum(Transaction& transaction, const CatalogEntry& table, const VacuumOptions& options) {
  RequireMayRemoveFiles(transaction, table);
  return TableVacuum(transaction, table, options, false).Run();
}

bool ExpireInStep(Transaction& transaction, const CatalogEntry& table) {
  const VacuumOptions options;
  TableVacuum step(transaction, table, options, true);
  const int64_t versions = step.Run().versions;
  return step.NoteProgress() || (table.commits_in_catalog() && versions > 0);
}

// The order matters. A file that the walk finds was noted before it was written, stays noted until it is committed or
// is a removal, and becomes a removal before the table stops naming it.
std::vector<DeadFile> SweepOrphans(Transaction& transaction, const CatalogEntry& table, std::chrono::milliseconds age,
                                   bool is_dry_run) {
  Warehouse& warehouse = transaction.warehouse();
  transaction.lease().RequireHeld();
  warehouse.RequireMayChange(table);
  RequireMayRemoveFiles(transaction, table);
  const Reaper reaper(warehouse, transaction.lease());
  const TablePtr first = transaction.Open(table);
  first->Writer(table.is_owned());  // Throws if the table may have files that lakewake does not understand.
  std::map<std::string, FileInfo> found;
  Walk(*first->storage(), first->location(), [&found](const std::string& path, const FileInfo& info) {
    if (!info.is_folder) found[path] = info;
  });
  std::set<std::string> known = NotedFiles(warehouse.catalog());
  const CatalogStatePtr state = warehouse.catalog().State();
  const CatalogEntry* entry = state->FindById(table.id);
  const TablePtr current = entry != nullptr ? warehouse.Open(*entry) : nullptr;
  if (!current || current->uuid() != first->uuid())
    throw ConflictError(fmt::format("Another transaction dropped or replaced {}. Nothing was removed.", table.name));
  const Expiry expiry = current->PlanExpiry(nullptr);
  RequireSoleUser(table, expiry);
  for (Removal& removal : RemovalStore(warehouse.catalog()).All()) known.merge(removal.paths);
  if (const std::string tenant = reaper.OtherTenantOf(current->location(), table.id); !tenant.empty())
    RefuseToVacuum(table, fmt::format("its folder is shared with {}, whose files would look like orphans", tenant));

  std::set<std::string> orphans;
  for (const auto& [path, info] : found) {
    if (expiry.needed.contains(path) || expiry.pointers.contains(path) || known.contains(path)) continue;
    if (expiry.is_of_another_table(path))
      RefuseToVacuum(
          table,
          fmt::format("its folder is shared with another table, as '{}' shows, whose files would look like orphans",
                      path));
    const bool is_hidden = path.find("/.", current->location().size()) != std::string::npos && !path.ends_with(".tmp");
    if (!is_hidden && !expiry.is_reserved(path) && info.modified <= Now() - age) orphans.insert(path);
  }
  std::vector<DeadFile> dead = reaper.WithoutBorrowed(*current, reaper.Removable(*current, expiry, orphans));
  if (!is_dry_run) reaper.RemoveOrphans(*current, dead);
  return dead;
}

}  // namespace lakewake
