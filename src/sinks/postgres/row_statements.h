// The statements with which the server brings rows from a table that was just filled into the target.
#pragma once

#include <string>

#include "lakewake/sinks/postgres/columns.h"
#include "lakewake/sinks/postgres/connection.h"
#include "lakewake/sinks/postgres/names.h"
#include "lakewake/sinks/postgres/row_copy.h"
#include "lakewake/sinks/sink.h"

namespace lakewake::sinks::postgres {

// A table that has the layout's own names for its columns.
RowTable TableWithLayout(const TableName& name, const Layout& layout);

// "a, b" for the key's columns of `table`.
std::string KeyList(const RowTable& table, const Layout& layout);

// Throws DataError, and shows the key, if a row's has a NULL or is that of another.
void RequireValidKeys(Connection& connection, const Layout& layout, const RowTable& rows);

// The target has a unique index on the key. Throws TargetDriftError unless each delete and update finds its row and no
// insert does, and DataError if a key is written twice.
void ApplyChanges(Connection& connection, const Layout& layout, const RowTable& changes, const ActionCounts& counts,
                  const TableName& target);

// Makes the target's rows equal to `rows`, whose keys are valid, and writes only those that differ.
void RepairRows(Connection& connection, const Layout& layout, const RowTable& rows, const TableName& target,
                bool is_target_unique);

// Values are compared by their bytes, so 0.0 differs from -0.0. The target's columns may be any expressions.
SinkDifferences CompareRows(Connection& connection, const Layout& layout, const RowTable& rows, const RowTable& target,
                            bool is_target_unique);

// For a target with triggers. Throws Error unless it now has `rows`: all of the source's, or the changes just applied.
// Deferred triggers must have run.
void RequireRowsAsWritten(Connection& connection, const Layout& layout, const RowTable& rows, const TableName& target,
                          bool are_changes);

}  // namespace lakewake::sinks::postgres
