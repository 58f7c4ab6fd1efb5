#pragma once

#include <string>

#include "lakewake/base/settings.h"

namespace lakewake {

// Amazon's host for a service in a region, of the kind that AWS_USE_FIPS_ENDPOINT and AWS_USE_DUALSTACK_ENDPOINT, or
// the profile, ask for. Throws UsageError if `region` cannot be the name of one.
std::string AwsHost(const std::string& service, const std::string& region, const std::string& profile);

// The address that AWS_ENDPOINT_URL_SERVICE, AWS_ENDPOINT_URL or the profile gives for a service. Empty
// if none does, or if AWS's switch says to ignore them. Without a `profile`, the environment chooses one. Throws if it
// needs the profile and cannot read it.
std::string ConfiguredAwsEndpoint(const std::string& service, const std::string& profile);

// Where an AWS service such as "glue" answers: at the setting SERVICE.endpoint, at its configured endpoint, or else in
// `region`. Throws UsageError for an address or a region that cannot be one.
std::string AwsEndpointOf(const std::string& service, const std::string& region, const Settings& settings);

// The partition that ARNs in `region` name, such as "aws" or "aws-cn".
std::string AwsPartitionOf(const std::string& region);

}  // namespace lakewake
