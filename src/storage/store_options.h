#pragma once

#include <string>
#include <string_view>

#include "lakewake/base/settings.h"

namespace lakewake {

// For a catalog's settings as a user gave them. Throws UsageError, which names a storage option that cannot be honoured
// and never quotes a value.
void RequireHonouredStoreOptions(const Settings& given);

// These are for settings that may hold a catalog's, of which only those that say who asks, or how files are protected,
// are refused. `store` is "s3", "gcs" or "adls". They throw UnsupportedError.
void RequireHonouredIdentity(std::string_view store, const Settings& settings, const std::string& path);
void RequireHonouredProtection(std::string_view store, const Settings& settings, const std::string& path);

// Whether a flag is set, in one of the ways that PyIceberg reads as true.
bool IsSwitchedOn(const Settings& settings, std::string_view name);

// "s3", "gcs" or "adls", which is how the names of the settings for this path's store begin. Empty for any other path.
std::string_view StoreOfPath(const std::string& path);

// Whether the settings themselves say who asks a store, in which case the environment must not.
bool HasCredentialsOf(std::string_view store, const Settings& settings);

// Whether the settings name credentials, or a way to come by some, for any store or for this file. They count even if
// lakewake will refuse them.
bool NamesAnyIdentity(const Settings& settings);
bool NamesIdentityFor(const Settings& settings, const std::string& path);

// Whether the settings ask for remote signing, and hold no credentials for S3 that would make it needless.
bool UsesRemoteSigning(const Settings& settings);

// `stronger`, with its gaps filled from `weaker`. The parts of a store's credentials belong together, and so do those
// of its encryption, so these come from only one of the two.
Settings OverlaidStoreSettings(Settings stronger, Settings weaker);

// What is left of a connection string says only where the account is.
std::string WithoutAzureCredentials(const std::string& connection);

}  // namespace lakewake
