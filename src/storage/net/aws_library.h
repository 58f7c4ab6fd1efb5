// What the files that call aws-c-auth share.
#pragma once

#include <aws/common/byte_buf.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/expiring.h"

namespace lakewake {

// Starts the library on the first call. That starts no thread.
aws_allocator* AwsAllocator();

inline aws_byte_cursor AwsCursor(std::string_view text) { return aws_byte_cursor_from_array(text.data(), text.size()); }
inline std::string AwsText(aws_byte_cursor text) { return {reinterpret_cast<const char*>(text.ptr), text.len}; }

// The profile that the environment names, or else "default".
std::string CurrentAwsProfile();
// A setting of one service, in the section that a profile's `services` names. Throws UsageError if there is no such
// section.
std::string AwsServiceSetting(const std::string& service, const std::string& name, const std::string& profile);
// Throws ServiceError for a file of profiles that cannot be parsed, which otherwise counts as empty, and if a profile
// other than the default does not exist. Without a `profile`, the environment chooses one.
void RequireAwsProfile(const std::string& profile);

enum class AwsProvider : uint8_t { kProfile, kSingleSignOn, kConsoleLogin, kContainer, kMachine };

// Asks one of the library's providers, and throws ServiceError if it has no credentials. The library's threads run only
// during the call, so a later fork inherits none.
Expiring<AwsCredentials> AskAwsProvider(AwsProvider provider, const std::string& profile);

}  // namespace lakewake
