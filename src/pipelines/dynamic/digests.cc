#include "lakewake/pipelines/dynamic/digests.h"

#include <fmt/format.h>

#include <initializer_list>
#include <string_view>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/crypto.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/entry_codec.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/streams/freshness.h"
#include "lakewake/streams/put_back.h"

namespace lakewake::pipelines {
namespace {

// Each text goes in with its length, so that different lists of texts never run together into the same bytes.
class TextHasher {
 public:
  TextHasher& Add(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) bytes_ += fmt::format("{}:{}", text.size(), text);
    bytes_ += ';';
    return *this;
  }

  std::string Finish() const { return ToHex(Sha256(bytes_)); }

 private:
  std::string bytes_;
};

std::string CatalogDigest(const CatalogState& state) {
  TextHasher hasher;
  for (const Namespace& place : state.namespaces) hasher.Add({"namespace", place.Text()});
  for (const CatalogEntry& entry : state.entries.all()) {
    if (entry.is_state()) continue;
    const bool has_text = entry.is_view() || entry.is_macro();
    hasher.Add({"entry", entry.parent.Text(), entry.name, has_text ? EncodeDefinition(entry) : entry.id});
  }
  for (const auto& [name, principal] : state.access->principals) hasher.Add({"principal", name});
  for (const Grant& grant : state.access->grants) hasher.Add({"grant", grant.object, grant.privilege, grant.grantee});
  return hasher.Finish();
}

void AddFields(const std::vector<Field>& fields, TextHasher& hasher) {
  for (const Field& field : fields) {
    hasher.Add({field.name, field.stable_name});
    AddFields(field.children, hasher);
  }
}

bool HasRecordedRows(Transaction& reader, const CatalogEntry& table, const RefreshPoint& reached) {
  if (table.commits_in_catalog() && table.table().metadata_location == reached.metadata_file) return true;
  const TablePtr stored = reader.Open(table);
  return !MayDifferFrom(stored, reached.rows) && ColumnsDigest(*stored) == reached.columns_digest;
}

}  // namespace

std::string DefinitionDigest(const DynamicDefinition& definition) {
  TextHasher hasher;
  hasher.Add(
      {definition.query, definition.default_schema.Text(), definition.time_zone, RefreshModeName(definition.mode)});
  for (const std::string& name : definition.column_names) hasher.Add({"name", name});
  for (const std::string& type : definition.column_types) hasher.Add({"type", type});
  return hasher.Finish();
}

std::string PlanDigest(const DynamicDefinition& definition, const sql::QueryTraits& traits) {
  return TextHasher().Add({DefinitionDigest(definition), traits.fingerprint}).Finish();
}

std::string ColumnsDigest(const Table& table) {
  TextHasher hasher;
  const Schema schema = table.SchemaOf(std::nullopt);
  AddFields(schema.columns, hasher);
  for (const Field& column : schema.columns) hasher.Add({sql::SqlType(column)});
  return hasher.Finish();
}

bool RecordsNewestVersions(Transaction& reader, const CatalogEntry& table, const RefreshPoint& reached) {
  const CatalogStatePtr catalog = reader.state();
  const CatalogEntry* state = catalog->FindById(table.table().options.side_table);
  bool is_newest = false;
  Succeeds([&] {
    is_newest = reader.Open(table)->Newest() == reached.rows.version &&
                (state == nullptr || !state->is_state() || reader.Open(*state)->Newest() == reached.state.version);
  });
  return is_newest;
}

Digests::Digests(Transaction& reader) : reader_(reader), catalog_(CatalogDigest(*reader.state())) {}

std::string Digests::OfNames(const DynamicDefinition& definition) const {
  return TextHasher().Add({DefinitionDigest(definition), catalog_}).Finish();
}

std::string Digests::OfInputs(const std::vector<TableVersion>& sources) const {
  TextHasher hasher;
  const CatalogStatePtr state = reader_.state();
  for (const TableVersion& source : sources) {
    const CatalogEntry* entry = state->FindById(source.id);
    if (entry == nullptr) {
      hasher.Add({"gone"});
    } else if (entry->commits_in_catalog()) {
      hasher.Add({entry->table().stored_pointer});
    } else {
      const TablePtr table = reader_.Open(*entry);
      hasher.Add({table->uuid(), table->metadata_location(), Describe(table->Newest()),
                  NearestFirstFile(*table, table->Newest())});
    }
  }
  return hasher.Finish();
}

bool Digests::IsIdle(const CatalogEntry& table, const RefreshRecord& record) const {
  const RefreshPoint& reached = record.reached;
  if (!table.dynamic().is_initialized || record.intent || record.failures > 0 || reached.changes_by_itself ||
      reached.names_digest != OfNames(table.dynamic()))
    return false;
  bool is_idle = false;
  // The refresh will meet the same error, and record it.
  Succeeds([&] {
    is_idle = reached.inputs_digest == OfInputs(reached.sources) && HasRecordedRows(reader_, table, reached);
  });
  return is_idle;
}

}  // namespace lakewake::pipelines
