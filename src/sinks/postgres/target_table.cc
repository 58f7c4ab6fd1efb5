#include "lakewake/sinks/postgres/target_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "lakewake/base/error.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/sinks/postgres/column_changes.h"
#include "lakewake/sinks/postgres/row_statements.h"

namespace lakewake::sinks::postgres {
namespace {

// Readers pass both. The first keeps out TRUNCATE and ALTER TABLE, and the second other writers too.
constexpr const char* kLockToWrite = "ROW EXCLUSIVE";
constexpr const char* kLockToRepair = "SHARE ROW EXCLUSIVE";

[[noreturn]] void FailAsRewritten(const TableName& target) {
  throw TargetDriftError(fmt::format(
      "'{}' in PostgreSQL has been dropped, truncated, restored or altered by someone else.", target.shown()));
}

// Such an action would change rows behind the sink's back, and no later change need show it.
void RefuseActingKeys(const TableFacts& facts, const Layout& layout) {
  for (const TableFacts::ActingKey& key : facts.acting_keys) {
    if (!key.deletes_rows && FindNamed(layout.columns, key.column) == nullptr) continue;
    throw Error(fmt::format(
        "The foreign key '{}' of '{}' in PostgreSQL has an action that changes the sink's rows. Give it NO ACTION.",
        Printable(key.name), facts.name.shown()));
  }
}

}  // namespace

bool IsAsLeft(const SinkRecord& record, const std::optional<TableFacts>& facts) {
  return record.table && facts && record.table->Describes(*facts) && facts->FindIndex(record.mark()) != nullptr &&
         facts->IsUniqueOn(record.table->key);
}

void RequireOwnOrEmpty(Connection& connection, const SinkRecord& record, const TableFacts& facts) {
  if (record.table && facts.FindIndex(record.mark()) != nullptr) return;
  if (connection.Run(fmt::format("SELECT FROM {} LIMIT 1", facts.name.sql())).rows.empty()) return;
  throw Error(fmt::format(
      "'{}' in PostgreSQL holds rows that this sink did not write. Choose another table, or take it over with "
      "--take-over, which replaces its rows.",
      facts.name.shown()));
}

void DropCopy(Connection& connection, SinkRecord& record) {
  connection.Run("DROP TABLE IF EXISTS " + record.copy_name().sql());
  record.copy.reset();
  record.position.clear();
}

RowTable TargetTable::StartCopy() {
  // What would be refused after the last piece is refused before the first.
  if (const std::optional<TableFacts> facts = InspectTable(connection_, record_.target, kLockToWrite))
    PlanToRepair(*facts, record_.table, layout_, takes_over_ || !record_.table);
  DropCopy(connection_, record_);
  Create(record_.copy_name());
  record_.copy = PresentShape(record_.copy_name());
  return TableWithLayout(record_.copy_name(), layout_);
}

RowTable TargetTable::ContinueCopy() {
  const std::optional<TableFacts> facts = InspectTable(connection_, record_.copy_name(), kLockToWrite);
  if (!record_.copy || !facts || !record_.copy->Describes(*facts)) FailAsRewritten(record_.copy_name());
  Follow(*facts, record_.copy);
  return TableWithLayout(record_.copy_name(), layout_);
}

std::optional<SinkDifferences> TargetTable::FinishCopy() {
  const RowTable copy = TableWithLayout(record_.copy_name(), layout_);
  if (InspectTable(connection_, record_.target, kLockToRepair)) {
    std::optional<SinkDifferences> repaired;
    if (connection_.Run(fmt::format("SELECT EXISTS (TABLE {})", record_.target.sql())).only() == "t")
      repaired = DifferencesToRepair(copy);
    Repair(copy);
    return repaired;
  }
  const std::string add_key = fmt::format("SAVEPOINT keying; ALTER TABLE {} ADD CONSTRAINT {} PRIMARY KEY ({})",
                                          copy.name, Quoted(record_.mark()), KeyList(copy, layout_));
  if (!connection_.Attempt(add_key, {}, "23505")) {
    connection_.Run("ROLLBACK TO keying");
    RequireValidKeys(connection_, layout_, copy);
    FailAsRewritten(record_.copy_name());
  }
  connection_.Run(fmt::format("ALTER TABLE {} RENAME TO {}", copy.name, Quoted(record_.target.name)));
  record_.table = PresentShape(record_.target);
  record_.copy.reset();
  return std::nullopt;
}

void TargetTable::Apply(const RowTable& changes, const ActionCounts& counts) {
  const std::optional<TableFacts> facts = InspectTable(connection_, record_.target, kLockToWrite);
  if (record_.copy || record_.position.empty() || !IsAsLeft(record_, facts)) FailAsRewritten(record_.target);
  RefuseActingKeys(*facts, layout_);
  Follow(*facts, record_.table);
  ApplyChanges(connection_, layout_, changes, counts, record_.target);
  if (!facts->has_triggers) return;
  connection_.Run("SET CONSTRAINTS ALL IMMEDIATE");
  RequireRowsAsWritten(connection_, layout_, changes, record_.target, true);
}

SinkDifferences TargetTable::DifferencesToRepair(const RowTable& rows) {
  PrepareRepair(rows);
  return CompareRows(connection_, layout_, rows, TableWithLayout(record_.target, layout_),
                     prepared_->IsUniqueOn(layout_.KeyNames()));
}

void TargetTable::Repair(const RowTable& rows) {
  PrepareRepair(rows);
  RepairRows(connection_, layout_, rows, record_.target, prepared_->IsUniqueOn(layout_.KeyNames()));
  connection_.Run("SET CONSTRAINTS ALL IMMEDIATE");  // Checks that are still due would forbid a new index.
  if (prepared_->has_triggers) RequireRowsAsWritten(connection_, layout_, rows, record_.target, false);
  if (prepared_->FindIndex(record_.mark()) == nullptr) AddMark();
  record_.table = PresentShape(record_.target);
  DropCopy(connection_, record_);
}

void TargetTable::Create(const TableName& name) {
  Texts definitions;
  for (const Column& column : layout_.columns) definitions.push_back(Quoted(column.name) + ' ' + column.type);
  connection_.Run(fmt::format("CREATE TABLE {} ({})", name.sql(), Join(definitions, ", ")));
}

TableShape TargetTable::PresentShape(const TableName& name) {
  return ShapeOf(InspectTable(connection_, name, kLockToWrite).value(), layout_);
}

void TargetTable::Follow(const TableFacts& facts, std::optional<TableShape>& shape) {
  const bool is_altered =
      ChangeColumns(connection_, facts.name, layout_, PlanToFollow(facts, *shape, layout_, takes_over_));
  shape = is_altered ? PresentShape(facts.name) : ShapeOf(facts, layout_);
}

void TargetTable::PrepareRepair(const RowTable& rows) {
  if (prepared_) return;
  RequireValidKeys(connection_, layout_, rows);
  const std::optional<TableFacts> facts = InspectTable(connection_, record_.target, kLockToRepair);
  if (!facts || facts->FindIndex(record_.mark()) == nullptr) record_.table.reset();
  if (facts) {
    if (!takes_over_) RequireOwnOrEmpty(connection_, record_, *facts);
    RefuseActingKeys(*facts, layout_);
    const ColumnChanges changes = PlanToRepair(*facts, record_.table, layout_, takes_over_ || !record_.table);
    if (!facts->IsUniqueOn(changes.OldKey(layout_))) RemoveMark(*facts);
    ChangeColumns(connection_, record_.target, layout_, changes);
  } else {
    Create(record_.target);
  }
  prepared_ = InspectTable(connection_, record_.target, kLockToRepair).value();
}

void TargetTable::RemoveMark(const TableFacts& facts) {
  const TableFacts::Index* mark = facts.FindIndex(record_.mark());
  if (mark == nullptr) return;
  if (!mark->is_primary) {
    connection_.Run("DROP INDEX " + TableName{facts.name.schema, mark->name}.sql());
    return;
  }
  connection_.Run(fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", facts.name.sql(), Quoted(mark->name)));
  for (const std::string& column : mark->columns)
    connection_.Run(fmt::format("ALTER TABLE {} ALTER COLUMN {} DROP NOT NULL", facts.name.sql(), Quoted(column)));
}

void TargetTable::AddMark() {
  const char* statement = "ALTER TABLE {0} ADD CONSTRAINT {1} PRIMARY KEY ({2})";
  if (prepared_->IsUniqueOn(layout_.KeyNames())) {
    // The user's index serves, and keeps its name. An index of no rows costs next to nothing.
    statement = "CREATE INDEX {1} ON {0} ({2}) WHERE false";
  } else if (std::ranges::any_of(prepared_->indexes, &TableFacts::Index::is_primary)) {
    statement = "CREATE UNIQUE INDEX {1} ON {0} ({2})";
  }
  const RowTable table = TableWithLayout(record_.target, layout_);
  connection_.Run(fmt::format(fmt::runtime(statement), table.name, Quoted(record_.mark()), KeyList(table, layout_)));
}

}  // namespace lakewake::sinks::postgres
