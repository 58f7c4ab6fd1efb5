#include "targets.h"

#include <arrow/type.h>

#include <exception>

#include "lakewake/base/bytes.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/variant.h"
#include "lakewake/diff/changes.h"
#include "lakewake/files/file_reader.h"
#include "lakewake/files/position_set.h"
#include "lakewake/formats/iceberg/iceberg_table.h"
#include "lakewake/formats/iceberg/manifest.h"
#include "lakewake/server/message.h"
#include "lakewake/sql/statements/grammar.h"
#include "lakewake/sql/statements/writes/copy/csv_layout.h"
#include "lakewake/sql/statements/writes/copy/json_record.h"
#include "lakewake/sql/syntax/rewriter.h"

namespace lakewake::fuzz {
namespace {

class Bytes : public File {
 public:
  Bytes(const std::string& path, std::string bytes) : File(path, std::ssize(bytes)), bytes_(std::move(bytes)) {}

 private:
  void Fetch(int64_t offset, std::span<char> into) const override { bytes_.copy(into.data(), into.size(), offset); }

  std::string bytes_;
};

// The bundled table, with the input in place of every file whose path holds `mark`. It reaches no other folder.
class Overlay : public Storage {
 public:
  Overlay(std::string mark, const std::string& bytes) : mark_(std::move(mark)), bytes_(bytes) {}

  FilePtr Open(const std::string& path) override {
    if (path.find(mark_) != std::string::npos) return std::make_shared<Bytes>(path, bytes_);
    if (!Stat(path)) throw MissingFileError(path);
    return LocalStorage()->Open(path);
  }
  std::optional<FileInfo> Stat(const std::string& path) override {
    if (path.starts_with("/delta")) return FileInfo{.is_folder = !path.ends_with(mark_)};
    return path.starts_with(LAKEWAKE_DEMO_TABLE) && path.find("/..") == std::string::npos ? LocalStorage()->Stat(path)
                                                                                          : std::nullopt;
  }
  std::vector<FolderEntry> List(const std::string& folder) override {
    if (folder == "/delta/_delta_log") return {{mark_, FileInfo()}};
    return folder.starts_with(LAKEWAKE_DEMO_TABLE) ? LocalStorage()->List(folder) : std::vector<FolderEntry>();
  }
  std::unique_ptr<FileWriter> Create(const std::string& /*path*/) override { std::abort(); }
  bool PutIfAbsent(const std::string& /*path*/, std::string_view /*bytes*/) override { std::abort(); }
  void Replace(const std::string& /*path*/, std::string_view /*bytes*/) override { std::abort(); }
  void Remove(const std::string& /*path*/) override { std::abort(); }

 private:
  std::string mark_;
  const std::string& bytes_;
};

Field AsStored(const arrow::Field& stored) {
  std::vector<Field> children;
  for (const auto& child : stored.type()->fields()) children.push_back(AsStored(*child));
  switch (stored.type()->id()) {
    case arrow::Type::STRUCT: return Named(stored.name(), MakeStruct(children));
    case arrow::Type::LIST: return Named(stored.name(), MakeList(children.at(0)));
    case arrow::Type::MAP:
      return Named(stored.name(), MakeMap(children.at(0).children.at(0), children.at(0).children.at(1)));
    default: return MakeLeaf(stored.name(), children.empty() ? stored.type() : arrow::null());
  }
}

// Both ways in which the diff takes a column: hashed in place, and built.
void ReadRows(const std::string& bytes, FileFormat format) {
  constexpr size_t kMostGroups = 3;
  const FilePtr file = std::make_shared<Bytes>("input", bytes);
  std::vector<Field> columns;
  Reading("input", [&] {
    for (const auto& field : (format == FileFormat::kAvro ? OpenAvro(file) : OpenParquet(file))->fields())
      columns.push_back(AsStored(*field));
  });
  std::vector<ColumnRequest> requests;
  for (const Field& column : columns) requests.push_back({&column});
  Overlay storage("input", bytes);
  const FileReader reader(storage, "input", format);
  const Constants none;
  MemoryMeter meter;
  for (size_t group = 0; group < std::min(reader.groups().size(), kMostGroups); ++group) {
    const RowRange all = reader.groups()[group].rows;
    if (all.size() == 0) continue;
    GroupReader rows = reader.OpenGroup(group, requests, none, meter);
    RowBlock block =
        rows.Slice({all.begin, all.begin + std::min(all.end - all.begin, reader.groups()[group].BlockRows())});
    const Fingerprints sums = ZeroFingerprints(block.range().size());
    const std::vector<uint32_t> last = {static_cast<uint32_t>(sums.size() - 1)};
    for (size_t column = 0; column < columns.size(); ++column) {
      reader.BoundsOf(group, columns[column], none);
      block.AddHashesTo(sums.span(), column, Seed());
      block.Read(column, last);
      block.Read(column, std::nullopt);
    }
  }
}

void Examine(const DataFile& file, const Schema& schema) {
  file.Partition();
  for (const Field& column : schema.columns) file.BoundsOf(column);
}

void PlanTable(const std::string& location, const std::string& mark, const std::string& bytes) {
  const TablePtr table = OpenTable(location, std::make_shared<Overlay>(mark, bytes));
  for (const Version& version : table->History()) table->CountsOf(version.id);
  for (const char* from : {"beginning", "latest~1"}) {
    const Query query = PrepareChanges(table, {.from = from});
    for (const Step& step : query.plan.steps) {
      for (const ChangeTask& task : step.tasks) Examine(*task.file, query.schema);
    }
    if (table->format() == "delta") return;  // It has one version.
  }
}

void Avro(const std::string& bytes) { ReadRows(bytes, FileFormat::kAvro); }

void Parquet(const std::string& bytes) { ReadRows(bytes, FileFormat::kParquet); }

void Vector(const std::string& bytes) {
  // No mutation would pass the checksum of a framed one.
  const PositionSet positions =
      bytes.starts_with('\0') ? PositionSet::FromFramedVector(bytes) : PositionSet::FromVector(bytes);
  positions.OffsetsIn({0, 70'000});
  if (PositionSet::FromFramedVector(positions.ToFramedVector()).size() != positions.size()) std::abort();
  const auto listed = PositionSet::ListFramedVector(positions.ToFramedVector());
  if (listed && std::ssize(*listed) != positions.size()) std::abort();
}

void DeltaLog(const std::string& bytes) {
  PlanTable("/delta",
            bytes.starts_with("PAR1") ? "00000000000000000000.checkpoint.parquet" : "00000000000000000000.json", bytes);
}

void Iceberg(const std::string& bytes) { PlanTable(LAKEWAKE_DEMO_TABLE, ".metadata.json", bytes); }

// As a manifest list, and as a manifest of either kind.
void Manifest(const std::string& bytes) {
  static const TablePtr table = OpenTable(LAKEWAKE_DEMO_TABLE);
  static const Schema schema = table->SchemaOf(std::nullopt);
  const iceberg::Metadata& metadata = iceberg::MetadataOf(*table);
  Overlay storage(".avro", bytes);
  const iceberg::Relocator relocator(storage, metadata);
  const iceberg::TableFiles files{storage, metadata, relocator};
  if (bytes.find("manifest_path") != std::string::npos) {
    iceberg::ReadManifestList(files, *metadata.history.Last());
    return;
  }
  const iceberg::ManifestRef ref{.path = "m.avro",
                                 .holds_deletes = bytes.find("\x0e"
                                                             "deletes") != std::string::npos,
                                 .first_row_id = 0};
  for (const iceberg::DataEntry& entry : iceberg::ReadManifest(files, ref).data) Examine(*entry.file, schema);
}

// Our statements hand their queries to the rewriter too, when they are bound.
void RewriteForDuckDb(const sql::Script& script, sql::Tokens statement) {
  const sql::RewriteContext context{
      .is_reserved = [](std::string_view word) { return word == "SELECT" || word == "FROM" || word == "WHERE"; },
      .is_relation = [](const sql::Name&) { return true; },
      .find_macro =
          [](const sql::Name& name) { return name.Text() == "m" ? std::optional<std::string>("known") : std::nullopt; },
      .keep_listing = [](sql::Tokens) { return "0"; },
      .has_macro = [](const sql::Name&) { return false; },
      .define_macro = [](const std::string&) { return "defined"; },
      .reading = {.has_paths = statement.size() % 2 == 0, .has_date_parts = true}};
  const sql::Rewritten rewritten = sql::Rewrite(script, statement, context);
  script.PointAt(rewritten.Origin(rewritten.text().size() / 2).offset, "");
}

// The first refusal is thrown only at the end, so that it does not hide the statements after it.
void Sql(const std::string& bytes) {
  const sql::Script script(bytes);
  const sql::SessionNames names{.temporaries = {"scratch"}, .macros = {"scratch"}};
  std::exception_ptr refusal;
  const auto attempt = [&refusal](const auto& step) {
    try {
      step();
    } catch (const Error&) {
      if (!refusal) refusal = std::current_exception();
    }
  };
  for (const std::vector<sql::Token>& statement : script.statements()) {
    for (const sql::Token& token : statement) token.Unquoted();
    attempt([&] { sql::ParseStatement(sql::CoreDialect(), sql::TokenCursor(script, statement), names); });
    attempt([&] { RewriteForDuckDb(script, statement); });
  }
  sql::Name::Parse(bytes);
  script.ParameterLabels();
  script.RequireClosed();
  if (refusal) std::rethrow_exception(refusal);
}

void Csv(const std::string& bytes) {
  sql::TextFile file(std::make_shared<Bytes>("input", bytes), "", "");
  const std::vector<Field> columns = {MakeLeaf("id", arrow::int64()), MakeLeaf("item", arrow::utf8())};
  const sql::CsvLayout layout = sql::FindLayout(file, "input", {columns, {0, 1}}, sql::ReadOptions(sql::OptionTexts()));
  if (layout.places.empty()) return;
  for (sql::CsvRecord record; sql::ReadCsvRecord(file.window(), true, layout.dialect, record);)
    file.Consume(record.length);
}

void JsonLine(const std::string& bytes) {
  sql::JsonRecord record;
  if (const auto failure = record.Parse(bytes)) throw DataError(failure->cause);
  for (size_t value = 0; value < record.After(0); ++value) record.Text(value);
}

// The first byte is the size of the metadata, which the value follows.
void Variant(const std::string& bytes) {
  const auto recode = [](std::string_view metadata, std::string_view value) {
    VariantDictionary dictionary;
    dictionary.Load(metadata);
    const VariantValue decoded = dictionary.Decode(value);
    std::string json;
    AppendVariantJson(decoded, json);
    EncodedVariant encoded;
    EncodeCanonically(decoded, encoded);
    return encoded;
  };
  ByteReader reader(bytes);
  const std::string_view metadata = reader.Take(reader.LittleEndian<uint8_t>());
  const EncodedVariant once = recode(metadata, reader.rest());
  const EncodedVariant twice = recode(once.metadata, once.value);
  if (once.metadata != twice.metadata || once.value != twice.value) std::abort();
}

void Flight(const std::string& bytes) {
  const server::Command command = server::Command::Unpack(bytes);
  command.body.Texts(4);
  command.body.Numbers(1);
  if (command.type.ends_with("Ingest")) command.body.Inner(1).Inner(3).Number(2);
}

}  // namespace

const std::map<std::string, void (*)(const std::string&)>& Targets() {
  static const std::map<std::string, void (*)(const std::string&)> targets = {
      {"avro", Avro},       {"parquet", Parquet},   {"vector", Vector},  {"delta", DeltaLog},
      {"iceberg", Iceberg}, {"manifest", Manifest}, {"sql", Sql},        {"csv", Csv},
      {"flight", Flight},   {"json", JsonLine},     {"variant", Variant}};
  return targets;
}

bool Accepts(const std::string& target, const std::string& bytes) {
  try {
    Targets().at(target)(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace lakewake::fuzz
