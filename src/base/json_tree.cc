#include "lakewake/base/json_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake {
namespace {

// Parsing and writing both recurse.
constexpr size_t kDeepestJson = 500;

// The parser encodes an escape for the second half of a surrogate pair even if it stands alone, which is not UTF-8.
bool HasHalfOfSurrogatePair(std::string_view text) {
  for (size_t at = text.find('\xED'); at != std::string_view::npos; at = text.find('\xED', at + 1)) {
    if (at + 1 < text.size() && static_cast<uint8_t>(text[at + 1]) >= 0xA0) return true;
  }
  return false;
}

class JsonTreeBuilder : public JsonListener {
 public:
  explicit JsonTreeBuilder(std::vector<JsonTree::Node>& nodes) : nodes_(nodes) { nodes_.clear(); }

  bool OnScalar(JsonKind kind, std::string_view text) override {
    nodes_.push_back({kind, 1, std::exchange(key_, {}), text});
    return true;
  }
  bool OnKey(std::string_view text) override {
    key_ = text;
    return true;
  }
  // While a node is open, its `size` holds its parent's number.
  bool OnOpen(JsonKind kind) override {
    nodes_.push_back({kind, std::exchange(open_, nodes_.size()), std::exchange(key_, {}), {}});
    ++depth_;
    return true;
  }
  bool OnClose() override {
    open_ = std::exchange(nodes_[open_].size, nodes_.size() - open_);
    --depth_;
    return true;
  }

  bool is_too_deep() const { return depth_ > kDeepestJson; }

 private:
  std::vector<JsonTree::Node>& nodes_;
  std::string_view key_;
  size_t open_ = 0;
  size_t depth_ = 0;
};

// Stops at what could not be written back as JSON.
class CheckedJsonTreeBuilder : public JsonTreeBuilder {
 public:
  using JsonTreeBuilder::JsonTreeBuilder;

  bool OnScalar(JsonKind kind, std::string_view text) override {
    return (kind != JsonKind::kString || !HasHalfOfSurrogatePair(text)) && JsonTreeBuilder::OnScalar(kind, text);
  }
  bool OnKey(std::string_view text) override { return !HasHalfOfSurrogatePair(text) && JsonTreeBuilder::OnKey(text); }
  bool OnOpen(JsonKind kind) override { return JsonTreeBuilder::OnOpen(kind) && !is_too_deep(); }
};

void AppendJsonNode(const JsonTree::Node& node, std::string& out) {
  const bool is_object = node.kind == JsonKind::kObject;
  if (node.kind == JsonKind::kString) {
    AppendMinimalJsonString(node.text, out);
  } else if (!is_object && node.kind != JsonKind::kArray) {
    out += node.text;
  } else {
    out += is_object ? '{' : '[';
    for (const JsonTree::Node& child : node) {
      if (&child != &*node.begin()) out += ',';
      if (is_object) {
        AppendMinimalJsonString(child.key, out);
        out += ':';
      }
      AppendJsonNode(child, out);
    }
    out += is_object ? '}' : ']';
  }
}

}  // namespace

void JsonTree::Parse(std::string_view text) {
  constexpr size_t kCharactersShown = 60;
  buffer_ = text;
  CheckedJsonTreeBuilder builder(nodes_);
  const auto failure = parser_.ParseLenientlyInPlace(buffer_.data(), builder);
  const size_t zero_byte = text.find('\0');
  if (!failure && zero_byte == std::string_view::npos) return;
  if (builder.is_too_deep()) throw DataError(fmt::format("The JSON nests deeper than the limit of {}.", kDeepestJson));
  throw DataError(fmt::format("The text that starts '{}' is not valid JSON, at byte {}: {}",
                              FirstCharacters(text.substr(0, zero_byte), kCharactersShown),
                              failure ? failure->offset : zero_byte,
                              failure && !failure->cause.empty() ? failure->cause : "Invalid character."));
}

bool JsonTree::ParseStrictlyInPlace(char* text) {
  JsonTreeBuilder builder(nodes_);
  return !parser_.ParseStrictlyInPlace(text, builder);
}

std::optional<size_t> JsonTree::FindMember(size_t node, std::string_view key) const {
  if (nodes_[node].kind != Kind::kObject) return std::nullopt;
  for (size_t child = node + 1; child < After(node); child = After(child)) {
    if (nodes_[child].key == key) return child;
  }
  return std::nullopt;
}

std::optional<size_t> JsonTree::FindElement(size_t node, int64_t index) const {
  if (nodes_[node].kind != Kind::kArray) return std::nullopt;
  for (size_t child = node + 1; child < After(node); child = After(child)) {
    if (index-- == 0) return child;
  }
  return std::nullopt;
}

std::string JsonTree::Json(size_t node) const {
  std::string json;
  AppendJsonNode(nodes_[node], json);
  return json;
}

void JsonTree::RequireUniqueKeys() const {
  std::vector<std::string_view> keys;
  for (const Node& node : nodes_) {
    if (node.kind != Kind::kObject) continue;
    keys.clear();
    for (const Node& child : node) keys.push_back(child.key);
    std::ranges::sort(keys);
    if (const auto repeated = std::ranges::adjacent_find(keys); repeated != keys.end())
      throw DataError(fmt::format("An object in the JSON has the key \"{}\" twice.", *repeated));
  }
}

}  // namespace lakewake
