#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lakewake/base/settings.h"
#include "lakewake/storage/net/http.h"

namespace lakewake {

struct AwsCredentials {
  std::string access_key;  // Empty if there are none.
  std::string secret_key;
  std::string session_token;
};

// From the AWS SDK's usual chain: the environment, profiles, web identity, and the container's or machine's role.
AwsCredentials AmbientAwsCredentials();

// Gives the credentials to sign with at that moment. Safe to call from many threads.
using AwsCredentialsSource = std::function<AwsCredentials()>;

// What the settings that start with `group`, such as "glue", ask for, or else those that start with "client". Only
// if they name no credentials are the machine's used.
AwsCredentialsSource AwsCredentialsFor(const Settings& settings, const std::string& group);

// A setting of the current profile in ~/.aws/config.
std::string AwsProfileSetting(std::string_view name);

// The region that settings, the environment or the profile name. Empty if none does.
std::string AwsRegion(const Settings& settings);

// Adds the headers of Signature Version 4, unless there are no credentials. The URL must be percent-encoded.
// libcurl's own signer is of no use before version 8.3: it leaves paths and queries as they are.
void SignForAws(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                const std::string& service);

}  // namespace lakewake
