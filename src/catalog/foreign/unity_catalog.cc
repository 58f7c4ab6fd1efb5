#include "lakewake/base/error.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"

namespace lakewake {

std::unique_ptr<ForeignCatalog> ConnectUnityCatalog(const std::string& /*name*/, const Settings& /*settings*/) {
  throw UnsupportedError("SKELETON");
}

}  // namespace lakewake
