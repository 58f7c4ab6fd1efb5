#include "lakewake/formats/delta/table_state.h"

#include <arrow/type.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/files/json.h"
#include "lakewake/formats/column_defaults.h"
#include "lakewake/formats/delta/table_properties.h"

namespace lakewake::delta {
namespace {

constexpr int64_t kNewestReaderVersion = 3;

constexpr auto kReaderFeatures =
    std::to_array<std::string_view>({"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint",
                                     "vacuumProtocolCheck", "variantType", "variantShredding"});

enum class Mapping : uint8_t { kNone, kName, kId };

Mapping ParseMapping(const Properties& properties) {
  const std::string mode = Lowercase(TextProperty(properties, "delta.columnMapping.mode"));
  if (mode.empty() || mode == "none") return Mapping::kNone;
  if (mode == "name") return Mapping::kName;
  if (mode == "id") return Mapping::kId;
  throw UnsupportedError(fmt::format("It has the column mapping mode '{}', which lakewake does not know.", mode));
}

const std::map<std::string, TypePtr>& PrimitiveTypes() {
  static const std::map<std::string, TypePtr> types = {
      {"void", arrow::null()},      {"boolean", arrow::boolean()},
      {"byte", arrow::int8()},      {"short", arrow::int16()},
      {"integer", arrow::int32()},  {"long", arrow::int64()},
      {"float", arrow::float32()},  {"double", arrow::float64()},
      {"string", arrow::utf8()},    {"binary", arrow::binary()},
      {"date", arrow::date32()},    {"decimal", arrow::decimal128(10, 0)},
      {"timestamp", InstantType()}, {"timestamp_ntz", arrow::timestamp(arrow::TimeUnit::MICRO)},
  };
  return types;
}

TypePtr ParsePrimitive(const std::string& name) {
  const auto& types = PrimitiveTypes();
  if (const auto found = types.find(name); found != types.end()) return found->second;
  if (name.starts_with("char(") || name.starts_with("varchar(")) return arrow::utf8();
  if (TypePtr decimal = ParseDecimalType(name)) return decimal;
  throw UnsupportedError(fmt::format("Its schema has the Delta type '{}', which lakewake does not know.", name));
}

Field ParseType(const Json& type, Mapping mapping) {
  const std::string kind = type.is_string() ? type : Member(type, "type");
  const auto part = [&](const char* name, const char* nullable) {
    Field child = ParseType(Member(type, name), mapping);
    child.is_required = MemberOrEmpty(type, nullable) == false;
    return child;
  };
  if (kind == "array") return MakeList(part("elementType", "containsNull"));
  if (kind == "map") return MakeMap(part("keyType", ""), part("valueType", "valueContainsNull"));
  if (kind == "udt") return ParseType(Member(type, "sqlType"), mapping);
  if (kind == "variant") return MakeVariant();
  if (kind != "struct") return MakeLeaf("", ParsePrimitive(kind));
  std::vector<Field> fields;
  std::set<std::string> stored_names;
  for (const Json& json : Member(type, "fields")) {
    Field& field = fields.emplace_back(ParseType(Member(json, "type"), mapping));
    field.name = Member(json, "name");
    field.is_required = MemberOrEmpty(json, "nullable") == false;
    const Json& notes = MemberOrEmpty(json, "metadata");
    field.comment = TextMember(notes, "comment");
    ReadDefaultRecord(TextMember(notes, kDefaultNote), field);
    field.stored_names = {
        mapping == Mapping::kNone ? field.name : Member(notes, "delta.columnMapping.physicalName").get<std::string>()};
    if (mapping == Mapping::kId) field.id = Member(notes, "delta.columnMapping.id").get<int32_t>();
    if (!stored_names.insert(field.stored_names.front()).second)
      throw MalformedData(fmt::format("its schema has two fields stored as '{}'", field.stored_names.front()));
  }
  RequireDistinct(fields);
  return MakeStruct(std::move(fields));
}

std::string FindConflict(const std::vector<Field>& old_fields, const std::vector<Field>& new_fields, bool may_drop,
                         const std::string& prefix) {
  size_t kept = 0;
  const Field* dropped = nullptr;
  for (const Field& old : old_fields) {
    const auto same = std::ranges::find_if(new_fields, [&old](const Field& field) {
      return std::ranges::equal(field.stored_names, old.stored_names, EqualsIgnoringCase);
    });
    if (same == new_fields.end()) {
      dropped = &old;
      continue;
    }
    ++kept;
    if (!old.children.empty() && old.type->id() == same->type->id()) {
      std::string inner = FindConflict(old.children, same->children, may_drop, prefix + old.name + ".");
      if (!inner.empty()) return inner;
    } else if (!IsWidening(*old.type, *same->type)) {
      return fmt::format("column '{}{}' was {} and is now {}", prefix, old.name, old.type->ToString(),
                         same->type->ToString());
    }
  }
  // Without column mapping, only a replaced schema trades columns for others. Which became which is not recorded.
  const bool replaced =
      dropped != nullptr && ((kept == 0 && prefix.empty()) || (!may_drop && kept < new_fields.size()));
  return replaced ? fmt::format("column '{}{}' is gone", prefix, dropped->name) : "";
}

}  // namespace

bool IsCatalogFeature(std::string_view feature) {
  return feature == "catalogManaged" || feature == "catalogOwned-preview";
}

void RequireSupported(const Protocol& protocol) {
  if (protocol.reader_version < 1 || protocol.reader_version > kNewestReaderVersion) {
    throw UnsupportedError(
        fmt::format("It needs Delta reader version {} of the protocol, and lakewake reads versions 1 to {}.",
                    protocol.reader_version, kNewestReaderVersion));
  }
  for (const std::string& feature : protocol.reader_features) {
    if (IsCatalogFeature(feature)) continue;
    const size_t suffix = feature.ends_with("-preview") ? feature.rfind('-') : feature.size();
    if (std::ranges::count(kReaderFeatures, feature.substr(0, suffix)) == 0) {
      throw UnsupportedError(
          fmt::format("It needs the Delta reader feature '{}', which lakewake does not support.", feature));
    }
  }
}

std::string PrimitiveName(const Field& field) {
  const arrow::DataType& type = *field.type;
  if (type.id() == arrow::Type::DECIMAL128)
    return fmt::format("decimal({},{})", DecimalPrecision(type), DecimalScale(type));
  for (const auto& [name, known] : PrimitiveTypes()) {
    if (known->Equals(type)) return name;
  }
  throw UnsupportedError(fmt::format("Delta has no type for {}. Cast it to another, or use Iceberg.", type.ToString()));
}

TableState::TableState(const MetadataAction& metadata) : id(metadata.id) {
  for (const auto& [key, value] : metadata.configuration) properties[key] = value.value_or("");
  if (!metadata.description.empty()) properties[kCommentProperty] = metadata.description;
  if (!EqualsIgnoringCase(metadata.provider, "parquet")) {
    throw UnsupportedError(
        fmt::format("Its data files have the format '{}', which lakewake does not know.", metadata.provider));
  }
  const Mapping mapping = ParseMapping(properties);
  maps_columns = mapping != Mapping::kNone;
  // Spark can create a table before it knows any columns.
  if (!metadata.schema.empty()) schema.columns = ParseType(ParseJson(metadata.schema), mapping).children;
  for (Field& column : schema.columns) column.stable_name = Lowercase(column.stored_names.front());

  std::vector<PartitionField> fields;
  for (const std::string& name : metadata.partition_columns) {
    const Field* column = FindColumn(schema.columns, name);
    if (column == nullptr) throw MalformedData(fmt::format("its partition column '{}' is not in its schema", name));
    fields.push_back({column->name, column->type, column->stable_name});
  }
  partition_fields = std::make_shared<const std::vector<PartitionField>>(std::move(fields));

  tracks_rows = EqualsIgnoringCase(TextProperty(properties, "delta.enableRowTracking"), "true");
  schema.row_id = MakeLeaf(TextProperty(properties, "delta.rowTracking.materializedRowIdColumnName"), arrow::int64());
  schema.row_version =
      MakeLeaf(TextProperty(properties, "delta.rowTracking.materializedRowCommitVersionColumnName"), arrow::int64());
}

std::string TableState::ConflictWith(const TableState& old) const {
  return FindConflict(old.schema.columns, schema.columns, maps_columns, "");
}

}  // namespace lakewake::delta
