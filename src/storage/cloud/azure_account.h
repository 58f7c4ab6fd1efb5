#pragma once

#include <string>

#include "lakewake/base/settings.h"

namespace lakewake {

inline constexpr const char* kAzureApiVersion = "2021-08-06";

struct AzureAccount {
  std::string name;
  std::string endpoint;  // Of its blob service.
  std::string token;     // A shared access signature. Without one, Azure's default credentials apply.
};

// `host` is "ACCOUNT.dfs.core.windows.net", or empty if the URI names only a container. Throws UsageError.
AzureAccount FindAzureAccount(const std::string& host, const Settings& settings);

}  // namespace lakewake
