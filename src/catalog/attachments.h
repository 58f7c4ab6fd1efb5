// An attached catalog is a database of the warehouse. The warehouse stores how to reach it, but no secret, and none of
// its tables: an entry for one is made when it is asked for, with an id that holds its name.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/settings.h"
#include "lakewake/catalog/entry.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"

namespace lakewake {

// How the id of an attached table's entry begins.
constexpr std::string_view kAttachedIdPrefix = "attached:";

// A process's connections to attached catalogs, and the secrets that it was given for them.
class CatalogConnections {
 public:
  // Has the same secrets, and connects anew.
  CatalogConnections Fork() const;

  // Connects with `given`, so that a mistake shows now. Returns the part of it that may be stored, with a
  // record of the kinds of credentials that it has.
  Settings Offer(const std::string& database, Settings given);

  // Secrets come from Offer, or else from PyIceberg's configuration of the same name and address. Throws ServiceError
  // if a recorded kind of credentials is in neither, since the machine's own would stand in for it.
  ForeignCatalog& Connect(const std::string& database, const Settings& stored);

 private:
  using Key = std::pair<std::string, Settings>;

  std::map<Key, Settings> secrets_;
  std::map<Key, std::shared_ptr<ForeignCatalog>> open_;
};

// Whether `offered`, which Offer returned, has the options of `stored` and at least its kinds of credentials.
bool RenewsAttachment(Settings stored, Settings offered);

// One look at the attached catalogs. It asks each question once, so its answers stay the same.
class Attachments {
 public:
  Attachments(std::shared_ptr<CatalogConnections> connections, std::map<std::string, Settings> stored,
              std::map<std::string, TableOptions> options)
      : connections_(std::move(connections)), stored_(std::move(stored)), options_(std::move(options)) {}

  // Another look, with nothing asked yet.
  std::shared_ptr<Attachments> Renewed() const {
    return std::make_shared<Attachments>(connections_, stored_, options_);
  }

  // Null for a database that is not attached.
  const Settings* Find(const std::string& database) const;

  // The rest are for attached databases.
  ForeignCatalog& CatalogOf(const std::string& database) const {
    return connections_->Connect(database, stored_.at(database));
  }
  const std::vector<std::string>& Schemas(const std::string& database);
  bool HasSchema(const Namespace& schema);
  const std::vector<std::string>& Tables(const Namespace& schema);
  bool CatalogOwnsFilesOf(const CatalogEntry& table) const {
    return CatalogOf(table.parent.database).OwnsFilesIn(table.parent.schema);
  }

  // These two ask nothing, so the table may not exist. The second gives null for any other id.
  const CatalogEntry& EntryFor(const Namespace& parent, const std::string& name);
  const CatalogEntry* FindById(const std::string& id);

  // Null if it does not exist.
  TablePtr Load(const CatalogEntry& table);
  void Forget(const CatalogEntry& table);

 private:
  std::shared_ptr<CatalogConnections> connections_;
  std::map<std::string, Settings> stored_;
  std::map<std::string, TableOptions> options_;
  std::map<std::string, std::vector<std::string>> schemas_;
  std::map<Namespace, bool> known_schemas_;
  std::map<Namespace, std::vector<std::string>> names_;
  std::map<std::string, CatalogEntry> entries_;
  std::map<std::string, TablePtr> tables_;
};

inline ForeignName ForeignNameOf(const CatalogEntry& table) { return {table.parent.schema, table.name}; }

}  // namespace lakewake
