#pragma once

#include <arrow/c/abi.h>
#include <duckdb/function/table_function.hpp>
#include <duckdb/planner/column_binding.hpp>

#include "lakewake/sql/relations/change_functions.h"

namespace lakewake::sql {

class JoinKeys;

// Gives the statement that a connection is running.
using StatementFinder = std::shared_ptr<StatementContext> (*)(duckdb::ClientContext&);

// A table function that takes any arguments, and scans the relation that `bind` makes of them. Projections and filters
// reach the scan. Without `find`, it works in an Engine alone.
duckdb::TableFunction MakeRelationScan(const std::string& name, RelationBinder bind, StatementFinder find = nullptr);

// Null unless the scan is of such a function.
const Relation* RelationOf(const duckdb::LogicalGet& scan);

// The column of its table that such a scan gives under a binding, or null.
const Field* TableFieldOf(const duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column);
// The struct of the table's columns, if the column holds whole rows as `_before` and `_after` of a changelog do.
std::optional<Field> RowImageOf(const duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column);

// Lets such a scan skip files and pages by a condition whose author may not see all of the scan's rows.
void SkipPagesBy(duckdb::ClientContext& client, duckdb::LogicalGet& scan, const duckdb::Expression& condition);

// Lets the scan skip the rows in which `column` has none of the keys, and if `is_coarse` only whole files and pages of
// them. Returns false if it cannot use the keys.
bool SkipByKeys(duckdb::LogicalGet& scan, const duckdb::ColumnBinding& column, std::shared_ptr<const JoinKeys> keys,
                bool is_coarse);

Call ToCall(const std::string& function, const duckdb::TableFunctionBindInput& input);

}  // namespace lakewake::sql
