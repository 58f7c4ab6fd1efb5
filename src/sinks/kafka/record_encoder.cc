#include "lakewake/sinks/kafka/record_encoder.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <array>
#include <utility>

#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/sinks/kafka/connect_schema.h"

namespace lakewake::sinks::kafka {
namespace {

constexpr std::string_view kNoRow = "null";

std::string StartWithSchema(std::string_view type) {
  return fmt::format(R"({{"schema":{{{},"optional":false}},"payload":)", type);
}

// Consumers know an envelope by the end of its name.
std::string EnvelopeType(std::string_view row_type, const std::string& topic) {
  const std::array source = {MakeLeaf("connector", arrow::utf8()),     MakeLeaf("name", arrow::utf8()),
                             MakeLeaf("table", arrow::utf8()),         MakeLeaf("snapshot", arrow::utf8()),
                             MakeLeaf("ts_ms", arrow::int64()),        MakeLeaf("commit_version", arrow::int64()),
                             MakeLeaf("commit_number", arrow::int64())};
  return fmt::format(R"("type":"struct","fields":[{},{},{},{},{}],"name":"{}.Envelope","version":1)",
                     ConnectField("before", row_type, true), ConnectField("after", row_type, true),
                     ConnectField("source", ConnectStruct(source, "lakewake.Source", true), false),
                     ConnectField("op", R"("type":"string")", false), ConnectField("ts_ms", R"("type":"int64")", true),
                     topic);
}

template <typename Array>
const Array& ColumnNamed(const arrow::RecordBatch& rows, const char* name) {
  // A column of the source may have the same name, and comes first.
  return dynamic_cast<const Array&>(*rows.columns().at(rows.schema()->GetAllFieldIndices(name).back()));
}

}  // namespace

RecordEncoder::RecordEncoder(const KafkaSettings& settings, const SinkLayout& layout, const Progress& progress,
                             bool is_copy, SeenKeys& seen, Producer& producer)
    : settings_(settings),
      is_copy_(is_copy),
      seen_(seen),
      producer_(producer),
      key_places_(layout.key),
      source_start_(fmt::format(R"(,"source":{{"connector":"lakewake","name":"{}","table":{},"snapshot":"{}")",
                                settings.topic, QuotedName(progress.table), is_copy)),
      commits_(progress.commits) {
  const RecordFormat& format = settings.format;
  const std::vector<Field> key = KeyFields(layout, progress.key);
  for (size_t i = 0; i < key.size(); ++i) {
    key_names_.push_back(layout.columns[layout.key[i]].name);
    key_writers_.emplace_back(key[i], format, key_names_.back());
  }
  const std::string row_type = ConnectStruct(layout.columns, settings.topic + ".Value", true);
  for (const Field& column : layout.columns) writers_.emplace_back(column, format, column.name);
  if (!format.has_schemas) return;
  key_start_ = StartWithSchema(ConnectStruct(key, settings.topic + ".Key", false));
  value_start_ = StartWithSchema(format.has_envelope ? EnvelopeType(row_type, settings.topic) : row_type);
}

void RecordEncoder::Send(const arrow::RecordBatch& rows) {
  for (size_t i = 0; i < writers_.size(); ++i) writers_[i].Bind(rows.column_data().at(i));
  for (size_t i = 0; i < key_writers_.size(); ++i) key_writers_[i].Bind(rows.column_data().at(key_places_[i]));
  value_end_ = fmt::format(R"(","ts_ms":{}}})", ToUnixMillis(Now()));
  const auto& ordinals = ColumnNamed<arrow::Int32Array>(rows, "_change_ordinal");
  const auto* types = is_copy_ ? nullptr : &ColumnNamed<arrow::StringArray>(rows, "_change_type");
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (const int32_t ordinal = ordinals.IsNull(row) ? 0 : ordinals.Value(row); ordinal != ordinal_) {
      ordinal_ = ordinal;
      EnterCommit(rows, row);
    }
    WriteKey(row);
    if (types == nullptr) {
      SendRecord('r', kNoRow, row);
    } else {
      SendChange(types->GetView(row), row);
    }
  }
}

void RecordEncoder::EnterCommit(const arrow::RecordBatch& rows, int64_t row) {
  if (!is_copy_) seen_.Clear();
  const auto& versions = ColumnNamed<arrow::Int64Array>(rows, "_commit_version");
  const auto& times = ColumnNamed<arrow::TimestampArray>(rows, "_commit_timestamp");
  const Timestamp time = times.IsNull(row) ? Now() : Timestamp(Timestamp::duration(times.Value(row)));
  source_ =
      fmt::format(R"({},"ts_ms":{},"commit_version":{},"commit_number":{}}},"op":")", source_start_, ToUnixMillis(time),
                  versions.IsNull(row) ? "null" : std::to_string(versions.Value(row)), ++commits_);
}

void RecordEncoder::SendChange(std::string_view type, int64_t row) {
  if (type == "insert") {
    SendRecord('c', kNoRow, row);
  } else if (type == "update_postimage") {
    if (key_.view() != key_before_) throw UnusableKeyError("An update of the source has changed a row's key.");
    SendRecord('u', before_.view(), row);
  } else {
    before_.Clear();
    if (settings_.format.has_envelope) ValueWriter::WriteObject(writers_, row, before_);
    key_before_ = key_.view();
    if (type == "delete") SendRecord('d', before_.view(), std::nullopt);
  }
}

void RecordEncoder::WriteKey(int64_t row) {
  for (size_t i = 0; i < key_writers_.size(); ++i) {
    if (key_writers_[i].IsNull(row))
      throw UnusableKeyError(fmt::format("The key column '{}' is NULL in a row of the source.", key_names_[i]));
  }
  key_.Clear();
  key_.Add(key_start_);
  ValueWriter::WriteObject(key_writers_, row, key_);
  if (settings_.format.has_schemas) key_.Add('}');
}

void RecordEncoder::SendRecord(char op, std::string_view before, std::optional<int64_t> after) {
  const RecordFormat& format = settings_.format;
  const std::string_view key = key_.view();
  const std::string_view bare_key =
      key.substr(key_start_.size(), key.size() - key_start_.size() - (format.has_schemas ? 1 : 0));
  const Fingerprint fingerprint = seen_.Prepare(bare_key);
  value_.Clear();
  value_.Add(value_start_);
  if (format.has_envelope) {
    value_.Add(R"({"before":)");
    value_.Add(before);
    value_.Add(R"(,"after":)");
  }
  after ? ValueWriter::WriteObject(writers_, *after, value_) : value_.Add(kNoRow);
  if (format.has_envelope) {
    value_.Add(source_);
    value_.Add(op);
    value_.Add(value_end_);
  }
  if (format.has_schemas) value_.Add('}');

  const auto shown_key = [bare_key] { return Printable(FirstCharacters(bare_key, 200)); };
  // Deleting all the rows of a repeated key leaves no doubt. No key's JSON starts with a dash.
  const bool is_further_delete = !after && !seen_.Add(seen_.Prepare(fmt::format("-{}", bare_key)));
  if (!is_further_delete && !seen_.Add(fingerprint))
    throw UnusableKeyError(fmt::format("The key {} is not unique in the source.", shown_key()));
  const bool has_value = after || format.has_envelope;
  if (const size_t size = key.size() + (has_value ? value_.view().size() : 0); size > producer_.largest_record()) {
    throw DataError(
        fmt::format("The record with the key {} has {}, and the limit for the topic '{}' is {}. Raise the topic's "
                    "max.message.bytes, and for more than 32 MiB the option message.max.bytes too.",
                    shown_key(), Count(size, "byte"), settings_.topic, Count(producer_.largest_record(), "byte")));
  }
  if (has_value) producer_.Send(key, value_.view());
  if (!after && format.has_tombstones) producer_.Send(key, std::nullopt);
}

}  // namespace lakewake::sinks::kafka
