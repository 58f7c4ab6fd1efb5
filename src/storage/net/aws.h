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

// Gives the credentials to sign with at that moment. Safe to call from many threads.
using AwsCredentialsSource = std::function<AwsCredentials()>;

// What the settings that start with `group`, such as "glue", ask for, or else those that start with "client": a key or
// a profile, and a role to assume with it. Only if they name neither a key nor a profile are the machine's credentials
// used. Throws UsageError for half a key. The source fetches nothing before its first call, renews what expires, and
// throws ServiceError.
AwsCredentialsSource AwsCredentialsFor(const Settings& settings, const std::string& group);

// Says what is wrong with the key that AwsCredentialsFor would take, starting with a setting's name. Empty if nothing.
std::string FlawInAwsKey(const Settings& settings, const std::string& group);

// The profile that the settings name for `group`, or else for "client". Empty if they name none.
std::string AwsProfileFor(const Settings& settings, const std::string& group);

// A setting of a profile in ~/.aws/config or ~/.aws/credentials. Without a `profile`, the environment chooses one.
std::string AwsProfileSetting(std::string_view name, const std::string& profile = "");

// The region that settings, the environment or the profile name. Empty if none does.
std::string AwsRegion(const Settings& settings);

// Adds the headers of Signature Version 4, unless there are no credentials. The URL must be percent-encoded. The body
// is hashed, unless the request has the header x-amz-content-sha256 already.
void SignForAws(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                const std::string& service);

// As Sha256, but with the processor's instructions for it, which matters for the body of an upload.
std::string Sha256OfBody(std::string_view body);

}  // namespace lakewake
