#include "lakewake/formats/delta/log_state.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/files/file_reader.h"
#include "lakewake/formats/delta/checkpoint_columns.h"
#include "lakewake/formats/delta/live_file.h"
#include "lakewake/formats/delta/parsed_columns.h"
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

  // Applies what leads from one version to another. Fetches the files many at a time, and applies them in order.
  void ReadSteps(const LogListing& listing, int64_t from, int64_t to) {
    const std::vector<int64_t> route = listing.Route(from, to);
    const int readers = IsRemote(listing.folder) ? ReadersFor(listing.folder) : 1;
    for (size_t first = 0; first < route.size(); first += readers) {
      std::vector<FilePtr> files(std::min<size_t>(readers, route.size() - first));
      ParallelFor(readers, files.size(), [&](size_t i) {
        const size_t step = first + i;
        listing.ReadStep(storage_, step == 0 ? from : route[step - 1], route[step],
                         [&](const std::string& path) { files[i] = storage_.Open(path); });
      });
      for (const FilePtr& file : files) Reading(file->path(), [&] { ReadJson(*file); });
    }
    state.version = to;
  }

  void ReadCheckpoint(const Checkpoint& checkpoint) {
    for (const std::string& path : checkpoint.paths) Read(path);
    if (state.protocol.is_null() || state.metadata.is_null())
      Reading(checkpoint.paths.front(), [] { throw MalformedData("it lacks the table's protocol or metadata"); });
    state.checkpoint = checkpoint.version;
    if (std::ranges::all_of(state.adds, [](const auto& entry) { return entry.second.contains("stats"); })) return;
    for (const std::string& path : parquet_files_) ReadParsedStatistics(path);
  }

  LogState state;

 private:
  void Read(const std::string& path) {
    Reading(path, [&] { path.ends_with(".json") ? ReadJson(*storage_.Open(path)) : ReadParquet(path); });
    for (const std::string& sidecar : std::exchange(sidecars_, {})) {
      Read(ResolveUri(JoinPath(ParentFolder(path), "_sidecars"), FileName(sidecar)));
    }
  }

  // Gives the files that have statistics only as a struct their text, so that commits and checkpoints carry them on.
  void ReadParsedStatistics(const std::string& path) {
    const auto take = [this](const Literal& add, const Field& statistics) {
      if (add.is_null() || add.items()[0].is_null() || add.items()[1].is_null()) return;
      const auto live = state.adds.find(PercentDecode(add.items()[0].text()));
      if (live != state.adds.end() && !live->second.contains("stats"))
        live->second["stats"] = ParsedStatisticsText(add.items()[1], statistics);
    };
    try {
      const Field statistics = ParsedStatisticsField(state);
      const std::vector columns = {Named("add", MakeStruct({MakeLeaf("path", arrow::utf8()), statistics}))};
      FileReader(storage_, path, FileFormat::kParquet).ReadAll(columns, [&](const arrow::ArrayVector& arrays) {
        for (int64_t row = 0; row < arrays[0]->length(); ++row) take(ValueAt(*arrays[0], row), statistics);
      });
    } catch (const ServiceError&) {
      throw;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a file is valid without statistics.
    }
  }

  void ReadJson(const File& file) {
    for (const std::string& line : Split(file.ReadAll(), '\n')) {
      const bool is_file = line.starts_with(R"({"add")") || line.starts_with(R"({"remove")");
      if (!Trim(line).empty() && (with_files_ || !is_file)) Take(ParseJson(line));
    }
  }

  void ReadParquet(const std::string& path) {
    parquet_files_.push_back(path);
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
  std::vector<std::string> parquet_files_;
};

}  // namespace

void LogState::Apply(const Json& line) {
  for (const auto& [kind, action] : line.items()) {
    if (action.is_null()) continue;
    if (kind == "protocol") protocol = action;
    if (kind == "metaData") metadata = action;
    if (kind == "txn") transactions[Member(action, "appId")] = action;
    if (kind == "domainMetadata") domains[Member(action, "domain")] = action;
    if (kind == "commitInfo") {
      timestamp_millis = OptionalMember<int64_t>(action, "inCommitTimestamp");
      commit_info = action;
    }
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

Json LogState::ConfigurationOf(const std::string& domain) const {
  const auto found = domains.find(domain);
  if (found == domains.end() || MemberOrEmpty(found->second, "removed") == true) return nullptr;
  return ParseJson(TextMember(found->second, "configuration"));
}

void AdvanceLogState(Storage& storage, const LogListing& listing, int64_t version, bool with_files, LogState& state) {
  StateReader reader(storage, with_files);
  reader.state = std::move(state);
  reader.ReadSteps(listing, reader.state.version, version);
  state = std::move(reader.state);
}

LogState ReadLogState(Storage& storage, const LogListing& listing, int64_t version, bool with_files) {
  std::exception_ptr damage;
  int64_t nearest = -1;
  for (const Checkpoint& checkpoint : listing.checkpoints) {
    if (checkpoint.version > version) continue;
    nearest = std::max(nearest, checkpoint.version);
    if (!listing.Reaches(checkpoint.version, version)) continue;
    StateReader reader(storage, with_files);
    try {
      reader.ReadCheckpoint(checkpoint);
    } catch (const FileError&) {
      if (!damage) damage = std::current_exception();
      continue;
    }
    // Only the version's own commit holds its timestamp. Applying that commit again changes nothing else.
    const bool repeats_commit = checkpoint.version == version && listing.commits.contains(version);
    reader.ReadSteps(listing, checkpoint.version - (repeats_commit ? 1 : 0), version);
    return std::move(reader.state);
  }
  if (!listing.Reaches(-1, version)) {
    if (damage) std::rethrow_exception(damage);
    throw MissingFileError(listing.GapPath(nearest, version));
  }
  StateReader reader(storage, with_files);
  reader.ReadSteps(listing, -1, version);
  return std::move(reader.state);
}

}  // namespace lakewake::delta
