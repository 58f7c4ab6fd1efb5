#include "lakewake/base/schema.h"

#include <arrow/type.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake {
namespace {

arrow::FieldVector ToArrowFields(std::span<const Field> fields) {
  arrow::FieldVector converted;
  for (const Field& field : fields) converted.push_back(arrow::field(field.name, field.type));
  return converted;
}

const Field* FindByName(const std::vector<Field>& fields, std::string_view name) {
  if (const auto exact = std::ranges::find(fields, name, &Field::name); exact != fields.end()) return &*exact;
  const auto alike = [name](const Field& field) { return EqualsIgnoringCase(field.name, name); };
  return std::ranges::count_if(fields, alike) == 1 ? &*std::ranges::find_if(fields, alike) : nullptr;
}

// A dot may be part of a name as well as a step into a struct, so each is tried as both.
bool FindPath(const std::vector<Field>& fields, std::string_view name, std::vector<const Field*>& path) {
  if (const Field* whole = FindByName(fields, name)) {
    path.push_back(whole);
    return true;
  }
  for (size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
    const Field* parent = FindByName(fields, name.substr(0, dot));
    if (parent == nullptr || parent->type->id() != arrow::Type::STRUCT || parent->role != Field::Role::kPlain) continue;
    path.push_back(parent);
    if (FindPath(parent->children, name.substr(dot + 1), path)) return true;
    path.pop_back();
  }
  return false;
}

Field MakeNested(TypePtr type, std::vector<Field> children) {
  Field field;
  field.type = std::move(type);
  field.children = std::move(children);
  return field;
}

}  // namespace

Field MakeStruct(std::vector<Field> fields) {
  TypePtr type = arrow::struct_(ToArrowFields(fields));
  return MakeNested(std::move(type), std::move(fields));
}

Field MakeList(Field element) {
  element.name = "element";
  TypePtr type = arrow::list(arrow::field(element.name, element.type));
  return MakeNested(std::move(type), {std::move(element)});
}

Field MakeMap(Field key, Field value) {
  key.name = "key";
  value.name = "value";
  TypePtr type = arrow::map(key.type, value.type);
  return MakeNested(std::move(type), {std::move(key), std::move(value)});
}

Field MakeVariant() {
  Field variant = MakeStruct({MakeLeaf("metadata", arrow::binary()), MakeLeaf("value", arrow::binary())});
  variant.role = Field::Role::kVariant;
  return variant;
}

Field MakeLeaf(const std::string& name, TypePtr type, std::optional<int32_t> id) {
  Field field;
  field.name = name;
  field.type = std::move(type);
  field.id = id;
  field.stored_names = {name};
  return field;
}

Field Named(const std::string& name, Field field) {
  field.name = name;
  field.stored_names = {name};
  return field;
}

Field PathTo(std::span<const Field* const> path) {
  Field field = *path.front();
  if (path.size() == 1) return field;
  Field child = PathTo(path.subspan(1));
  if (!field.initial_default.is_null()) field.initial_default = child.initial_default;
  field.name += "." + child.name;
  field.type = child.type;
  field.role = Field::Role::kPathStep;
  field.children = {std::move(child)};
  return field;
}

Field RowAddress::Column() {
  return {.name = "lakewake$address", .type = arrow::int64(), .role = Field::Role::kAddress};
}

Field Schema::Resolve(std::string_view name) const {
  std::vector<const Field*> path;
  if (FindPath(columns, name, path) || FindPath(columns, Trim(name), path)) return PathTo(path);
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Field& column : columns) names.push_back(column.name);
  throw Error(fmt::format("The table has no column '{}'. Choose from: {}.", name, Join(names, ", ")));
}

void RequireDistinct(std::span<const Field> fields) {
  std::set<std::string_view> names;
  std::set<int32_t> ids;
  for (const Field& field : fields) {
    if (!names.insert(field.name).second)
      throw MalformedData(fmt::format("its schema has two fields named '{}'", field.name));
    if (field.id && !ids.insert(*field.id).second)
      throw MalformedData(fmt::format("its schema has two fields with the id {}", *field.id));
  }
}

const Field* FindColumn(std::span<const Field> columns, std::string_view name) {
  const auto found =
      std::ranges::find_if(columns, [name](const Field& column) { return EqualsIgnoringCase(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

std::shared_ptr<arrow::Schema> ToArrowSchema(std::span<const Field> columns) {
  return arrow::schema(ToArrowFields(columns));
}

}  // namespace lakewake
