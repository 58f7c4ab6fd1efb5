// The parts of AWS Glue's protocol that are about table metadata. Every table here must be an Iceberg table.

#pragma once

#include <optional>

#include "lakewake/files/json.h"
#include "lakewake/formats/table.h"

namespace lakewake::iceberg {

// Returns `descriptor`, a StorageDescriptor, with the location and the columns of `table`. Columns of earlier schemas
// follow the current ones. What others have noted on the descriptor and on its columns stays.
Json GlueStorageDescriptor(const Table& table, Json descriptor);

// Tells from the log of metadata files in `loaded` whether `next` followed `base`. Returns nullopt if the log does not
// reach back that far, or is another table's.
std::optional<bool> OutcomeInMetadataLog(const Table& loaded, const Table& base, const Table& next);

}  // namespace lakewake::iceberg
