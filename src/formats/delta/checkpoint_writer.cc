#include "lakewake/formats/delta/checkpoint_writer.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/files/parquet/parquet_writer.h"
#include "lakewake/formats/delta/checkpoint_columns.h"
#include "lakewake/formats/delta/table_state.h"
#include "lakewake/storage/paths.h"

namespace lakewake::delta {
namespace {

Literal FromJson(const Json& json, const Field& field) {
  if (json.is_null()) return {};
  Literal::Items items;
  switch (field.type->id()) {
    case arrow::Type::STRUCT:
      for (const Field& child : field.children) items.push_back(FromJson(MemberOrEmpty(json, child.name), child));
      return {std::move(items)};
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      for (const auto& [key, item] : json.items()) {
        if (json.is_object()) items.push_back({key});
        items.push_back(FromJson(item, field.children.back()));
      }
      return {std::move(items)};
    default: return {json.is_string() ? json.get<std::string>() : json.dump()};
  }
}

class StringWriter : public FileWriter {
 public:
  explicit StringWriter(std::string& bytes) : bytes_(bytes) {}
  void Append(std::string_view bytes) override { bytes_ += bytes; }
  void Close() override {}

 private:
  std::string& bytes_;
};

}  // namespace

void WriteCheckpoint(Storage& storage, const LogListing& listing, const LogState& state) {
  constexpr size_t kRowsAtOnce = 10'000;
  const auto columns = std::make_shared<const std::vector<Field>>(WriterColumns(true));
  const auto tombstone_life =
      ParseInterval(TextMember(MemberOrEmpty(state.metadata, "configuration"), "delta.deletedFileRetentionDuration"));
  const int64_t oldest_tombstone = ToUnixMillis(Now() - tombstone_life.value_or(std::chrono::weeks(1)));

  std::vector<std::pair<size_t, const Json*>> actions = {{0, &state.protocol}, {1, &state.metadata}};
  for (const auto& [key, action] : state.transactions) actions.emplace_back(2, &action);
  for (const auto& [key, action] : state.domains) {
    if (MemberOrEmpty(action, "removed") != true) actions.emplace_back(3, &action);
  }
  for (const auto& [key, action] : state.adds) actions.emplace_back(4, &action);
  for (const auto& [key, action] : state.removes) {
    if (OptionalMember<int64_t>(action, "deletionTimestamp") >= oldest_tombstone) actions.emplace_back(5, &action);
  }

  std::string bytes;
  ParquetWriter writer(std::make_unique<StringWriter>(bytes), columns, {ParseCodec("snappy"), false});
  for (size_t first = 0; first < actions.size(); first += kRowsAtOnce) {
    std::vector<Literal::Items> rows;
    for (const auto& [column, action] :
         std::span(actions).subspan(first, std::min(kRowsAtOnce, actions.size() - first))) {
      rows.emplace_back(columns->size())[column] = FromJson(*action, (*columns)[column]);
    }
    writer.Write(MakeBatch(ToArrowSchema(*columns)->fields(), rows)->columns());
  }
  writer.Finish();
  storage.PutIfAbsent(JoinPath(listing.folder, fmt::format("{:020}.checkpoint.parquet", state.version)), bytes);
  if (listing.checkpoints.empty() || listing.checkpoints.front().version < state.version) {
    storage.Replace(JoinPath(listing.folder, "_last_checkpoint"),
                    DumpJson({{"version", state.version}, {"size", actions.size()}}));
  }
}

}  // namespace lakewake::delta
