#include "lakewake/formats/properties.h"

#include <fmt/format.h>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake {

std::string TextProperty(const Properties& properties, const std::string& key, const std::string& otherwise) {
  const auto found = properties.find(key);
  return found == properties.end() ? otherwise : found->second;
}

int64_t NumberProperty(const Properties& properties, const std::string& key, int64_t otherwise) {
  if (!properties.contains(key)) return otherwise;
  if (const auto number = ParseInteger(Trim(properties.at(key))); number >= 0) return *number;
  throw Error(
      fmt::format("The table property '{}' is '{}', and must be a whole number, 0 or more.", key, properties.at(key)));
}

bool FlagProperty(const Properties& properties, const std::string& key, bool otherwise) {
  if (!properties.contains(key)) return otherwise;
  const std::string text = Lowercase(Trim(properties.at(key)));
  if (text == "true" || text == "false") return text == "true";
  throw Error(fmt::format("The table property '{}' is '{}', and must be 'true' or 'false'.", key, properties.at(key)));
}

}  // namespace lakewake
