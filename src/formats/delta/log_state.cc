#include "lakewake/formats/delta/log_state.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/files/file_reader.h"
#include "lakewake/formats/delta/checkpoint_columns.h"
#include "lakewake/formats/delta/live_file.h"
#include "lakewake/storage/paths.h"

namespace lakewake::delta {
namespace {

Json ToJson(const Literal& value, const Field& field) {
  if (value.is_null()) return nullptr;
  Json json = field.type->id() == arrow::Type::LIST ? Json::array() : Json::object();
  switch (field.type->id()) {
    case arrow::Type::STRUCT:
      for (size_t i = 0; i < field.children.size(); ++i) {
        if (!value.items()[i].is_null()) json[field.children[i].name] = ToJson(value.items()[i], field.children[i]);
      }
      return json;
    case arrow::Type::LIST:
      for (const Literal& item : value.items()) json.push_back(ToJson(item, field.children[0]));
      return json;
    case arrow::Type::MAP:
      for (size_t i = 0; i < value.items().size(); i += 2)
        json[value.items()[i].text()] = ToJson(value.items()[i + 1], field.children[1]);
      return json;
    case arrow::Type::STRING: return value.text();
    case arrow::Type::BOOL: return value.integer() != 0;
    default: return value.integer();
  }
}

// Some writers store a struct of empty fields for no vector.
std::string VectorId(const Json& action) {
  const Json& vector = MemberOrEmpty(action, "deletionVector");
  const std::string type = TextMember(vector, "storageType");
  return type.empty()
             ? ""
             : fmt::format("{}{}@{}", type, TextMember(vector, "pathOrInlineDv"), TextMember(vector, "offset"));
}

class StateReader {
 public:
  StateReader(Storage& storage, bool with_files) : storage_(storage), with_files_(with_files) {}

  // Fetches them many at a time, and applies them in order.
  void ReadCommits(const LogListing& listing, int64_t first, int64_t last) {
    for (const int readers = IsRemote(listing.folder) ? ReadersFor(listing.folder) : 1; first <= last;
         first += readers) {
      std::vector<FilePtr> files(std::min<int64_t>(readers, last - first + 1));
      ParallelFor(readers, files.size(), [&](size_t i) { files[i] = storage_.Open(listing.CommitPath(first + i)); });
      for (const FilePtr& file : files) Reading(file->path(), [&] { ReadJson(*file); });
    }
  }

  void Read(const std::string& path) {
    Reading(path, [&] { path.ends_with(".json") ? ReadJson(*storage_.Open(path)) : ReadParquet(path); });
    for (const std::string& sidecar : std::exchange(sidecars_, {})) {
      Read(ResolveUri(JoinPath(ParentFolder(path), "_sidecars"), FileName(sidecar)));
    }
  }

  LogState state;

 private:
  void ReadJson(const File& file) {
    for (const std::string& line : Split(file.ReadAll(), '\n')) {
      const bool is_file = line.starts_with(R"({"add")") || line.starts_with(R"({"remove")");
      if (!Trim(line).empty() && (with_files_ || !is_file)) Take(ParseJson(line));
    }
  }

  void ReadParquet(const std::string& path) {
    std::vector<Field> columns = WriterColumns(with_files_);
    columns.push_back(SidecarColumn());
    FileReader(storage_, path, FileFormat::kParquet).ReadAll(columns, [&](const arrow::ArrayVector& arrays) {
      for (size_t column = 0; column < columns.size(); ++column) {
        for (int64_t row = 0; row < arrays[column]->length(); ++row) {
          if (arrays[column]->IsValid(row))
            Take({{columns[column].name, ToJson(ValueAt(*arrays[column], row), columns[column])}});
        }
      }
    });
  }

  void Take(const Json& line) {
    if (const Json* sidecar = FindMember(line, "sidecar"); sidecar != nullptr && with_files_)
      sidecars_.push_back(Member(*sidecar, "path"));
    state.Apply(line);
  }

  Storage& storage_;
  bool with_files_;
  std::vector<std::string> sidecars_;
};

}  // namespace

void LogState::Apply(const Json& line) {
  for (const auto& [kind, action] : line.items()) {
    if (action.is_null()) continue;
    if (kind == "protocol") protocol = action;
    if (kind == "metaData") metadata = action;
    if (kind == "txn") transactions[Member(action, "appId")] = action;
    if (kind == "domainMetadata") domains[Member(action, "domain")] = action;
    if (kind == "commitInfo") timestamp_millis = OptionalMember<int64_t>(action, "inCommitTimestamp");
    if (kind != "add" && kind != "remove") continue;

    const std::string path = PercentDecode(TextMember(action, "path"));
    const std::string vector = VectorId(action);
    if (kind == "add") {
      removes.erase(path + vector);
      if (Json& add = adds[path] = action; vector.empty()) add.erase("deletionVector");
    } else {
      if (Json& remove = removes[path + vector] = action; vector.empty()) remove.erase("deletionVector");
      if (const auto live = adds.find(path); live != adds.end() && VectorId(live->second) == vector) adds.erase(live);
    }
  }
}

LogState ReadLogState(Storage& storage, const LogListing& listing, int64_t version, bool with_files) {
  StateReader reader(storage, with_files);
  const auto checkpoint =
      std::ranges::find_if(listing.checkpoints, [version](const Checkpoint& one) { return one.version <= version; });
  int64_t next = 0;
  if (checkpoint != listing.checkpoints.end()) {
    for (const std::string& path : checkpoint->paths) reader.Read(path);
    // Its own commit has the time, and applying it again changes nothing else.
    next = checkpoint->version + (checkpoint->version == version && listing.commits.contains(version) ? 0 : 1);
  }
  reader.ReadCommits(listing, next, version);
  reader.state.version = version;
  return std::move(reader.state);
}

}  // namespace lakewake::delta
