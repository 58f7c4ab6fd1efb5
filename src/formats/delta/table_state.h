#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lakewake/formats/data_file.h"
#include "lakewake/formats/delta/actions.h"
#include "lakewake/formats/properties.h"

namespace lakewake::delta {

// Where a field's metadata holds its default. Delta's own CURRENT_DEFAULT needs a feature that most writers lack.
constexpr const char* kDefaultNote = "lakewake.default";

// Whether a reader feature says that a catalog decides which commits belong to the table. It concerns only the newest
// version, which is checked when the table is opened.
bool IsCatalogFeature(std::string_view feature);

// Throws UnsupportedError, naming the version or feature that lakewake does not implement.
void RequireSupported(const Protocol& protocol);

// What a schema calls the type of a field that is not nested. Throws UnsupportedError.
std::string PrimitiveName(const Field& field);

// Reads "interval 7 days", "4 weeks 2 days" and all else that Spark takes for a retention. Nothing for any other text.
std::optional<std::chrono::milliseconds> ParseInterval(std::string_view text);

// What a metadata action means for a reader.
struct TableState {
  // Throws MalformedData or UnsupportedError.
  explicit TableState(const MetadataAction& metadata);

  // Why rows written under `old` cannot be read in this schema. Empty if they can.
  std::string ConflictWith(const TableState& old) const;

  std::string id;
  Properties properties;
  Schema schema;
  bool maps_columns = false;
  bool tracks_rows = false;
  std::shared_ptr<const std::vector<PartitionField>> partition_fields;
};

}  // namespace lakewake::delta
