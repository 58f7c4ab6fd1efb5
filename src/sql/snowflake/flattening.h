// The rows of FLATTEN.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/json_tree.h"

namespace lakewake::sql {

struct FlattenOptions {
  bool is_outer = false;
  bool is_recursive = false;
  bool opens_objects = true;
  bool opens_arrays = true;
};

// The row that OUTER adds has no node, and a container only if there was an empty one.
struct FlattenedValue {
  std::optional<size_t> node;
  std::optional<size_t> container;
  std::optional<int64_t> index;  // If the container is an array.
  std::string path;
};

// The members or elements of `node`, which lies at `path`, in the document's order.
std::vector<FlattenedValue> FlattenJson(const JsonTree& tree, std::optional<size_t> node, const std::string& path,
                                        const FlattenOptions& options);

// A path that is one step longer, such as a.b, a['b c'] or a[0].
std::string PathOfMember(const std::string& path, std::string_view key);
std::string PathOfElement(const std::string& path, int64_t index);

}  // namespace lakewake::sql
