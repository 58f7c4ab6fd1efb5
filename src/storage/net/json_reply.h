// Reads the small JSON replies of a store without exceptions. Whatever is missing or malformed reads as empty.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace lakewake {

inline nlohmann::json ParseReply(const std::string& body) {
  return nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
}

inline const nlohmann::json& ReplyMember(const nlohmann::json& object, const char* name) {
  static const nlohmann::json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

// A member that is a string or a number.
inline std::string ReplyText(const nlohmann::json& object, const char* name) {
  const nlohmann::json& member = ReplyMember(object, name);
  if (member.is_string()) return member.get<std::string>();
  return member.is_number() ? member.dump() : "";
}

}  // namespace lakewake
