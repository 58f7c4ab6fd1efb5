// The changes of a view, worked out from those of its tables by the rules of `incremental/differ.h`. Nothing is stored,
// and all steps are parts of one query. Its rows are netted, and paired on the ids of the rows that they came from.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/sql/binding/statement_context.h"
#include "lakewake/sql/incremental/plan.h"

namespace lakewake::sql {

struct ViewSources {
  std::vector<std::string> columns;
  ViewProbe found;
  std::optional<std::string> clock;  // A function such as now() that decides which rows the view has.
  std::shared_ptr<const incremental::Plan> plan;
};

// The places of the view's columns that are known to identify a row. May be empty.
std::vector<size_t> NaturalKeyOf(const ViewSources& sources);

// Each table once.
std::vector<NamedTable> DistinctTables(const std::vector<NamedTable>& uses);

// Gives a view's changes. Its argument is the key of their ViewTerms.
constexpr const char* kViewChangesFunction = "lakewake_view_changes";

struct ViewTerms {
  CatalogEntry view;
  std::string query;  // That of PlanViewChanges gives the columns of a stream.
};

// A plan's steps may evaluate a view's expression on a row that the view itself leaves out first. So unless the user
// may read all these tables, the statement's errors must not quote values.
void HideValuesOfUnreadable(StatementContext& context, const std::vector<NamedTable>& tables);

// Throws UnsupportedError if rows enter and leave the view as time passes, since no table's changes tell of that.
void RequireTimelessRows(const CatalogEntry& view, const ViewSources& sources);

// APPEND_ONLY leaves out the deletes that would cancel some of a join's rows, so it may show rows that the view never
// had. Throws AccessError unless the reader of each view with a join owns it or may read all of its tables, and
// UnsupportedError if an append to a table can take rows from the view. `reader` reads `view` itself.
void RequireAppendsReadable(StatementContext& context, const Access& reader, const CatalogEntry& view,
                            const ViewSources& sources);

// Plans the view's changes, and returns the key under which the statement keeps the ViewTerms. `ranges` go with the
// distinct tables. With `is_initial`, all rows at their ends count as inserts.
std::string PlanViewChanges(StatementContext& context, const CatalogEntry& view, const ViewSources& sources,
                            const std::vector<Range>& ranges, Mode mode, bool is_initial = false);

// The same for a plan without row ids. The query's columns are the view's, and then kWeight. Changes are netted by
// value.
std::string PlanViewDifference(StatementContext& context, const CatalogEntry& view, const ViewSources& sources,
                               const std::vector<Range>& ranges, bool is_initial);

}  // namespace lakewake::sql
