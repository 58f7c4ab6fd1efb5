#include "lakewake/sql/snowflake/flattening.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/sql/syntax/script.h"

namespace lakewake::sql {
namespace {

bool IsOpened(const JsonTree::Node& node, const FlattenOptions& options) {
  return (node.kind == JsonTree::Kind::kObject && options.opens_objects) ||
         (node.kind == JsonTree::Kind::kArray && options.opens_arrays);
}

void AddChildren(const JsonTree& tree, size_t node, const std::string& path, const FlattenOptions& options,
                 std::vector<FlattenedValue>& values) {
  const bool is_array = tree[node].kind == JsonTree::Kind::kArray;
  int64_t index = 0;
  for (size_t child = node + 1; child < tree.After(node); child = tree.After(child), ++index) {
    const std::string inner = is_array ? PathOfElement(path, index) : PathOfMember(path, tree[child].key);
    values.push_back({child, node, is_array ? std::optional(index) : std::nullopt, inner});
    if (options.is_recursive && IsOpened(tree[child], options)) AddChildren(tree, child, inner, options, values);
  }
}

}  // namespace

std::vector<FlattenedValue> FlattenJson(const JsonTree& tree, std::optional<size_t> node, const std::string& path,
                                        const FlattenOptions& options) {
  if (node && !IsOpened(tree[*node], options)) node.reset();
  std::vector<FlattenedValue> values;
  if (node) AddChildren(tree, *node, path, options, values);
  if (values.empty() && options.is_outer) values.push_back({.container = node, .path = path});
  return values;
}

std::string PathOfMember(const std::string& path, std::string_view key) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const bool is_word = !key.empty() && is_letter(key[0]) &&
                       std::ranges::all_of(key, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
  if (!is_word) return fmt::format("{}[{}]", path, QuoteString(key));
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", key);
}

std::string PathOfElement(const std::string& path, int64_t index) { return fmt::format("{}[{}]", path, index); }

}  // namespace lakewake::sql
