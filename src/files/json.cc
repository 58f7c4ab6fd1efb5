#include "lakewake/files/json.h"

#include <fmt/core.h>

#include <cmath>

#include "lakewake/base/error.h"
#include "lakewake/base/schema.h"

namespace lakewake {
namespace {

// A level of a schema takes up to three levels of JSON.
constexpr int kMaxDepth = 3 * kMaxNesting;

void CheckDepth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == '\\') {
      ++at;
    } else if (next == '"') {
      quoted = !quoted;
    } else if (!quoted && (next == ']' || next == '}')) {
      --depth;
    } else if (!quoted && (next == '[' || next == '{') && ++depth > kMaxDepth) {
      throw MalformedData(fmt::format("its JSON nests deeper than the limit of {} levels", kMaxDepth));
    }
  }
}

}  // namespace

std::optional<int64_t> AsInteger(const Json& json) {
  if (const auto* number = json.get_ptr<const uint64_t*>())
    return std::in_range<int64_t>(*number) ? std::optional<int64_t>(*number) : std::nullopt;
  if (const auto* number = json.get_ptr<const int64_t*>()) return *number;
  // Such as 2.0. From 2^53 on, a double may have lost digits.
  const auto* real = json.get_ptr<const double*>();
  const bool is_whole = real != nullptr && std::abs(*real) < 0x1p53 && *real == std::trunc(*real);
  return is_whole ? std::optional(static_cast<int64_t>(*real)) : std::nullopt;
}

void RefuseAsInteger(const Json& json) {
  throw MalformedData(json.is_number() ? fmt::format("its number {} is not whole, or out of range", json.dump())
                                       : fmt::format("it has a JSON {} where a number belongs", json.type_name()));
}

Json ParseJson(std::string_view text) {
  CheckDepth(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw MalformedData(fmt::format("its JSON {} at byte {}", error.byte > text.size() ? "is cut short" : "is invalid",
                                    std::min(error.byte, text.size())));
  }
}

const Json* FindMember(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& Member(const Json& object, std::string_view key) {
  if (const Json* member = FindMember(object, key)) return *member;
  throw MalformedData(fmt::format("the required field '{}' is absent", key));
}

const Json& MemberOrEmpty(const Json& object, std::string_view key) {
  static const Json empty;
  const Json* member = FindMember(object, key);
  return member != nullptr ? *member : empty;
}

std::string TextMember(const Json& object, std::string_view key) {
  const Json* member = FindMember(object, key);
  if (member == nullptr) return "";
  return member->is_string() ? member->get<std::string>() : member->dump();
}

std::map<std::string, std::string> TextMembers(const Json& object) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : object.items()) texts[key] = TextMember(object, key);
  return texts;
}

std::string DumpJson(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw Error("A name, path or value is not UTF-8 text, so it cannot be stored. Choose one that is.");
  }
}

}  // namespace lakewake
