#pragma once

#include <cstdint>
#include <string>

#include "lakewake/files/json.h"
#include "lakewake/formats/table_writer.h"

namespace lakewake::iceberg {

// Edits of a metadata file's JSON that need no other file. They throw Error for what Iceberg does not allow.

// That of a table with no snapshots.
Json NewDocument(const std::string& location, const TableDefinition& definition);

void Alter(Json& document, const Alteration& alteration);

// Both throw MalformedData if the document lacks it. The second gives the fields of a partition spec.
const Json& CurrentSchema(const Json& document);
const Json& SpecFields(const Json& document, int32_t spec_id);

}  // namespace lakewake::iceberg
