// How Glue's record of a table describes an Iceberg or a Delta table.

#pragma once

#include <string>

#include "lakewake/files/json.h"
#include "lakewake/formats/table.h"

namespace lakewake {

// `record` is a Table of Glue's API in each of these.

// The metadata file of an Iceberg table. Empty for any other table.
std::string GluePointerIn(const Json& record);

bool IsDeltaInGlue(const Json& record);
// The folder of a Delta table. Empty if the record has only Spark's placeholder.
std::string GlueDeltaFolderIn(const Json& record);

// The TableInput that registers `table`, whose metadata file is `pointer`.
Json NewGlueTable(const std::string& name, const Table& table, const std::string& pointer);

// The TableInput that moves `record` from `base` on to `next`. It keeps everything that is not Iceberg's, because
// UpdateTable erases what it is not given.
Json UpdatedGlueTable(const Json& record, const Table& base, const Table& next, const std::string& pointer);

}  // namespace lakewake
