#include "lakewake/storage/net/aws_endpoints.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "lakewake/base/error.h"
#include "lakewake/base/random.h"

namespace lakewake {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread is at work.
std::string HostWith(const char* fips, const char* dual_stack, const std::string& service, const std::string& region) {
  setenv("AWS_USE_FIPS_ENDPOINT", fips, 1);
  setenv("AWS_USE_DUALSTACK_ENDPOINT", dual_stack, 1);
  std::string host = AwsHost(service, region, "");
  unsetenv("AWS_USE_FIPS_ENDPOINT");
  unsetenv("AWS_USE_DUALSTACK_ENDPOINT");
  return host;
}

TEST(AwsEndpoints, ThatAreConfiguredMayBeIgnored) {
  setenv("AWS_ENDPOINT_URL", "http://any.test", 1);
  setenv("AWS_ENDPOINT_URL_STS", "http://sts.test", 1);
  EXPECT_EQ(ConfiguredAwsEndpoint("s3", ""), "http://any.test");
  EXPECT_EQ(ConfiguredAwsEndpoint("sts", ""), "http://sts.test");
  setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "True", 1);
  EXPECT_EQ(ConfiguredAwsEndpoint("sts", ""), "");
  EXPECT_EQ(AwsEndpointOf("glue", "eu-west-1", {{"glue.endpoint", "http://given.test/"}}), "http://given.test");
  for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"})
    unsetenv(name);
}

TEST(AwsEndpoints, ComeFromTheNamedProfileOrNotAtAll) {
  const std::string path = testing::TempDir() + RandomUuid();
  setenv("AWS_CONFIG_FILE", path.c_str(), 1);
  std::ofstream(path) << "[profile gov]\nuse_fips_endpoint = true\n[profile own]\nservices = own\n"
                         "[services own]\ns3 =\n  endpoint_url = http://own.test\n";
  EXPECT_EQ(AwsEndpointOf("glue", "us-east-2", {{"client.profile-name", "gov"}}),
            "https://glue-fips.us-east-2.amazonaws.com");
  EXPECT_EQ(ConfiguredAwsEndpoint("s3", "own"), "http://own.test");
  EXPECT_THROW(ConfiguredAwsEndpoint("s3", "onw"), ServiceError);
  std::ofstream(path) << "[default]\n  endpoint_url = http://own.test\n";
  EXPECT_THROW(ConfiguredAwsEndpoint("s3", "default"), ServiceError);
  unsetenv("AWS_CONFIG_FILE");
  std::filesystem::remove(path);
}
// NOLINTEND(concurrency-mt-unsafe)

// The expected hosts are those that botocore chooses.
TEST(AwsEndpoints, FollowTheRegionAndTheSwitches) {
  EXPECT_EQ(HostWith("false", "false", "s3", "cn-north-1"), "s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(HostWith("true", "false", "s3", "us-east-2"), "s3-fips.us-east-2.amazonaws.com");
  EXPECT_EQ(HostWith("true", "true", "s3", "us-east-2"), "s3-fips.dualstack.us-east-2.amazonaws.com");
  EXPECT_EQ(HostWith("false", "true", "glue", "us-east-2"), "glue.us-east-2.api.aws");
  EXPECT_EQ(HostWith("true", "false", "sts", "us-gov-west-1"), "sts.us-gov-west-1.amazonaws.com");
  EXPECT_EQ(HostWith("true", "true", "sts", "us-gov-west-1"), "sts-fips.us-gov-west-1.api.aws");
  EXPECT_THROW(AwsHost("s3", "example.com/", ""), UsageError);
}

}  // namespace
}  // namespace lakewake
