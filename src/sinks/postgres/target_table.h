// What one transaction does to the target, and to the hidden table in which a first copy grows.
#pragma once

#include <optional>

#include "lakewake/sinks/postgres/columns.h"
#include "lakewake/sinks/postgres/connection.h"
#include "lakewake/sinks/postgres/row_copy.h"
#include "lakewake/sinks/postgres/sink_record.h"
#include "lakewake/sinks/postgres/table_facts.h"
#include "lakewake/sinks/sink.h"

namespace lakewake::sinks::postgres {

// Whether the target is as the record's last transaction left it, as far as the server's catalog tells.
bool IsAsLeft(const SinkRecord& record, const std::optional<TableFacts>& facts);

// Throws Error if the target holds rows and does not bear the record's mark.
void RequireOwnOrEmpty(Connection& connection, const SinkRecord& record, const TableFacts& facts);

void DropCopy(Connection& connection, SinkRecord& record);

// The caller holds the writer's lock. Each method keeps the record's shapes up to date, and the caller stores it.
class TargetTable {
 public:
  TargetTable(Connection& connection, SinkRecord& record, const Layout& layout, bool takes_over)
      : connection_(connection), record_(record), layout_(layout), takes_over_(takes_over) {}

  // Both return the hidden table, to which the piece's rows go.
  RowTable StartCopy();
  RowTable ContinueCopy();
  // The hidden table becomes the target. If there is a target already, that is made equal to it and stays.
  // If that target had rows, it returns how they differed.
  std::optional<SinkDifferences> FinishCopy();

  // Throws TargetDriftError.
  void Apply(const RowTable& changes, const ActionCounts& counts);

  // `rows` are all of the source's. The first changes the target's columns, but none of its rows.
  SinkDifferences DifferencesToRepair(const RowTable& rows);
  void Repair(const RowTable& rows);

 private:
  void Create(const TableName& name);
  TableShape PresentShape(const TableName& name);
  void Follow(const TableFacts& facts, std::optional<TableShape>& shape);
  void PrepareRepair(const RowTable& rows);
  void RemoveMark(const TableFacts& facts);
  void AddMark();

  Connection& connection_;
  SinkRecord& record_;
  const Layout& layout_;
  bool takes_over_;
  std::optional<TableFacts> prepared_;  // The target, once it has the columns for a repair.
};

}  // namespace lakewake::sinks::postgres
