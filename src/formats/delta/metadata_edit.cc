#include "lakewake/formats/delta/metadata_edit.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"

namespace lakewake::delta {
namespace {

using Change = Alteration::Kind;

constexpr const char* kMappingMode = "delta.columnMapping.mode";
constexpr const char* kMappedName = "delta.columnMapping.physicalName";
constexpr const char* kMappedId = "delta.columnMapping.id";
constexpr const char* kHighestId = "delta.columnMapping.maxColumnId";

Json FieldJson(const Field& field);

Json TypeJson(const Field& field) {
  switch (field.type->id()) {
    case arrow::Type::STRUCT: {
      Json fields = Json::array();
      for (const Field& child : field.children) fields.push_back(FieldJson(child));
      return {{"type", "struct"}, {"fields", std::move(fields)}};
    }
    case arrow::Type::LIST:
      return {{"type", "array"}, {"elementType", TypeJson(field.children[0])}, {"containsNull", true}};
    case arrow::Type::MAP:
      return {{"type", "map"},
              {"keyType", TypeJson(field.children[0])},
              {"valueType", TypeJson(field.children[1])},
              {"valueContainsNull", true}};
    default: return PrimitiveName(field);
  }
}

Json FieldJson(const Field& field) {
  RequireShallow(field);
  return {
      {"name", field.name}, {"type", TypeJson(field)}, {"nullable", !field.is_required}, {"metadata", Json::object()}};
}

void ForEachField(Json& type, const std::function<void(Json&)>& visit) {
  if (!type.is_object()) return;
  for (const char* key : {"elementType", "keyType", "valueType"}) {
    if (type.contains(key)) ForEachField(type[key], visit);
  }
  if (!type.contains("fields")) return;
  for (Json& field : type["fields"]) {
    visit(field);
    ForEachField(field["type"], visit);
  }
}

class Editor {
 public:
  Editor(Json& metadata, bool may_upgrade)
      : metadata_(metadata),
        settings_(metadata["configuration"]),
        schema_(ParseJson(TextMember(metadata, "schemaString"))),
        may_upgrade_(may_upgrade) {}

  void SetProperty(const std::string& key, const std::optional<std::string>& value, bool is_new_table) {
    const bool needs_new_table = key == "delta.enableRowTracking" || key == "delta.enableInCommitTimestamps";
    if (key == kMappingMode ? value != "name" && (value != "id" || !is_new_table) && (value != "none" || is_mapped())
                            : key == kHighestId) {
      throw UnsupportedError(
          fmt::format("The property '{}' cannot be changed so. Column mapping can only be turned on, by 'name'.", key));
    }
    if (key.starts_with("delta.feature.") || key.starts_with("delta.min") || (needs_new_table && !is_new_table)) {
      throw UnsupportedError(fmt::format("lakewake cannot set the property '{}' on this table.", key));
    }
    if (key == kMappingMode && is_mapped()) return;
    settings_[key] = value.value_or("");
    if (!value) settings_.erase(key);
    if (key == kMappingMode && is_mapped()) MapNewFields(!is_new_table);
    if (key == "delta.enableRowTracking" && FlagProperty(TextMembers(settings_), key)) {
      settings_["delta.rowTracking.materializedRowIdColumnName"] = "_row-id-col-" + RandomUuid();
      settings_["delta.rowTracking.materializedRowCommitVersionColumnName"] = "_row-commit-version-col-" + RandomUuid();
    }
  }

  void AlterColumn(const Alteration& change) {
    Json& fields = schema_["fields"];
    if (change.kind == Change::kAddColumn) {
      fields.push_back(FieldJson(change.column));
      if (is_mapped()) MapNewFields(false);
      return;
    }
    if (change.kind == Change::kWidenColumn) {
      TurnOn("delta.enableTypeWidening", "true", TextMember(settings_, "delta.enableTypeWidening") == "true");
    } else {
      TurnOn(kMappingMode, "name", is_mapped());
    }
    const auto field = std::ranges::find_if(fields, [&change](const Json& one) { return one["name"] == change.name; });
    Json& partitioning = metadata_["partitionColumns"];
    const auto partition = std::ranges::find(partitioning, Json(change.name));
    if (change.kind == Change::kRenameColumn) {
      field->at("name") = change.column.name;
      if (partition != partitioning.end()) *partition = change.column.name;
    } else if (partition != partitioning.end()) {
      throw Error(fmt::format("Column '{}' cannot be dropped or widened, because the table is partitioned by it.",
                              change.name));
    } else if (change.kind == Change::kDropColumn) {
      fields.erase(field);
    } else if (!change.column.children.empty() || change.column.type->Equals(InstantType())) {
      throw Error(fmt::format("Delta cannot widen column '{}' to that type.", change.name));
    } else {
      (*field)["metadata"]["delta.typeChanges"].push_back(
          {{"fromType", field->at("type")}, {"toType", TypeJson(change.column)}});
      field->at("type") = TypeJson(change.column);
    }
  }

  void Finish() {
    if (schema_["fields"].size() <= metadata_["partitionColumns"].size())
      throw Error("A Delta table needs a column that it is not partitioned by.");
    // Spark refuses these in a Parquet file's column names.
    ForEachField(schema_, [this](Json& field) {
      if (is_mapped() || TextMember(field, "name").find_first_of(" ,;{}()\n\t=") == std::string::npos) return;
      if (may_upgrade_) SetProperty(kMappingMode, "name", false);
    });
    metadata_["schemaString"] = DumpJson(schema_);
  }

 private:
  bool is_mapped() const { return TextProperty(TextMembers(settings_), kMappingMode, "none") != "none"; }

  void TurnOn(const char* key, const char* value, bool is_on) {
    if (is_on) return;
    if (!may_upgrade_) {
      throw UnsupportedError(
          fmt::format("This change needs a Delta feature that older readers lack. To accept that, first SET "
                      "TBLPROPERTIES ('{}' = '{}').",
                      key, value));
    }
    SetProperty(key, value, false);
  }

  // Files that exist already have their columns under today's names.
  void MapNewFields(bool keeps_names) {
    int64_t highest = ParseInteger(TextMember(settings_, kHighestId)).value_or(0);
    ForEachField(schema_, [&](Json& field) {
      if (field["metadata"].contains(kMappedName)) return;
      field["metadata"].update(
          {{kMappedId, ++highest}, {kMappedName, keeps_names ? TextMember(field, "name") : "col-" + RandomUuid()}});
    });
    settings_[kHighestId] = std::to_string(highest);
  }

  Json& metadata_;
  Json& settings_;
  Json schema_;
  bool may_upgrade_;
};

void UseStoredNames(Field& field, const Json& type, bool is_mapped) {
  if (TextMember(type, "type") == "udt") {
    UseStoredNames(field, Member(type, "sqlType"), is_mapped);
    return;
  }
  for (size_t i = 0; i < field.children.size() && field.role == Field::Role::kPlain; ++i) {
    Field& child = field.children[i];
    if (field.type->id() != arrow::Type::STRUCT) {
      UseStoredNames(child, Member(type, child.name + "Type"), is_mapped);
      continue;
    }
    const Json& json = type["fields"][i];
    child.name = child.stored_names.front();
    if (is_mapped) child.id = Member(json["metadata"], kMappedId);
    UseStoredNames(child, json["type"], is_mapped);
  }
}

}  // namespace

Json NewMetadata(const TableDefinition& definition) {
  Json metadata = {{"id", RandomUuid()},
                   {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                   {"schemaString", DumpJson(TypeJson(MakeStruct(definition.columns)))},
                   {"partitionColumns", Json::array()},
                   {"configuration", Json::object()},
                   {"createdTime", ToUnixMillis(Now())}};
  for (const PartitionRule& rule : definition.partitioning) {
    if (rule.transform.kind != Transform::Kind::kIdentity)
      throw UnsupportedError("A Delta table is partitioned by plain columns. Only Iceberg has transforms.");
    metadata["partitionColumns"].push_back(definition.columns[rule.column].name);
  }
  Properties properties = definition.properties;
  for (const auto& [key, value] : definition.properties) {
    if (key.starts_with("write.") && EqualsIgnoringCase(value, "merge-on-read"))
      properties.emplace("delta.enableDeletionVectors", "true");
  }
  Editor editor(metadata, true);
  for (const auto& [key, value] : properties) editor.SetProperty(key, value, true);
  editor.Finish();
  return metadata;
}

void Alter(Json& metadata, const Alteration& alteration, bool may_upgrade) {
  if (alteration.kind == Change::kSetTag) throw UnsupportedError("Delta tables have no tags. Use a version's number.");
  if (alteration.kind == Change::kSetKey) throw UnsupportedError("Delta tables record no key.");
  Editor editor(metadata, may_upgrade);
  if (alteration.kind == Change::kSetProperty) {
    editor.SetProperty(alteration.name, alteration.text, false);
    if (may_upgrade && alteration.name.starts_with("write.") &&
        EqualsIgnoringCase(alteration.text.value_or(""), "merge-on-read")) {
      editor.SetProperty("delta.enableDeletionVectors", "true", false);
    }
  } else {
    editor.AlterColumn(alteration);
  }
  editor.Finish();
}

TableState StateOf(const Json& metadata) {
  MetadataAction action{.schema = TextMember(metadata, "schemaString")};
  for (const Json& name : MemberOrEmpty(metadata, "partitionColumns")) action.partition_columns.push_back(name);
  for (const auto& [key, value] : TextMembers(MemberOrEmpty(metadata, "configuration")))
    action.configuration.emplace_back(key, value);
  return TableState(action);
}

std::vector<Field> StoredColumns(const Json& metadata) {
  const TableState state = StateOf(metadata);
  Field all = MakeStruct(state.schema.columns);
  UseStoredNames(all, ParseJson(TextMember(metadata, "schemaString")), state.maps_columns);
  return all.children;
}

}  // namespace lakewake::delta
