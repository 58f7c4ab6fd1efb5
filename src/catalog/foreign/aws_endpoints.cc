#include "lakewake/catalog/foreign/aws_endpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

struct AwsPartition {
  std::string_view region_start;
  std::string_view name;
  std::string_view domain;
};

constexpr auto kAwsPartitions = std::to_array<AwsPartition>({
    {"cn-", "aws-cn", "amazonaws.com.cn"},
    {"us-gov-", "aws-us-gov", "amazonaws.com"},
    {"eusc-", "aws-eusc", "amazonaws.eu"},
    {"us-iso-", "aws-iso", "c2s.ic.gov"},
    {"us-isob-", "aws-iso-b", "sc2s.sgov.gov"},
    {"eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"},
    {"us-isof-", "aws-iso-f", "csp.hci.ic.gov"},
    {"", "aws", "amazonaws.com"},
});

const AwsPartition& FindAwsPartition(const std::string& region) {
  return *std::ranges::find_if(kAwsPartitions,
                               [&region](const AwsPartition& one) { return region.starts_with(one.region_start); });
}

}  // namespace

std::string AwsEndpointOf(const std::string& service, const std::string& region, const Settings& settings) {
  if (region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw UsageError(fmt::format("'{}' is not an AWS region. Write one like eu-west-1.", region));
  std::string url = Setting(settings, {service + ".endpoint"});
  const std::string variable = "AWS_ENDPOINT_URL_" + Uppercase(service);
  if (url.empty() && !EqualsIgnoringCase(Environment({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}), "true"))
    url = Environment({variable.c_str(), "AWS_ENDPOINT_URL"});
  if (url.empty()) return fmt::format("https://{}.{}.{}", service, region, FindAwsPartition(region).domain);
  const UriParts parts = SplitUri(url);
  if ((parts.scheme != "http" && parts.scheme != "https") || url.find_first_of("@?") != std::string::npos)
    throw UsageError(fmt::format("'{}.endpoint' or {} must be like https://host, with no credentials or options in it.",
                                 service, variable));
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string AwsPartitionOf(const std::string& region) { return std::string(FindAwsPartition(region).name); }

}  // namespace lakewake
