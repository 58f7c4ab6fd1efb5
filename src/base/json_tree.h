// A parsed JSON document whose numbers keep their spelling. DuckDB's own functions take them through a double.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/json_parser.h"

namespace lakewake {

class JsonTree {
 public:
  using Kind = JsonKind;

  // Nodes are in the document's order, so a node's descendants follow it. Iterating over a node gives its children.
  struct Node {
    struct Iterator {
      const Node& operator*() const { return *node; }
      void operator++() { node += node->size; }
      bool operator==(const Iterator&) const = default;
      const Node* node;
    };
    Iterator begin() const { return {this + 1}; }
    Iterator end() const { return {this + size}; }

    Kind kind = Kind::kNull;
    size_t size = 1;        // Counts the node and its descendants.
    std::string_view key;   // If its parent is an object.
    std::string_view text;  // Of a scalar, without quotes or escapes.
  };

  // Takes the place of the last document, whose root was node 0. Throws DataError if `text` is not valid JSON.
  void Parse(std::string_view text);

  // Does the same for standard JSON of any depth, and returns whether it is valid. The text ends at a zero byte. It is
  // overwritten, and must outlive the nodes.
  bool ParseStrictlyInPlace(char* text);

  const Node& operator[](size_t node) const { return nodes_[node]; }
  // The number that follows the node and its descendants.
  size_t After(size_t node) const { return node + nodes_[node].size; }

  // Nothing if the node is of another kind, or has no such child.
  std::optional<size_t> FindMember(size_t node, std::string_view key) const;
  std::optional<size_t> FindElement(size_t node, int64_t index) const;

  // The node as JSON without spaces.
  std::string Json(size_t node) const;

  // Throws DataError if an object has a key twice.
  void RequireUniqueKeys() const;

 private:
  JsonParser parser_;
  std::string buffer_;
  std::vector<Node> nodes_;
};

}  // namespace lakewake
