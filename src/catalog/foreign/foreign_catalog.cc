#include "lakewake/catalog/foreign/foreign_catalog.h"

#include <fmt/format.h>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/catalog_settings.h"
#include "lakewake/catalog/foreign/configuration.h"
#include "lakewake/catalog/foreign/s3_tables.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {

std::string CatalogTypeOf(std::string_view uri) {
  const std::string scheme = Lowercase(uri.substr(0, uri.find_first_of(":+")));
  if (uri.find(':') == std::string_view::npos) return "";
  if (scheme == "http" || scheme == "https") return "rest";
  return scheme == "sqlite" || scheme == "jdbc" || scheme == "postgresql" || scheme == "postgres" ? "sql" : "";
}

std::unique_ptr<ForeignCatalog> ConnectCatalog(const std::string& name, const Settings& settings) {
  RequireNoEmptyCredentials(settings);
  RequireHonouredStoreOptions(settings);
  const std::string type = CatalogTypeIn(settings);
  if (type == "s3_tables") return ConnectRestCatalog(name, S3TablesRestSettings(settings));
  if (type == "rest") return ConnectRestCatalog(name, settings);
  if (type == "sql") return ConnectSqlCatalog(name, settings);
  if (type == "glue") return ConnectGlueCatalog(name, settings);
  if (type == "unity") return ConnectUnityCatalog(name, settings);
  throw UnsupportedError(
      fmt::format("The catalog '{}' has {}, and lakewake reads REST, SQL, Glue and Unity catalogs. Give it the type or "
                  "the uri of one.",
                  name, type.empty() ? "no known type" : "the type '" + type + "'"));
}

std::function<TablePtr()> TableInCatalog(const std::string& catalog, const std::string& table) {
  const size_t dot = table.rfind('.');
  if (dot == std::string::npos)
    throw UsageError(fmt::format("'{}' has no namespace. Write a catalog's table like sales.orders.", table));
  const std::shared_ptr connected = ConnectCatalog(catalog, RequireConfiguredCatalog(catalog));
  return [=, name = ForeignName{table.substr(0, dot), table.substr(dot + 1)}] {
    if (TablePtr loaded = connected->Load(name)) return loaded;
    throw Error(fmt::format("The catalog '{}' has no table {}. Check its name and its letter case.", catalog, table));
  };
}

}  // namespace lakewake
