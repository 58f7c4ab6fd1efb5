#pragma once

#include <string>

#include "lakewake/base/settings.h"

namespace lakewake {

// Where an AWS service such as "glue" answers: at the setting SERVICE.endpoint, at AWS_ENDPOINT_URL_SERVICE or
// AWS_ENDPOINT_URL, or else in `region`. Throws UsageError for an address or a region that cannot be one.
std::string AwsEndpointOf(const std::string& service, const std::string& region, const Settings& settings);

// The partition that ARNs in `region` name, such as "aws" or "aws-cn".
std::string AwsPartitionOf(const std::string& region);

}  // namespace lakewake
