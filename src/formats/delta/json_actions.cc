#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "lakewake/base/error.h"
#include "lakewake/base/json_tree.h"
#include "lakewake/base/text.h"
#include "lakewake/formats/delta/actions.h"
#include "lakewake/formats/tally_text.h"

namespace lakewake::delta {
namespace {

using Value = JsonTree::Node;

bool IsString(const Value* value) { return value != nullptr && value->kind == JsonKind::kString; }

// Null if the member is absent or null, or if `object` is none.
const Value* Find(const Value* object, std::string_view key) {
  if (object == nullptr || object->kind != JsonKind::kObject) return nullptr;
  for (const Value& member : *object) {
    if (member.key == key) return member.kind == JsonKind::kNull ? nullptr : &member;
  }
  return nullptr;
}

[[noreturn]] void Invalid(std::string_view key) {
  throw MalformedData(fmt::format("an action has no valid '{}'", key));
}

const Value* FindOfType(const Value& object, std::string_view key, JsonKind kind) {
  const Value* member = Find(&object, key);
  if (member != nullptr && member->kind != kind) Invalid(key);
  return member;
}

std::optional<int64_t> Number(const Value& object, std::string_view key) {
  const Value* member = FindOfType(object, key, JsonKind::kBooleanOrNumber);
  if (member == nullptr) return std::nullopt;
  if (const auto number = ParseInteger(member->text)) return number;
  Invalid(key);
}

bool SpellsFlag(const Value& value) { return value.text == "true" || value.text == "false"; }

std::optional<bool> Flag(const Value& object, std::string_view key) {
  const Value* member = FindOfType(object, key, JsonKind::kBooleanOrNumber);
  if (member == nullptr) return std::nullopt;
  if (!SpellsFlag(*member)) Invalid(key);
  return member->text == "true";
}

int64_t RequiredNumber(const Value& object, std::string_view key) {
  if (const auto number = Number(object, key)) return *number;
  Invalid(key);
}

// Some writers leave the quotes off whole numbers and booleans.
std::string Text(const Value* value, std::string_view key) {
  if (value != nullptr && (IsString(value) || SpellsFlag(*value) || ParseInteger(value->text)))
    return std::string(value->text);
  Invalid(key);
}

std::string RequiredText(const Value& object, std::string_view key) { return Text(Find(&object, key), key); }

std::vector<std::string> Texts(const Value& object, std::string_view key) {
  std::vector<std::string> texts;
  if (const Value* array = FindOfType(object, key, JsonKind::kArray)) {
    for (const Value& item : *array) texts.push_back(Text(&item, key));
  }
  return texts;
}

TextMap Map(const Value& object, std::string_view key) {
  TextMap entries;
  if (const Value* map = FindOfType(object, key, JsonKind::kObject)) {
    for (const Value& value : *map) {
      entries.emplace_back(value.key, value.kind == JsonKind::kNull ? std::nullopt : std::optional(Text(&value, key)));
    }
  }
  return entries;
}

FileActionPtr ParseFile(const Value& json) {
  auto file = std::make_shared<FileAction>();
  file->path = RequiredText(json, "path");
  file->partition_values = Map(json, "partitionValues");
  file->size_bytes = Number(json, "size").value_or(0);
  if (const auto flag = Flag(json, "dataChange")) file->changes_data = *flag;
  file->base_row_id = Number(json, "baseRowId");
  file->row_version = Number(json, "defaultRowCommitVersion");
  if (const Value* stats = Find(&json, "stats"); IsString(stats)) file->stats = stats->text;
  if (const Value* vector = Find(&json, "deletionVector")) {
    file->vector = std::make_unique<VectorRef>(VectorRef{
        RequiredText(*vector, "storageType"), RequiredText(*vector, "pathOrInlineDv"), Number(*vector, "offset"),
        RequiredNumber(*vector, "sizeInBytes"), Number(*vector, "cardinality").value_or(0)});
  }
  return file;
}

MetadataAction ParseMetadata(const Value& json) {
  MetadataAction metadata;
  if (const Value* id = Find(&json, "id")) metadata.id = Text(id, "id");
  if (const Value* schema = Find(&json, "schemaString")) metadata.schema = Text(schema, "schemaString");
  if (const Value* provider = Find(Find(&json, "format"), "provider")) metadata.provider = Text(provider, "provider");
  metadata.partition_columns = Texts(json, "partitionColumns");
  metadata.configuration = Map(json, "configuration");
  if (const Value* text = Find(&json, "description"); IsString(text)) metadata.description = Text(text, "description");
  return metadata;
}

std::string FirstString(std::initializer_list<const Value*> candidates) {
  for (const Value* value : candidates) {
    if (IsString(value) && !value->text.empty()) return std::string(value->text);
  }
  return "";
}

// `operationMetrics` is left out, since it counts a row that was set to its own values as updated.
Provenance ParseProvenance(const Value* info) {
  const Value* job = Find(info, "job");
  const std::string notebook = FirstString({Find(Find(info, "notebook"), "notebookId")});
  Provenance provenance{.user = FirstString({Find(info, "userName"), Find(info, "userId")}),
                        .engine = FirstString({Find(info, "engineInfo"), Find(info, "clientVersion")}),
                        .job = FirstString({Find(info, kJobField), Find(job, "jobName"), Find(job, "jobId")}),
                        .statement = FirstString({Find(info, kStatementField)}),
                        .rows = ParseTally(FirstString({Find(info, kTallyField)}))};
  if (provenance.job.empty() && !notebook.empty()) provenance.job = "notebook " + notebook;
  return provenance;
}

// Writers may put anything in here.
void ParseCommitInfo(const Value& json, Actions& actions) {
  const Value* operation = Find(&json, "operation");
  if (IsString(operation)) actions.operation = operation->text;
  const Value* engine = Find(&json, "engineInfo");
  if (IsString(engine)) actions.engine = engine->text;
  actions.provenance = ParseProvenance(&json);
  actions.timestamp_millis = Number(json, "inCommitTimestamp");
  const Value* preserved = Find(Find(&json, "tags"), "delta.rowTracking.preserved");
  actions.renumbers_rows = preserved != nullptr && EqualsIgnoringCase(Text(preserved, "tags"), "false");
}

void ParseAction(const Value& line, Actions& actions) {
  for (const Value& body : line) {
    const std::string_view name = body.key;
    if (body.kind == JsonKind::kNull) continue;
    if (name == "add") actions.adds.push_back(ParseFile(body));
    if (name == "remove") actions.removes.push_back(ParseFile(body));
    if (name == "cdc") actions.change_files.push_back(ParseFile(body));
    if (name == "sidecar") actions.sidecars.push_back(RequiredText(body, "path"));
    if (name == "metaData") actions.metadata = ParseMetadata(body);
    if (name == "protocol")
      actions.protocol = {RequiredNumber(body, "minReaderVersion"), Texts(body, "readerFeatures")};
    if (name == "commitInfo") ParseCommitInfo(body, actions);
  }
}

}  // namespace

void ReadJsonActions(Storage& storage, const std::string& path, Actions& actions) {
  Reading(path, [&] {
    std::string text = storage.Open(path)->ReadAll();
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    if (Trim(text).empty()) throw MalformedData("it is empty");
    // A crash can leave a file filled with zeros, which the parser would take for the end of a line.
    if (text.find('\0') != std::string::npos) throw MalformedData("it is torn, and holds zero bytes");
    JsonTree action;
    for (size_t begin = 0, number = 1; begin < text.size(); ++number) {
      const size_t end = std::min(text.find('\n', begin), text.size());
      char* line = &text[std::exchange(begin, end + 1)];
      text[end] = '\0';
      if (Trim({line, &text[end]}).empty()) continue;
      if (!action.ParseStrictlyInPlace(line) || action[0].kind != JsonKind::kObject) {
        throw MalformedData(fmt::format("line {} is torn, or is not a valid action", number));
      }
      ParseAction(action[0], actions);
    }
  });
}

}  // namespace lakewake::delta
