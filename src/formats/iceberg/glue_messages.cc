#include "lakewake/formats/iceberg/glue_messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/formats/iceberg/document.h"
#include "lakewake/formats/iceberg/iceberg_table.h"
#include "lakewake/formats/iceberg/metadata.h"
#include "lakewake/storage/paths.h"

namespace lakewake::iceberg {
namespace {

constexpr const char* kGlueFieldId = "iceberg.field.id";

std::string HiveTypeOf(const Json& type) {
  if (type.is_string()) {
    static const std::map<std::string, std::string> renamed = {
        {"long", "bigint"}, {"time", "string"}, {"uuid", "string"}, {"timestamptz", "timestamp"}};
    std::string name = type;
    std::erase(name, ' ');
    if (name.starts_with("fixed[")) return "binary";
    return renamed.contains(name) ? renamed.at(name) : name;
  }
  const std::string kind = TextMember(type, "type");
  if (kind == "list") return fmt::format("array<{}>", HiveTypeOf(Member(type, "element")));
  if (kind == "map")
    return fmt::format("map<{},{}>", HiveTypeOf(Member(type, "key")), HiveTypeOf(Member(type, "value")));
  std::vector<std::string> fields;
  for (const Json& field : Member(type, "fields"))
    fields.push_back(TextMember(field, "name") + ':' + HiveTypeOf(Member(field, "type")));
  return fmt::format("struct<{}>", Join(fields, ","));
}

// Glue refuses the whole commit for a comment that is longer, or has several lines.
std::string GlueComment(std::string doc) {
  constexpr size_t kLongest = 255;
  std::ranges::replace_if(doc, [](unsigned char letter) { return letter < ' '; }, ' ');
  return std::string(FirstCharacters(doc, kLongest));
}

// A column that another tool described has no field id, and is known by its name.
Json KnownGlueColumn(const Json& field, const Json& columns) {
  for (const Json& column : columns) {
    const std::string id = TextMember(MemberOrEmpty(column, "Parameters"), kGlueFieldId);
    if (id.empty() ? EqualsIgnoringCase(TextMember(column, "Name"), TextMember(field, "name"))
                   : id == TextMember(field, "id"))
      return column;
  }
  return Json::object();
}

Json GlueColumn(const Json& field, bool is_current, const Json& known_columns) {
  Json column = KnownGlueColumn(field, known_columns);
  column["Name"] = Member(field, "name");
  column["Type"] = HiveTypeOf(Member(field, "type"));
  if (const std::string doc = TextMember(field, "doc"); !doc.empty()) column["Comment"] = GlueComment(doc);
  Json& parameters = column["Parameters"];
  parameters[kGlueFieldId] = TextMember(field, "id");
  parameters["iceberg.field.optional"] = TextMember(field, "required") == "true" ? "false" : "true";
  parameters["iceberg.field.current"] = is_current ? "true" : "false";
  return column;
}

}  // namespace

Json GlueStorageDescriptor(const Table& table, Json descriptor) {
  const Metadata& metadata = MetadataOf(table);
  Json columns = Json::array();
  std::set<std::string> names;
  const auto add = [&](const Json& schema, bool is_current) {
    for (const Json& field : Member(schema, "fields")) {
      if (names.insert(Lowercase(TextMember(field, "name"))).second)
        columns.push_back(GlueColumn(field, is_current, MemberOrEmpty(descriptor, "Columns")));
    }
  };
  Reading(metadata.path, [&] {
    add(CurrentSchema(metadata.document), true);
    for (const Json& schema : MemberOrEmpty(metadata.document, "schemas")) add(schema, false);
  });
  descriptor["Columns"] = std::move(columns);
  descriptor["Location"] = metadata.recorded_location;
  return descriptor;
}

std::optional<bool> OutcomeInMetadataLog(const Table& loaded, const Table& base, const Table& next) {
  if (loaded.uuid() != base.uuid()) return std::nullopt;
  std::vector<std::string> files;
  for (const Json& entry : MemberOrEmpty(MetadataOf(loaded).document, "metadata-log"))
    files.push_back(TextMember(entry, "metadata-file"));
  const auto is_file_of = [](const Table& table) {
    return [path = table.metadata_location()](const std::string& file) { return FileName(file) == FileName(path); };
  };
  if (is_file_of(next)(loaded.metadata_location()) || std::ranges::any_of(files, is_file_of(next))) return true;
  return std::ranges::any_of(files, is_file_of(base)) ? std::optional(false) : std::nullopt;
}

}  // namespace lakewake::iceberg
