// The tables in a catalog's database. With the JSON of entry_codec.cc and task_store.cc they are the catalog's format.
#pragma once

#include "lakewake/catalog/database.h"

namespace lakewake {

// Makes them in a database that has none. It belongs in a transaction.
void CreateCatalogTables(Database& database, bool is_postgres);
// Throws UnsupportedError if they are those of a later release.
void RequireKnownFormat(Database& database);

}  // namespace lakewake
