#include "lakewake/catalog/foreign/glue_table.h"

#include <array>
#include <string_view>

#include "lakewake/base/text.h"
#include "lakewake/formats/iceberg/glue_messages.h"

namespace lakewake {
namespace {

// The members of a Table that a TableInput has too, but for those of links, federated tables and views.
constexpr std::array kGlueInputMembers = {
    "Name",          "Description",      "Owner",     "LastAccessTime", "LastAnalyzedTime",  "Retention",
    "PartitionKeys", "ViewOriginalText", "TableType", "Parameters",     "StorageDescriptor", "ViewExpandedText"};

std::string GlueParameter(const Json& record, std::string_view name) {
  return TextMember(MemberOrEmpty(record, "Parameters"), name);
}

}  // namespace

std::string GluePointerIn(const Json& record) {
  return EqualsIgnoringCase(GlueParameter(record, "table_type"), "iceberg") ? GlueParameter(record, "metadata_location")
                                                                            : "";
}

bool IsDeltaInGlue(const Json& record) {
  // Athena and crawlers write the first of these, and Spark the second.
  const auto says_delta = [&record](const char* name) {
    return EqualsIgnoringCase(GlueParameter(record, name), "delta");
  };
  return GluePointerIn(record).empty() && (says_delta("table_type") || says_delta("spark.sql.sources.provider"));
}

std::string GlueDeltaFolderIn(const Json& record) {
  const Json& descriptor = MemberOrEmpty(record, "StorageDescriptor");
  if (std::string path = GlueParameter(MemberOrEmpty(descriptor, "SerdeInfo"), "path"); !path.empty()) return path;
  const std::string location = TextMember(descriptor, "Location");
  return location.find("-__PLACEHOLDER__") == std::string::npos ? location : "";
}

Json NewGlueTable(const std::string& name, const Table& table, const std::string& pointer) {
  return {{"Name", name},
          {"TableType", "EXTERNAL_TABLE"},
          {"Parameters", {{"table_type", "ICEBERG"}, {"metadata_location", pointer}}},
          {"StorageDescriptor", iceberg::GlueStorageDescriptor(table, Json::object())}};
}

Json UpdatedGlueTable(const Json& record, const Table& base, const Table& next, const std::string& pointer) {
  Json input = Json::object();
  for (const char* name : kGlueInputMembers) {
    if (const Json* member = FindMember(record, name)) input[name] = *member;
  }
  input["StorageDescriptor"] = iceberg::GlueStorageDescriptor(next, input["StorageDescriptor"]);
  Json& parameters = input["Parameters"];
  // PyIceberg copies a table's properties to its parameters. Those copies must not go stale.
  const Properties properties = next.properties();
  for (const auto& [name, value] : base.properties()) {
    if (name == "table_type" || !parameters.contains(name) || GlueParameter(record, name) != value) continue;
    if (properties.contains(name)) {
      parameters[name] = properties.at(name);
    } else {
      parameters.erase(name);
    }
  }
  parameters["previous_metadata_location"] = GluePointerIn(record);
  parameters["metadata_location"] = pointer;
  return input;
}

}  // namespace lakewake
