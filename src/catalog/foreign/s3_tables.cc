#include "lakewake/catalog/foreign/s3_tables.h"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/net/aws_endpoints.h"

namespace lakewake {

bool NamesTableBucket(std::string_view text) {
  return text.starts_with("arn:") && text.find(":s3tables:") != std::string_view::npos;
}

Settings S3TablesRestSettings(Settings settings) {
  const std::string arn = Setting(settings, {"warehouse"});
  const std::vector<std::string> parts = Split(arn, ':');
  const std::vector<std::string> resource = Split(parts.empty() ? "" : parts.back(), '/');
  if (!NamesTableBucket(arn) || parts.size() != 6 || parts[3].empty() || parts[4].empty() || resource.size() != 2 ||
      resource[0] != "bucket" || resource[1].empty())
    throw UsageError(fmt::format(
        "'{}' is not the ARN of a table bucket. Write it like arn:aws:s3tables:REGION:ACCOUNT:bucket/NAME.", arn));
  const std::string& region = parts[3];
  if (parts[1] != AwsPartitionOf(region))
    throw UsageError(
        fmt::format("The region of '{}' is in the partition {}. Check the ARN.", arn, AwsPartitionOf(region)));
  settings["uri"] = AwsEndpointOf("s3tables", region, settings) + "/iceberg";
  settings["sigv4"] = "true";
  settings["signing-name"] = "s3tables";
  settings["signing-region"] = region;
  settings.emplace("s3.region", region);
  return settings;
}

bool IsS3Tables(const Settings& settings) {
  return Setting(settings, {"signing-name", "rest.signing-name"}) == "s3tables";
}

}  // namespace lakewake
