#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/arrow.h"
#include "lakewake/base/literal.h"

namespace lakewake {

// The types of a table that is read may nest this deep. The limit keeps recursion within the stack.
constexpr int kMaxNesting = 100;

// A column or a part of one: what it is read as, and how to find it in files written under any schema.
struct Field {
  // What a type means beyond its Arrow type.
  enum class Role : uint8_t {
    kPlain,
    kUuid,      // Stored as 16 bytes, read as text.
    kVariant,   // A struct of `metadata` and `value`, read in the canonical encoding of variant.h.
    kSpatial,   // A geometry or a geography, read as its bytes.
    kAddress,   // Stored nowhere: it gives each row's task and position, as a RowAddress.
    kPathStep,  // A struct that is read as its only child, which is null wherever the struct is.
  };

  std::string name;
  TypePtr type;
  std::vector<Field> children;  // A struct's fields, a list's element, or a map's key and value.
  Role role = Role::kPlain;
  bool is_required = false;  // A writer may not store a null in it.
  Literal write_default;     // What a writer stores if it is given no value.
  // In its place, the name of a function that gives the value, such as "current_timestamp".
  std::string default_function;

  std::optional<int32_t> id;              // Finds it among stored fields that have ids.
  std::vector<std::string> stored_names;  // Finds it among the others.
  Literal initial_default;                // Its value in files that lack it.

  // Names the field through renames: its id or its physical name. Partition values refer to it by this.
  std::string stable_name;

  std::string comment;  // Empty if there is none. It plays no part in reading or writing rows.
};

// Nested fields, with their Arrow type derived from their children.
Field MakeStruct(std::vector<Field> fields);
Field MakeList(Field element);
Field MakeMap(Field key, Field value);
Field MakeVariant();

// A field that files store under `name`, and under `id` if they have ids.
Field MakeLeaf(const std::string& name, TypePtr type, std::optional<int32_t> id = std::nullopt);

// `field`, as files store it under `name`.
Field Named(const std::string& name, Field field);

// A column that reads only the field at the end of `path`, which leads from a column down through structs.
Field PathTo(std::span<const Field* const> path);

// A row of one of a step's tasks, as one number.
struct RowAddress {
  static constexpr int kPositionBits = 40;

  static int64_t Of(size_t task, int64_t position) { return static_cast<int64_t>(task << kPositionBits) + position; }
  static size_t TaskOf(int64_t address) { return address >> kPositionBits; }
  static int64_t PositionOf(int64_t address) { return address & ((int64_t{1} << kPositionBits) - 1); }
  static Field Column();
};

struct Schema {
  std::vector<Field> columns;
  std::vector<std::string> key;  // The columns that the table declares to identify a row.

  // Where files store row ids and the versions that last changed rows, if the table has row lineage.
  std::optional<Field> row_id;
  std::optional<Field> row_version;

  // The column that a user means by `name`: the exact match, or else the only one in another letter case.
  // "a.b" reaches into a struct. Throws an Error that lists the columns.
  Field Resolve(std::string_view name) const;
};

// Throws MalformedData if two of a stored struct's fields share a name or an id.
void RequireDistinct(std::span<const Field> fields);

// The first with this name in any letter case, or null.
const Field* FindColumn(std::span<const Field> columns, std::string_view name);

// Every field is nullable: a required column is still null in the files from before it was added.
std::shared_ptr<arrow::Schema> ToArrowSchema(std::span<const Field> columns);

}  // namespace lakewake
