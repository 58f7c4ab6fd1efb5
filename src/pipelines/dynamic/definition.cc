#include "lakewake/pipelines/dynamic/definition.h"

#include <fmt/format.h>

#include "lakewake/base/text.h"
#include "lakewake/pipelines/dialect.h"
#include "lakewake/sql/statements/definitions/table_clauses.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/freshness.h"
#include "lakewake/streams/put_back.h"

namespace lakewake::pipelines {
namespace {

// A column that the query gains stays in the result, where ResultColumns notices it.
std::string WithDeclaredTypes(const DynamicDefinition& definition) {
  if (definition.column_types.empty()) return definition.query;
  std::vector<std::string> names;
  std::vector<std::string> casts;
  for (const std::string& type : definition.column_types) {
    names.push_back(fmt::format("c{}", names.size()));
    casts.push_back(fmt::format("CAST({0} AS {1}) AS {0}", names.back(), type));
  }
  return fmt::format("SELECT * REPLACE ({}) FROM (\n{}\n) AS source({})", Join(casts, ", "), definition.query,
                     Join(names, ", "));
}

}  // namespace

std::optional<sql::Login> OwnerOfTable(const CatalogState& state, const CatalogEntry& table) {
  if (table.id.ends_with('#' + table.Text())) {
    throw UnsupportedError(
        fmt::format("The dynamic table {} cannot be refreshed, because another engine has put a second table of the "
                    "catalog into its folder. Have that engine drop its table, and keep the files.",
                    table.name));
  }
  const std::optional<std::string> owner = state.access->OwnerOf(table.id);
  return owner ? std::optional(sql::Login{*owner}) : std::nullopt;
}

bool HasRightsOfOwner(const sql::Access& access, const CatalogState& state, const CatalogEntry& table) {
  const std::optional<std::string> owner = state.access->OwnerOf(table.id);
  return owner ? access.IsOrHasRole(*owner) : access.is_administrator();
}

std::unique_ptr<sql::MaintainedQuery> BindDefinition(const std::shared_ptr<Transaction>& reader,
                                                     const CatalogEntry& table,
                                                     const std::optional<sql::Login>& owner) {
  const DynamicDefinition& definition = table.dynamic();
  const sql::QueryText text{WithDeclaredTypes(definition), definition.default_schema, definition.time_zone};
  auto query =
      std::make_unique<sql::MaintainedQuery>(FullDialect(), reader, owner, text, definition.mode != RefreshMode::kFull);
  if (const auto& obstacle = query->traits().obstacle; obstacle && definition.mode == RefreshMode::kIncremental) {
    throw UnsupportedError(fmt::format(
        "The dynamic table {} cannot be refreshed incrementally, because its query has {}. Use REFRESH_MODE = AUTO or "
        "FULL.",
        table.name, *obstacle));
  }
  return query;
}

std::vector<Field> ResultColumns(const CatalogEntry& table, const sql::QueryTraits& traits) {
  const std::vector<std::string>& names = table.dynamic().column_names;
  std::vector<Field> columns = traits.columns;
  if (!names.empty() && names.size() != columns.size()) {
    throw sql::StatementError(fmt::format(
        "The dynamic table {} names {}, and its query has {}. Make them agree with CREATE OR ALTER DYNAMIC TABLE.",
        table.name, Count(std::ssize(names), "column"), columns.size()));
  }
  for (size_t i = 0; i < names.size(); ++i) columns[i] = Named(names[i], columns[i]);
  sql::RequireDistinctNames(columns);
  return columns;
}

std::vector<TableVersion> SourceVersions(const CatalogState& state, const sql::QueryTraits& traits) {
  std::vector<TableVersion> versions;
  for (const sql::NamedTable& source : traits.sources) {
    const CatalogEntry* entry = state.FindById(source.id);
    versions.push_back({source.id, source.table->uuid(), entry != nullptr ? entry->Text() : source.name,
                        source.table->Newest(), NearestFirstFile(*source.table, source.table->Newest())});
  }
  return versions;
}

}  // namespace lakewake::pipelines
