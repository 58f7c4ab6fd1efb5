#include "lakewake/sql/statements/definitions/remover.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "lakewake/base/random.h"
#include "lakewake/catalog/reaper.h"
#include "lakewake/catalog/sink_store.h"
#include "lakewake/catalog/task_store.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/statements/definitions/attach.h"
#include "lakewake/sql/statements/definitions/history_table.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/pins.h"
#include "lakewake/streams/status.h"

namespace lakewake::sql {
namespace {

// False once another engine has dropped the table that it belonged to.
bool IsSideTable(const CatalogState& state, const CatalogEntry& side) {
  return std::ranges::any_of(state.entries.all(), [&side](const CatalogEntry& entry) {
    return entry.is_table() && entry.table().options.HasSideTable(side.id);
  });
}

}  // namespace

Remover::Remover(const Executor& executor, bool purges)
    : executor_(executor),
      warehouse_(executor.context().transaction().warehouse()),
      purges_(purges),
      statement_(RandomUuid()) {}

Dropped Remover::NewDropped(const CatalogEntry& retained_as) const {
  const Timestamp now = Now();
  return {RandomUuid(), statement_, now, now + DroppedRetentionOf(warehouse_, retained_as), purges_};
}

void Remover::Remove(const CatalogEntry& entry) {
  executor_.access().Require(Privilege::kOwn, entry);
  if (entry.is_state() && IsSideTable(*executor_.catalog().State(), entry)) RequireNotMaintained(entry);
  RequireNoLoadHistory(*executor_.catalog().State(), entry);
  removed_.push_back(entry);
  if (entry.is_table()) {
    if (purges_ && !entry.is_owned() &&
        !(entry.is_attached() && executor_.catalog().State()->attached->CatalogOwnsFilesOf(entry)))
      throw StatementError(fmt::format("The files of {} are not this warehouse's to remove: it is {}. Leave out PURGE.",
                                       entry.name, entry.is_attached() ? "in an attached catalog" : "only registered"));
    RemoveTable(entry);
    return;
  }
  executor_.catalog().Remove(entry);
  executor_.catalog().RemoveGrantsOn(entry.id);
}

void Remover::RemoveTable(const CatalogEntry& table) {
  Catalog& catalog = executor_.catalog();
  const CatalogStatePtr state = catalog.State();
  std::vector<CatalogEntry> sides;
  for (const std::string& id : table.table().options.SideTableIds()) {
    if (const CatalogEntry* side = state->FindById(id)) sides.push_back(*side);
  }
  if (table.is_attached()) {
    if (!purges_ && state->attached->CatalogOwnsFilesOf(table))
      throw StatementError(fmt::format(
          "{} is in S3 Tables, which deletes a table's files when it is dropped. To drop it for good, add PURGE.",
          table.name));
    if (state->attached->Load(table)) ForeignCatalogOf(executor_, table.parent).Drop(ForeignNameOf(table));
    catalog.Remove(table);
    catalog.RemoveGrantsOn(table.id);
    for (const CatalogEntry& side : sides) RemoveTable(side);
    return;
  }
  if (purges_ && table.is_owned()) warehouse_.RequireMayChange(table);
  Dropped dropped = NewDropped(table);
  dropped.entries = {table};
  dropped.entries.insert(dropped.entries.end(), sides.begin(), sides.end());
  DroppedStore(catalog).Shelve(dropped);
  latest_kept_until_ = std::max(latest_kept_until_, dropped.kept_until);
}

void Remover::Remove(const NameResolver& resolver, const Namespace& removed, bool cascades) {
  RequireRightToDrop(executor_.access(), removed);
  const CatalogState& state = *resolver.state();
  if (state.IsAttached(removed.database)) {
    RemoveAttached(state, removed);
    return;
  }
  if (!cascades) RequireEmpty(executor_.catalog(), state, removed);
  Dropped dropped = NewDropped({});
  for (const Namespace& known : state.namespaces) {
    if (known == removed || Namespace{known.database, ""} == removed) AddContents(known, dropped);
  }
  dropped.kept_until = std::max(dropped.kept_until, latest_kept_until_);
  DroppedStore(executor_.catalog()).Shelve(dropped);
}

void Remover::RemoveAttached(const CatalogState& state, const Namespace& removed) const {
  if (removed.schema.empty())
    throw StatementError(fmt::format("{0} is an attached catalog. Use DETACH {0}.", removed.database));
  if (const auto held = state.In(removed); !held.empty())
    throw StatementError(fmt::format("{} still holds {}. In an attached catalog, drop each table first.",
                                     removed.Text(), held[0]->name));
  ForeignCatalogOf(executor_, removed).DropSchema(removed.schema);
  executor_.catalog().RemoveGrantsOn(SchemaObject(removed.Text()));
}

void Remover::AddContents(const Namespace& place, Dropped& dropped) {
  dropped.namespaces.push_back(place);
  const CatalogStatePtr state = executor_.catalog().State();
  if (state->comments.contains(place)) dropped.comments[place] = state->comments.at(place);
  for (const CatalogEntry* entry : state->In(place)) {
    executor_.access().Require(Privilege::kOwn, *entry);
    removed_.push_back(*entry);
    if (!entry->is_table()) {
      dropped.entries.push_back(*entry);
    } else if (const CatalogStatePtr now = executor_.catalog().State();
               const CatalogEntry* table = now->Find(place, entry->name)) {
      RemoveTable(*table);  // Unless it went as the side table of another.
    }
  }
  for (const Task& task : TaskStore(executor_.catalog()).In(place)) dropped.tasks.push_back(task);
  for (const StoredSink& sink : SinkStore(executor_.catalog()).In(place)) {
    executor_.access().RequireAdministrator("drop a schema that holds a sink");
    dropped.sinks.push_back(sink);
  }
}

void Remover::CleanUp() const {
  for (const CatalogEntry& entry : removed_) ReleasePins(executor_.context().transaction(), entry);
  if (!removed_.empty()) PurgeDropped(executor_, purges_);
}

void RequireEmpty(Catalog& catalog, const CatalogState& state, const Namespace& place) {
  const auto refuse = [](const auto& held) {
    throw StatementError(
        fmt::format("{} still holds {}. Drop what it holds, or add CASCADE.", held.parent.Text(), held.name));
  };
  if (state.IsAttached(place.database)) return;  // Its own catalog decides.
  for (const Namespace& known : state.namespaces) {
    if (known != place && Namespace{known.database, ""} != place) continue;
    for (const CatalogEntry* entry : state.In(known)) refuse(*entry);
    for (const Task& task : TaskStore(catalog).In(known)) refuse(task);
    for (const StoredSink& sink : SinkStore(catalog).In(known)) refuse(sink);
  }
}

void RequireRightToDrop(const Access& access, const Namespace& place) {
  place.schema.empty() ? access.RequireAdministrator("drop a database") : access.Require(Privilege::kOwn, place);
}

void PurgeDropped(const Executor& executor, bool must_succeed) {
  const Transaction& transaction = executor.context().transaction();
  try {
    const Reaped reaped = Reaper(transaction.warehouse(), transaction.lease()).Purge();
    // They may name tables that another user must not know of.
    if (executor.access().is_administrator()) {
      for (const std::string& warning : reaped.warnings) executor.context().Warn(warning);
    }
    if (must_succeed && reaped.files_waiting > 0)
      executor.context().Warn(
          "Transactions that began earlier may still read the dropped files. The first VACUUM or DROP after they end "
          "removes them.");
  } catch (const Error& error) {
    const std::string message = fmt::format(
        "Not all files of dropped tables could be removed, and the next VACUUM or DROP tries again. {}", error.what());
    if (must_succeed) throw Error("The statement has taken effect. " + message);
    if (executor.access().is_administrator()) executor.context().Warn(message);
  }
}

}  // namespace lakewake::sql
