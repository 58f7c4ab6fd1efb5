#include "lakewake/storage/net/aws_endpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/aws_library.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

struct AwsPartition {
  std::string_view region_start;
  std::string_view name;
  std::string_view domain;
  std::string_view dual_stack_domain;
};

constexpr auto kAwsPartitions = std::to_array<AwsPartition>({
    {"cn-", "aws-cn", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"us-gov-", "aws-us-gov", "amazonaws.com", "api.aws"},
    {"eusc-", "aws-eusc", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "aws-iso", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "aws-iso-b", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "aws-iso-e", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "aws-iso-f", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "aws", "amazonaws.com", "api.aws"},
});

const AwsPartition& FindAwsPartition(const std::string& region) {
  return *std::ranges::find_if(kAwsPartitions,
                               [&region](const AwsPartition& one) { return region.starts_with(one.region_start); });
}

// `name` is the setting of a profile, whose variable has the same name after AWS_.
bool IsAwsSwitchOn(const std::string& name, const std::string& profile) {
  const std::string value = Environment({("AWS_" + Uppercase(name)).c_str()});
  return EqualsIgnoringCase(value.empty() ? AwsProfileSetting(name, profile) : value, "true");
}

void RequireAwsRegion(const std::string& region) {
  if (region.empty() || region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw UsageError(fmt::format("'{}' is not an AWS region. Write it like eu-west-1.", region));
}

}  // namespace

std::string AwsHost(const std::string& service, const std::string& region, const std::string& profile) {
  RequireAwsRegion(region);
  const AwsPartition& partition = FindAwsPartition(region);
  const bool is_dual_stack = IsAwsSwitchOn("use_dualstack_endpoint", profile);
  const bool is_always_fips = service == "sts" && partition.name == "aws-us-gov" && !is_dual_stack;
  const std::string name = IsAwsSwitchOn("use_fips_endpoint", profile) && !is_always_fips ? service + "-fips" : service;
  if (is_dual_stack && service == "s3") return fmt::format("{}.dualstack.{}.{}", name, region, partition.domain);
  return fmt::format("{}.{}.{}", name, region, is_dual_stack ? partition.dual_stack_domain : partition.domain);
}

std::string ConfiguredAwsEndpoint(const std::string& service, const std::string& profile) {
  if (IsAwsSwitchOn("ignore_configured_endpoint_urls", profile)) return "";
  std::string url = Environment({("AWS_ENDPOINT_URL_" + Uppercase(service)).c_str(), "AWS_ENDPOINT_URL"});
  if (!url.empty()) return url;
  // Requests that are meant for another store must not go to Amazon.
  RequireAwsProfile(profile);
  url = AwsServiceSetting(service, "endpoint_url", profile);
  return url.empty() ? AwsProfileSetting("endpoint_url", profile) : url;
}

std::string AwsEndpointOf(const std::string& service, const std::string& region, const Settings& settings) {
  RequireAwsRegion(region);
  std::string url = Setting(settings, {service + ".endpoint"});
  const std::string profile = AwsProfileFor(settings, service);
  if (url.empty()) url = ConfiguredAwsEndpoint(service, profile);
  if (url.empty()) return "https://" + AwsHost(service, region, profile);
  const UriParts parts = SplitUri(url);
  if ((parts.scheme != "http" && parts.scheme != "https") || url.find_first_of("@?") != std::string::npos)
    throw UsageError(fmt::format(
        "'{}.endpoint' or AWS_ENDPOINT_URL_{} must be like https://host, with no credentials or options in it.",
        service, Uppercase(service)));
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string AwsPartitionOf(const std::string& region) { return std::string(FindAwsPartition(region).name); }

}  // namespace lakewake
