#pragma once

#include <memory>

#include "lakewake/catalog/warehouse.h"
#include "lakewake/cli/arguments.h"

namespace lakewake::cli {

// Opens the table and prints its warnings.
TablePtr OpenAndWarn(const Arguments& arguments);

// The warehouse that the arguments name, with their catalog attached.
std::shared_ptr<Warehouse> OpenWarehouse(const Arguments& arguments, bool may_create);

}  // namespace lakewake::cli
