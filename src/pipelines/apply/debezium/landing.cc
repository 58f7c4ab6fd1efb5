#include "lakewake/pipelines/apply/debezium/landing.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>
#include <variant>

#include "lakewake/base/gather.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/pipelines/apply/batch.h"
#include "lakewake/sql/statements/writes/stored_values.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::pipelines::debezium {
namespace {

using sql::QueryColumn;

const QueryColumn* FindNamed(const std::vector<QueryColumn>& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, [](const QueryColumn& column) { return Lowercase(column.name); });
  return found == columns.end() ? nullptr : &*found;
}

bool HoldsText(const QueryColumn& column) {
  return column.type == "VARCHAR" || column.type == "JSON" || column.type == "BLOB";
}

std::string JsonTextSql(const QueryColumn& column) {
  const std::string name = sql::QuoteName(column.name);
  if (column.type == "BLOB") return fmt::format("decode({})", name);
  return fmt::format("CAST({} AS VARCHAR)", HoldsText(column) ? name : "to_json(" + name + ')');
}

// An object of those of the columns that the source has.
std::string ObjectSql(const std::vector<QueryColumn>& columns, std::initializer_list<std::string_view> names) {
  std::vector<std::string> members;
  for (const std::string_view name : names) {
    const QueryColumn* column = FindNamed(columns, name);
    if (column == nullptr) continue;
    const std::string value =
        name == "op" ? "CAST(to_json(trim(CAST(op AS VARCHAR), '\"')) AS VARCHAR)" : JsonTextSql(*column);
    members.push_back(fmt::format("'\"{}\":' || coalesce({}, 'null')", name, value));
  }
  return fmt::format("'{{' || {} || '}}'", Join(members, " || ',' || "));
}

// SQL for the JSON text of a row's event.
std::string EventSql(std::vector<QueryColumn> columns) {
  std::erase_if(columns, [](const QueryColumn& column) { return column.name.starts_with("METADATA$"); });
  if (FindNamed(columns, "op") != nullptr && FindNamed(columns, "after") != nullptr)
    return ObjectSql(columns, {"op", "before", "after", "source"});
  if (FindNamed(columns, "payload") != nullptr && FindNamed(columns, "schema") != nullptr)
    return ObjectSql(columns, {"schema", "payload"});
  if (columns.size() == 1) return JsonTextSql(columns[0]);
  if (std::ranges::count_if(columns, HoldsText) == 1) return JsonTextSql(*std::ranges::find_if(columns, HoldsText));
  for (const char* name : {"value", "record_content", "payload"}) {
    if (const QueryColumn* column = FindNamed(columns, name)) return JsonTextSql(*column);
  }
  throw sql::StatementError(
      "It is not clear which column of the source holds Debezium's events. Give it the name 'value', as in FROM "
      "(SELECT "
      "event AS value FROM landing).");
}

// The rows of `lakewake$decoded` that come from one batch of the landing.
struct DecodedRows {
  std::vector<Literal::Items> rows;
  std::vector<uint32_t> origins;  // For each, its row in the landing's batch.

  void Add(uint32_t origin, const ChangeEvent& event, const Position& position, DecodedRow row) {
    Literal::Items numbers;
    for (const int64_t number : position.numbers) numbers.emplace_back().value = number;
    Literal::Items& added = rows.emplace_back();
    const auto add = [&added](auto value) { added.emplace_back().value = std::move(value); };
    add(int64_t{event.kind == ChangeEvent::Kind::kTruncate});
    add(int64_t{row.is_delete});
    add(std::move(row.texts));
    add(std::move(row.marks));
    add(std::move(numbers));
    position.numbers.empty() ? add(std::monostate()) : add(SourceTimeOf(event));
    add(int64_t{position.start == Position::Start::kFirstTransaction});
    origins.push_back(origin);
  }

  BatchPtr Finish(const arrow::RecordBatch& landed) const {
    const BatchPtr batch =
        MakeBatch({arrow::field("is_truncate", arrow::boolean()), arrow::field("is_delete", arrow::boolean()),
                   arrow::field("texts", arrow::list(arrow::utf8())), arrow::field("marks", arrow::utf8()),
                   arrow::field("numbers", arrow::list(arrow::int64())), arrow::field("source_time", InstantType()),
                   arrow::field("is_first_transaction", arrow::boolean())},
                  rows);
    return Unwrap(batch->AddColumn(batch->num_columns(), "given_sequence", Gather(landed.column(1), origins)));
  }
};

TargetColumns KnownColumnsOf(const std::optional<KnownTarget>& target) {
  if (!target) return {};
  TargetColumns known{.columns = target->columns, .is_delta = EqualsIgnoringCase(target->table->format(), "delta")};
  for (const auto& [name, stable_name] : target->record.event_names) {
    const auto column = std::ranges::find(known.columns, stable_name, &Field::stable_name);
    if (column != known.columns.end() && FindColumn(known.columns, name) == nullptr) known.renamed[name] = column->name;
  }
  return known;
}

[[noreturn]] void RefuseEvent(std::string_view text, std::string_view problem) {
  // The schema comes first, and says little about the event.
  if (const size_t payload = text.find("\"payload\""); payload != std::string_view::npos) text.remove_prefix(payload);
  throw DataError(fmt::format("A Debezium event cannot be applied: {}. Nothing was written. The event has: {}", problem,
                              FirstCharacters(text, 200)));
}

std::string ColumnSql(const Field& column, size_t place) {
  std::string text = fmt::format("texts[{}]", place + 1);
  if (!column.children.empty()) text = fmt::format(R"(from_json({}, '["VARCHAR"]'))", text);
  return fmt::format("{} AS {}", sql::StoredSql(text, column, {.binary = "hex", .is_exact = true}),
                     sql::QuoteName(column.name));
}

}  // namespace

Landing::Landing(const sql::Binder& binder, const ApplyRequest& request)
    : request_(request),
      sequence_names_({"Debezium's source position"}),
      events_(request.source.front()),
      source_(request.source.front()),
      sequence_(request.source.front()),
      decoded_(request) {
  ReadOptions(binder);
  sql::Composer everything(request.source.front());
  const std::vector<QueryColumn> columns = binder.ColumnsOf((everything << "FROM" << request.source).Finish());
  events_ << fmt::format("SELECT {},", EventSql(columns));
  if (request.sequence.empty()) {
    events_ << "0";
  } else {
    ComposeSequence(events_, request.sequence);
    std::vector<std::string> names;
    std::ranges::transform(columns, std::back_inserter(names), &QueryColumn::name);
    sequence_names_ = MentionedColumns(request.sequence, names);
  }
  events_ << "FROM" << request.source;
  // An event that is deleted from the landing table has still happened.
  if (FindNamed(columns, "metadata$action") != nullptr) events_ << "WHERE METADATA$ACTION = 'INSERT'";
  events_query_ = events_.Finish();
  binder.ColumnsOf(events_query_);
}

void Landing::ReadOptions(const sql::Binder& binder) {
  for (const auto& [given_name, given_value] : request_.debezium.value()) {
    const std::string name = Lowercase(binder.Text(given_name));
    if (name == "unavailable.value.placeholder") {
      const std::string text = binder.Text(given_value);
      if (text.empty() || text.starts_with("hex:")) throw sql::StatementError("The placeholder must be plain text.");
      options_.placeholder = text;
    } else if (name == "several.tables") {
      options_.takes_several_tables = ParseChoice(Lowercase(binder.Text(given_value)), name, {"false", "true"}) == 1;
    } else if (name == "trust.positions") {
      options_.trusts_positions = ParseChoice(Lowercase(binder.Text(given_value)), name, {"false", "true"}) == 1;
    } else if (name == "trust.keys") {
      options_.trusts_keys = ParseChoice(Lowercase(binder.Text(given_value)), name, {"false", "true"}) == 1;
    } else {
      options_.encodings[name] = ParseEncoding(binder.Text(given_value));
    }
  }
}

void Landing::RequireKnownEncodings(const std::vector<Field>& target) const {
  for (const auto& [name, encoding] : options_.encodings) {
    const Field* column = FindColumn(target, name);
    if (column == nullptr)
      throw sql::StatementError(fmt::format("FORMAT debezium names '{}', which is no column of the target.", name));
    if (!Suits(encoding, *column))
      throw sql::StatementError(fmt::format("FORMAT debezium gives '{}' an encoding that its type cannot have.", name));
  }
}

std::optional<bool> Landing::KeepDecoded(const Frames& frames, EventDecoder& decoder, CaptureCheck& capture) const {
  const bool has_positions = request_.sequence.empty();
  const auto store = frames.NewStore();
  bool has_truncate = false;
  const auto decode = [&](std::string_view text, uint32_t row, DecodedRows& decoded) {
    const Json message = ParseEventJson(text);
    const std::optional<ChangeEvent> event = ReadChangeEvent(message);
    if (!event) return;
    capture.AddTable(*event);
    const Position position = has_positions ? PositionOf(*event) : Position();
    if (has_positions) capture.AddPosition(*event, position);
    const bool truncates = event->kind == ChangeEvent::Kind::kTruncate;
    has_truncate |= truncates;
    for (DecodedRow& one : truncates ? std::vector<DecodedRow>(1) : decoder.Decode(*event))
      decoded.Add(row, *event, position, std::move(one));
  };
  for (const auto result = frames.executor().Run(events_query_); const BatchPtr landed = result->Next();) {
    const auto& texts = static_cast<const arrow::StringArray&>(*landed->columns()[0]);
    DecodedRows decoded;
    for (uint32_t row = 0; row < landed->num_rows(); ++row) {
      CheckInterrupt();
      if (texts.IsNull(row) || Trim(texts.GetView(row)).empty()) continue;
      try {
        decode(texts.GetView(row), row, decoded);
      } catch (const MalformedData& error) {
        RefuseEvent(texts.GetView(row), error.what());
      } catch (const Json::exception&) {
        RefuseEvent(texts.GetView(row), "one of its members has the wrong type");
      }
    }
    if (!decoded.rows.empty()) store->Append(decoded.Finish(*landed));
  }
  if (store->size() == 0) return std::nullopt;
  frames.Keep("lakewake$decoded", store);
  return has_truncate;
}

const ApplyRequest* Landing::Decode(const Frames& frames, const std::optional<KnownTarget>& target) {
  const TargetColumns known = KnownColumnsOf(target);
  RequireKnownEncodings(known.columns);
  const BatchPtr digest = frames.Run(fmt::format("SELECT md5({})", sql::QuoteString(options_.placeholder)))->Next();
  const Placeholder placeholder(options_.placeholder, ValueAt(*digest->column(0), 0).text());
  EventDecoder decoder(request_, options_, placeholder, known);
  const ApplyRules* rules = target ? target->rules() : nullptr;
  CaptureCheck check(rules != nullptr ? rules->capture : std::nullopt, options_.takes_several_tables);
  const std::optional<bool> has_truncate = KeepDecoded(frames, decoder, check);
  if (!has_truncate) return nullptr;
  decoder.AdmitKeys();
  const std::vector<Field>& columns = decoder.columns();
  if (columns.empty()) {
    throw DataError(fmt::format("No event shows the columns of {}. Create the table first, with the columns of KEYS.",
                                request_.target.Text()));
  }

  const bool has_positions = request_.sequence.empty();
  const Capture capture = check.Finish();
  const std::string position =
      fmt::format("CASE WHEN is_first_transaction THEN [greatest(numbers[1], {}), numbers[2]] ELSE numbers END",
                  capture.first_snapshot);
  const std::string sequence = has_positions
                                   ? fmt::format(R"(struct_pack("position" := {}, "time" := source_time))", position)
                                   : "given_sequence";
  std::vector<std::string> list;
  decoded_.stored = {};
  for (size_t i = 0; i < columns.size(); ++i) {
    list.push_back(ColumnSql(columns[i], i));
    if (!request_.stored.Chooses(columns[i].name)) decoded_.stored.names.push_back(columns[i].name);
  }
  source_ << fmt::format(
      "(SELECT {}, {} AS METADATA$SEQUENCE, is_delete AS METADATA$IS_DELETE, rpad(marks, {}, '{}') AS METADATA$MARKS "
      "FROM lakewake$decoded WHERE NOT is_truncate)",
      Join(list, ", "), sequence, columns.size(), kAbsentMark);
  const auto without_end = [](sql::Tokens tokens) { return tokens.first(tokens.size() - 1); };
  decoded_.source = without_end(source_.Finish());
  decoded_.sequence = {without_end((sequence_ << "METADATA$SEQUENCE").Finish())};
  decoded_.decoded = {
      .sequence_names = sequence_names_,
      .truncates = *has_truncate ? fmt::format("SELECT {} FROM lakewake$decoded WHERE is_truncate", sequence) : "",
      .is_ordered_by_position = has_positions,
      .capture = capture,
      .clock = options_.trusts_positions ? std::nullopt : check.clock(),
      .has_blank_delete = decoder.has_blank_delete() && !options_.trusts_keys};
  return &decoded_;
}

}  // namespace lakewake::pipelines::debezium
