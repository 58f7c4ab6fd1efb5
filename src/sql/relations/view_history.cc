#include "lakewake/sql/relations/view_history.h"

#include <fmt/format.h>

#include <optional>

namespace lakewake::sql {
namespace {

// The oldest version that may have rows.
Bound FirstWithRows(const Table& table) {
  const Bound newest = table.Newest();
  if (!newest) return std::nullopt;
  for (const VersionId id : table.Ancestry(*newest)) {
    const std::optional<VersionId> parent = table.Get(id).parent;
    if (table.CountsOf(id).files_added != 0 || (parent && !table.Has(*parent))) return id;
  }
  return newest;
}

bool WasReplacedBy(const Table& table, VersionId version, Timestamp time) {
  const Bound newest = table.Newest();
  const auto later = newest ? table.CommitsAfter(version, *newest) : std::nullopt;
  // Nothing tells how long a version was current that is no ancestor of the newest.
  if (!later) return table.Get(version).timestamp <= time;
  return !later->empty() && table.Get(later->front()).timestamp <= time;
}

}  // namespace

void RequireVersionOfViews(StatementContext& context, const std::vector<std::string>& view_ids, const NamedTable& table,
                           Bound version, bool sees_commits) {
  const CatalogStatePtr state = context.resolver().state();
  const CatalogEntry* entry = state->FindById(table.id);
  if (entry != nullptr ? context.access().Holds(Privilege::kSelect, *entry) : context.access().is_administrator())
    return;
  if (!version && sees_commits) version = FirstWithRows(*table.table);
  if (!version) return;
  for (const std::string& id : view_ids) {
    const CatalogEntry* view = state->FindById(id);
    const std::optional<Timestamp> created = view != nullptr ? view->view().created : std::nullopt;
    if (!created || !WasReplacedBy(*table.table, *version, *created)) continue;
    throw AccessError(fmt::format(
        "Access denied: these changes reach back to before view {} was made, at {}. That needs SELECT on its tables. "
        "Start at that time or later. For all of the view's rows, ask for the default changes from 'beginning', or "
        "give a stream SHOW_INITIAL_ROWS.",
        view->name, FormatTimestamp(*created)));
  }
}

}  // namespace lakewake::sql
