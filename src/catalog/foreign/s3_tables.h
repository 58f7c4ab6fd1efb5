// Amazon S3 Tables is an Iceberg REST catalog, whose address and signature follow from a table bucket's ARN.

#pragma once

#include <string_view>

#include "lakewake/base/settings.h"

namespace lakewake {

// Whether the text is meant as a table bucket's ARN. It may still be malformed.
bool NamesTableBucket(std::string_view text);

// Adds what a REST client needs to `settings`, whose warehouse is the ARN. Throws UsageError.
Settings S3TablesRestSettings(Settings settings);

// Whether a REST client's settings are for S3 Tables, which nests no namespaces and owns its tables' files.
bool IsS3Tables(const Settings& settings);

}  // namespace lakewake
