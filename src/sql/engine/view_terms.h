// Binds in DuckDB what `sql/relations/view_changes.h` plans.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakewake/sql/relations/clause.h"
#include "lakewake/sql/relations/view_changes.h"

namespace lakewake::sql {

class Engine;

// Binds the view without running it. Throws UnsupportedError, naming the construct, if its changes cannot be had.
ViewSources FindSources(Engine& engine, const CatalogEntry& view);

// If the arguments of BindClause ask for a stream on a view, or for a view's CHANGES, the key of the ViewTerms.
std::optional<std::string> PlanViewClause(Engine& engine, const std::vector<Argument>& arguments);

// Registers the functions that all this calls.
void RegisterViewTerms(Engine& engine);

}  // namespace lakewake::sql
