// A table's old versions may hold values that were removed before a view was made, so that the view would not show
// them. Only those who may read the table may look that far back through the view.
#pragma once

#include <string>
#include <vector>

#include "lakewake/sql/binding/statement_context.h"

namespace lakewake::sql {

// Throws AccessError if `version` had been replaced when the newest of the views was made, unless the reader may read
// the table. The empty table shows nothing, unless the reader also `sees_commits` that follow it.
void RequireVersionOfViews(StatementContext& context, const std::vector<std::string>& view_ids, const NamedTable& table,
                           Bound version, bool sees_commits);

}  // namespace lakewake::sql
