// The statements of commits with their literals. A literal may be a row's value, and a table's own metadata outlives
// its rows, so these texts live only in the catalog, and only as long as the version that the commit changed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/catalog/catalog.h"
#include "lakewake/write/author.h"

namespace lakewake {

// By version.
using StatementTexts = std::map<int64_t, std::string>;

class StatementStore {
 public:
  explicit StatementStore(Catalog& catalog) : catalog_(catalog) {}

  // Whether there is a text to store. Another engine expires the versions of a table that is not the warehouse's own,
  // and nothing would then remove its texts.
  static bool Wants(const CatalogEntry& table, const Author& author) {
    return table.is_owned() && author.has_literals();
  }

  // Does nothing unless the store Wants the text.
  void Add(const CatalogEntry& table, VersionId version, const Author& author) const;
  // The caller checks that the reader may read the table. The literals of a statement that read another table may be
  // that table's values, so a `user` gets such a text only as its author. The administrator gives no `user`.
  StatementTexts TextsOf(const std::string& table_id, const std::optional<std::string>& user = std::nullopt) const;
  std::vector<VersionId> VersionsOf(const std::string& table_id) const;
  void Remove(const std::string& table_id, const std::vector<VersionId>& versions) const;
  void RemoveAll(const std::string& table_id) const;

 private:
  Catalog& catalog_;
};

}  // namespace lakewake
