#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace lakewake {

using Properties = std::map<std::string, std::string>;

// A property that holds a number or a boolean. Throws Error, naming it, for any other value.
int64_t NumberProperty(const Properties& properties, const std::string& key, int64_t otherwise);
bool FlagProperty(const Properties& properties, const std::string& key, bool otherwise = false);
std::string TextProperty(const Properties& properties, const std::string& key, const std::string& otherwise = "");

}  // namespace lakewake
