#include "lakewake/catalog/statement_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/base/text.h"

namespace lakewake {

void StatementStore::Add(const CatalogEntry& table, VersionId version, const Author& author) const {
  if (!Wants(table, author)) return;
  const bool reads_others = author.read_ids.size() > author.read_ids.count(table.id);
  catalog_.database().Run(
      "INSERT INTO lakewake_statements VALUES (?, ?, ?, ?) "
      "ON CONFLICT (table_id, version) DO UPDATE SET statement = excluded.statement, only_for = excluded.only_for",
      {table.id, std::to_string(version.value), author.text, reads_others ? author.user : ""});
}

StatementTexts StatementStore::TextsOf(const std::string& table_id, const std::optional<std::string>& user) const {
  StatementTexts texts;
  if (!catalog_.has_current_format()) return texts;
  for (Database::Row& row : catalog_.database().Run(
           "SELECT version, statement, only_for FROM lakewake_statements WHERE table_id = ?", {table_id})) {
    if (!user || row[2].empty() || row[2] == *user) texts[ParseInteger(row[0]).value_or(-1)] = std::move(row[1]);
  }
  return texts;
}

std::vector<VersionId> StatementStore::VersionsOf(const std::string& table_id) const {
  std::vector<VersionId> versions;
  for (const Database::Row& row :
       catalog_.database().Run("SELECT version FROM lakewake_statements WHERE table_id = ?", {table_id}))
    versions.push_back({ParseInteger(row[0]).value_or(-1)});
  return versions;
}

void StatementStore::Remove(const std::string& table_id, const std::vector<VersionId>& versions) const {
  constexpr size_t kVersionsAtOnce = 1'000;
  for (size_t first = 0; first < versions.size(); first += kVersionsAtOnce) {
    std::vector<std::string> listed;
    for (size_t i = first; i < std::min(first + kVersionsAtOnce, versions.size()); ++i)
      listed.push_back(std::to_string(versions[i].value));
    catalog_.database().Run(
        fmt::format("DELETE FROM lakewake_statements WHERE table_id = ? AND version IN ({})", Join(listed, ", ")),
        {table_id});
  }
}

void StatementStore::RemoveAll(const std::string& table_id) const {
  catalog_.database().Run("DELETE FROM lakewake_statements WHERE table_id = ?", {table_id});
}

}  // namespace lakewake
