#include "lakewake/sql/statements/remover.h"

#include <fmt/format.h>

#include <string>

#include "lakewake/catalog/task_store.h"
#include "lakewake/sql/sql_error.h"
#include "lakewake/streams/pins.h"

namespace lakewake::sql {

void Remover::Remove(const CatalogEntry& entry) {
  host_.context().access().Require(Privilege::kOwn, entry);
  host_.context().transaction().warehouse().Drop(entry);
  removed_.push_back(entry);
}

void Remover::Remove(const Scope& scope, const Namespace& removed, bool cascades) {
  const Access& access = host_.context().access();
  removed.schema.empty() ? access.RequireAdministrator("drop a database") : access.Require(Privilege::kOwn, removed);
  const CatalogState& state = *scope.state();
  if (state.IsAttached(removed.database)) {
    RemoveAttached(state, removed);
    return;
  }
  for (const Namespace& known : state.namespaces) {
    if (known == removed || Namespace{known.database, ""} == removed) RemoveOwn(state, known, cascades);
  }
}

void Remover::RemoveAttached(const CatalogState& state, const Namespace& removed) const {
  if (removed.schema.empty())
    throw StatementError(fmt::format("{0} is an attached catalog. Use DETACH {0}.", removed.database));
  if (const auto held = state.In(removed); !held.empty())
    throw StatementError(fmt::format("{} still holds {}. In an attached catalog, drop each table first.",
                                     removed.Text(), held[0]->name));
  state.attached->CatalogOf(removed.database).DropSchema(removed.schema);
  host_.catalog().RemoveGrantsOn(SchemaObject(removed.Text()));
}

void Remover::RemoveOwn(const CatalogState& state, const Namespace& removed, bool cascades) {
  const auto require_cascade = [&](const std::string& held) {
    if (!cascades)
      throw StatementError(fmt::format("{} still holds {}. Drop what it holds, or add CASCADE.", removed.Text(), held));
  };
  for (const CatalogEntry* entry : state.In(removed)) {
    require_cascade(entry->name);
    Remove(*entry);
  }
  const TaskStore tasks(host_.catalog());
  for (const Task& task : tasks.In(removed)) {
    require_cascade(task.name);
    tasks.Remove(task);
    host_.catalog().RemoveGrantsOn(task.id);
  }
  host_.catalog().Remove(removed);
}

void Remover::CleanUp() const {
  Transaction& transaction = host_.context().transaction();
  for (const CatalogEntry& entry : removed_) ReleasePins(transaction, entry);
  if (!removed_.empty()) transaction.warehouse().PurgeFolders(transaction.lease());
}

}  // namespace lakewake::sql
