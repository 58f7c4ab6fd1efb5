#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/catalog/attachments.h"
#include "lakewake/catalog/catalog_state.h"
#include "lakewake/catalog/database.h"
#include "lakewake/catalog/entry.h"
#include "lakewake/catalog/grants.h"
#include "lakewake/catalog/lease.h"

namespace lakewake {

struct WarehouseAddress {
  std::optional<std::string> catalog;  // A folder or a Postgres URI. Without one, the catalog lives in memory.
  std::string location;                // Where its tables lie, if not in the folder. The catalog remembers it.
};

// The names in a warehouse, kept in `catalog.db` in its folder or in Postgres. One thread uses it at a time, and any
// number of processes share the database.
class Catalog {
 public:
  // Creates the folder and the catalog if they are missing. Throws UnsupportedError, and changes nothing, if a later
  // release wrote it.
  explicit Catalog(const WarehouseAddress& address, CatalogConnections connections = {});

  // Where a new warehouse, and every new session, starts.
  static Namespace DefaultNamespace() { return {"main", "public"}; }

  // Where new tables go. Empty for a catalog in memory that was given no location.
  const std::string& location() const { return location_; }

  // Null for a catalog in memory.
  Leases* leases() const { return leases_.get(); }

  CatalogConnections& connections() const { return *connections_; }

  // As it is now. This is cheap while nothing changes.
  CatalogStatePtr State();

  // Makes the reads and changes in `body` one atomic step. The methods below belong in one.
  void Transact(const std::function<void()>& body);

  // Throws Error for a name with a dot.
  void Add(const Namespace& created);
  // It must be empty.
  void Remove(const Namespace& removed);

  // Adds an entry, or changes the one of its name.
  void Put(const CatalogEntry& entry);
  void Remove(const CatalogEntry& entry);

  // Stores how to reach an attached catalog, or without `settings` forgets it.
  void SetAttachment(const std::string& database, const std::optional<Settings>& settings);

  void Put(const std::string& name, const Principal& principal);
  // What it owns passes to nobody.
  void RemovePrincipal(const std::string& name);
  // An object has one owner, so a new one takes the place of the old.
  void AddGrant(const Grant& grant);
  void RemoveGrant(const Grant& grant);
  void RemoveGrantsOn(const std::string& object);

  // Folders that no table needs, unless a transaction from before the time does.
  std::map<std::string, Timestamp> SpareFolders();
  void SetSpare(const std::string& folder, std::optional<Timestamp> since);

 private:
  friend class TaskStore;

  void Create(const std::string& location, bool is_postgres);
  CatalogStatePtr Load();
  CatalogEntry ToEntry(const std::vector<std::string>& row) const;
  void Change(std::string_view sql, std::initializer_list<std::string_view> values);
  // A warehouse that was moved or copied goes on recording paths under its first folder.
  std::string RealPath(const std::string& recorded) const;
  std::string RecordedPath(const std::string& real) const;

  std::string folder_;
  std::string first_folder_;
  std::string location_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Leases> leases_;
  std::shared_ptr<CatalogConnections> connections_;
  CatalogStatePtr state_;
  std::optional<std::string> state_mark_;
};

}  // namespace lakewake
