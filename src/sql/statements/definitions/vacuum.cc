#include "lakewake/streams/vacuum.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/catalog/clones.h"
#include "lakewake/catalog/run_errors.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/statements/definitions/remover.h"
#include "lakewake/sql/statements/own_tables.h"
#include "lakewake/sql/statements/parsers.h"

namespace lakewake::sql {
namespace {

constexpr int64_t kMostRetained = 1'000'000;
// Longer than any other engine's write is likely to take.
constexpr std::chrono::days kOrphanAge(3);

Outcome ReportVacuum(int64_t versions, const std::vector<DeadFile>& files, bool is_dry_run) {
  std::vector<Literal::Items> rows;
  int64_t bytes = 0;
  for (const DeadFile& file : files) {
    rows.push_back({{file.path}, {file.bytes}});
    bytes += file.bytes;
  }
  if (is_dry_run)
    return {MakeBatch({arrow::field("file_path", arrow::utf8()), arrow::field("bytes", arrow::int64())}, rows)};
  return {CountsRow({{"versions_expired", versions}, {"files_removed", std::ssize(rows)}, {"bytes_removed", bytes}})};
}

// `names` has the vacuumed tables by their UUIDs. It runs last, since a clone's own VACUUM may let files go.
void WarnOfFilesKeptForClones(const Executor& executor, const std::map<std::string, std::string>& names) {
  Warehouse& warehouse = executor.context().transaction().warehouse();
  std::map<std::string, Removal> loans;
  for (Removal& removal : RemovalStore(warehouse.catalog()).All()) {
    if (removal.proof != Removal::Proof::kBorrowed || !names.contains(removal.table_uuid)) continue;
    loans.try_emplace(removal.table_uuid, removal).first->second.paths.merge(removal.paths);
  }
  for (const auto& [uuid, loan] : loans) {
    for (const auto& [clone, paths] : BorrowersOf(warehouse, loan)) {
      const bool is_dropped = warehouse.catalog().State()->FindById(clone.id) == nullptr;
      executor.context().Warn(fmt::format("VACUUM keeps {} of {} for the {}clone {}. {}",
                                          Count(std::ssize(paths), "old file"), names.at(uuid),
                                          is_dropped ? "dropped " : "", clone.Text(),
                                          is_dropped ? "To free them, UNDROP the clone and DROP it with PURGE."
                                                     : "They go once the clone no longer names them."));
    }
  }
}

// VACUUM [t] [RETAIN n HOURS | DAYS | VERSIONS] [DRY RUN], and VACUUM t ORPHANS [OLDER THAN n HOURS | DAYS] [DRY RUN]
class VacuumTable final : public Statement {
 public:
  explicit VacuumTable(TokenCursor& cursor) {
    cursor.Expect("VACUUM");
    const bool sees_retention = cursor.Sees("RETAIN") && cursor.Peek(2).is_name() && !cursor.Peek(1).is_name();
    if (!cursor.done() && !cursor.Sees("DRY RUN") && (!sees_retention || cursor.Peek(1).Is("."))) {
      if (cursor.Peek(1).is_name()) cursor.Accept("TABLE");
      if (!cursor.Peek().is_name()) cursor.Fail("the name of a table");
      name_ = cursor.ExpectName();
      sweeps_ = cursor.Accept("ORPHANS");
    }
    if (cursor.Accept(sweeps_ ? "OLDER THAN" : "RETAIN")) {
      const bool counts_versions = !sweeps_ && cursor.Peek(1).IsOneOf({"VERSIONS", "VERSION"});
      amount_ = cursor.ExpectNumber(counts_versions ? 1 : 0, kMostRetained);
      if (cursor.SeesAny({"HOURS", "HOUR"})) unit_ = std::chrono::hours(1);
      if (cursor.SeesAny({"DAYS", "DAY"})) unit_ = std::chrono::days(1);
      if (!unit_ && !counts_versions) cursor.Fail(sweeps_ ? "HOURS or DAYS" : "HOURS, DAYS or VERSIONS");
      cursor.Next();
    }
    is_dry_run_ = cursor.Accept("DRY RUN");
    cursor.ExpectEnd();
  }

  Effect effect() const override { return is_dry_run_ ? Effect::kNone : Effect::kDefinition; }

  BoundStatement Bind(const Binder& binder) const override {
    VacuumOptions options{.is_dry_run = is_dry_run_};
    if (amount_ && unit_) options.retained_time = binder.Number(*amount_) * *unit_;
    if (amount_ && !unit_) options.retained_versions = binder.Number(*amount_);
    if (!name_) return {[options](const Executor& executor) { return ExpireAll(executor, options); }};
    const CatalogEntry table = EntryOfKind(binder.resolver(), *name_, CatalogEntry::Kind::kTable);
    binder.access().Require(Privilege::kOwn, table);
    return {[this, table, options](const Executor& executor) {
      return sweeps_ ? Sweep(executor, table, options) : Expire(executor, table, options);
    }};
  }

 private:
  static Outcome Sweep(const Executor& executor, const CatalogEntry& table, const VacuumOptions& options) {
    const auto orphans = SweepOrphans(executor.context().transaction(), table,
                                      options.retained_time.value_or(kOrphanAge), options.is_dry_run);
    return ReportVacuum(0, orphans, options.is_dry_run);
  }

  static Vacuumed VacuumAndWarn(const Executor& executor, const CatalogEntry& table, const VacuumOptions& options) {
    Vacuumed vacuumed = Vacuum(executor.context().transaction(), table, options);
    if (const int64_t waiting = vacuumed.reaped.files_waiting; waiting > 0) {
      executor.context().Warn(
          fmt::format("Transactions that began earlier may still read {} of {}, which the next VACUUM removes.",
                      Count(waiting, "file"), table.name));
    }
    for (const std::string& warning : vacuumed.warnings) executor.context().Warn(warning);
    return vacuumed;
  }

  static Outcome Expire(const Executor& executor, const CatalogEntry& table, const VacuumOptions& options) {
    const Vacuumed vacuumed = VacuumAndWarn(executor, table, options);
    if (!options.is_dry_run) PurgeDropped(executor, false);
    if (options.retained_versions) WarnOfFilesKeptForClones(executor, {{vacuumed.table_uuid, table.Text()}});
    return ReportVacuum(vacuumed.versions, vacuumed.reaped.files, options.is_dry_run);
  }

  static Outcome ExpireAll(const Executor& executor, const VacuumOptions& options) {
    if (!options.is_dry_run) PurgeDropped(executor, false);
    // This is the last step of an erasure.
    if (!options.is_dry_run && options.retained_versions == 1 && executor.access().is_administrator())
      EraseRunErrors(executor.catalog());
    int64_t versions = 0;
    std::vector<DeadFile> files;
    std::map<std::string, std::string> names;
    ForEachOwnTable(executor, "VACUUM", [&](const CatalogEntry& table) {
      Vacuumed vacuumed = VacuumAndWarn(executor, table, options);
      versions += vacuumed.versions;
      names[vacuumed.table_uuid] = table.Text();
      std::ranges::move(vacuumed.reaped.files, std::back_inserter(files));
    });
    if (!options.is_dry_run) PurgeDropped(executor, false);  // Clones may have let files go just now.
    if (options.retained_versions) WarnOfFilesKeptForClones(executor, names);
    return ReportVacuum(versions, files, options.is_dry_run);
  }

  std::optional<Name> name_;  // Without one, the statement takes all tables.
  bool sweeps_ = false;
  std::optional<NumberValue> amount_;
  std::optional<std::chrono::milliseconds> unit_;  // Without one, the amount counts versions.
  bool is_dry_run_ = false;
};

}  // namespace

StatementPtr ParseVacuum(TokenCursor& cursor) { return std::make_unique<VacuumTable>(cursor); }

}  // namespace lakewake::sql
