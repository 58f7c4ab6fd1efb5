#pragma once

#include <vector>

#include "lakewake/sql/host.h"

namespace lakewake::sql {

// Removes entries and namespaces in a transaction of the catalog, and afterwards what they leave behind.
class Remover {
 public:
  explicit Remover(const Host& host) : host_(host) {}

  // Both throw AccessError unless the user owns it.
  void Remove(const CatalogEntry& entry);
  void Remove(const Scope& scope, const Namespace& removed, bool cascades);
  // Releases pins and purges folders, once that transaction has committed.
  void CleanUp() const;

 private:
  void RemoveAttached(const CatalogState& state, const Namespace& removed) const;
  void RemoveOwn(const CatalogState& state, const Namespace& removed, bool cascades);

  const Host& host_;
  std::vector<CatalogEntry> removed_;
};

}  // namespace lakewake::sql
