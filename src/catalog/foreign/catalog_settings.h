// What a catalog's settings say about its type, its address and its credentials.

#pragma once

#include <set>
#include <string>

#include "lakewake/base/settings.h"

namespace lakewake {

// "rest", "sql", "glue", "s3_tables" or "unity", or whatever else the settings name. Empty if nothing tells.
std::string CatalogTypeIn(const Settings& settings);

// Whether both lead to one catalog, so that the secrets of one may be used with the other.
bool IsSameCatalog(const Settings& one, const Settings& other);

// Fills the gaps in `given` from `configured`. An AWS key or profile that is given hides all parts of another one of
// the same kind, which would otherwise be preferred to it, or be mixed with it.
Settings OverlaidCatalogSettings(Settings given, Settings configured);

// Throws UsageError for an option of ATTACH that a catalog of this type would ignore.
void RequireUsedOptions(const std::string& type, const Settings& given);

// Throws UsageError for a store's key, a profile or a role whose value is empty, as a script's unset variable is. The
// machine's own credentials would otherwise stand in for it.
void RequireNoEmptyCredentials(const Settings& settings);

// The kinds of credentials in the settings for which the machine's own would otherwise stand in. A kind is the first
// word of its options' names, such as "s3".
std::set<std::string> CredentialKindsIn(const Settings& settings);

// The first of `kinds` for which the settings have no credentials, or an empty string.
std::string MissingCredentialKind(const std::set<std::string>& kinds, const Settings& settings);

}  // namespace lakewake
