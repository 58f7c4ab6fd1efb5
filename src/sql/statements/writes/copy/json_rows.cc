#include "lakewake/sql/statements/writes/copy/json_rows.h"

#include <arrow/array/builder_nested.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/variant.h"
#include "lakewake/sql/binding/default_sql.h"
#include "lakewake/sql/statements/writes/copy/json_record.h"

namespace lakewake::sql {
namespace {

using RecordKind = JsonRecord::Kind;

// Turns one record after another into a row.
class JsonRowMaker {
 public:
  JsonRowMaker(JsonRecord& record, const ColumnChoice& choice, bool keeps_whole, TextRows& rows)
      : record_(record), choice_(choice), rows_(rows), values_(choice.listed.size()), is_seen_(choice.listed.size()) {
    if (!keeps_whole) return;
    const auto places = choice.ByPosition(1);
    if (!places) throw DataError("With RECORDS false each record is one value. List the column that takes it.");
    whole_column_ = IndexOf(places->at(0));
  }

  void Add(int64_t line) {
    std::optional<std::string> problem = FindValues();
    for (size_t i = 0; i < values_.size() && !problem; ++i) {
      if (!values_[i]) continue;
      if (const auto flaw = FlawIn(*values_[i], column(i)))
        problem = fmt::format("The value in column '{}' has {}.", column(i).name, *flaw);
    }
    if (problem) {
      rows_.Reject(line, record_.source(), *problem);
      return;
    }
    for (size_t i = 0; i < values_.size(); ++i) {
      Append(values_[i], column(i), rows_.builder(i));
      if (values_[i]) is_seen_[i] = true;
      if (!values_[i] && HasOtherSource(i)) rows_.NoteLacking(choice_.listed[i]);
    }
    rows_.EndRow(line, record_.source());
  }

  std::vector<size_t> SeenPlaces() const {
    std::vector<size_t> places;
    for (size_t i = 0; i < is_seen_.size(); ++i) {
      if (is_seen_[i] || (column(i).is_required && !HasOtherSource(i))) places.push_back(choice_.listed[i]);
    }
    return places;
  }

 private:
  const Field& column(size_t index) const { return choice_.columns[choice_.listed[index]]; }
  size_t IndexOf(size_t place) const { return std::ranges::find(choice_.listed, place) - choice_.listed.begin(); }

  bool HasOtherSource(size_t index) const {
    return HasDefault(column(index)) || std::ranges::count(choice_.in_path, choice_.listed[index]) > 0;
  }

  // Fills `values_`, or returns why it cannot.
  std::optional<std::string> FindValues() {
    if (!IsValidText(record_.source())) return kInvalidTextProblem;
    std::ranges::fill(values_, std::nullopt);
    if (whole_column_) {
      values_[*whole_column_] = 0;
      return std::nullopt;
    }
    constexpr std::string_view kWholeAdvice = "To load each record as one value, give RECORDS false.";
    if (record_.kind(0) != RecordKind::kObject) return fmt::format("It is no object. {}", kWholeAdvice);
    for (size_t key = 1; key < record_.After(0); key = record_.After(key + 1)) {
      const std::string_view name = record_.Text(key);
      auto known = indices_.find(name);
      if (known == indices_.end()) {
        if (const auto problem = choice_.ProblemWith(name)) return fmt::format("{} Add it. {}", *problem, kWholeAdvice);
        known = indices_.emplace(name, IndexOf(choice_.Find(name).value())).first;
      }
      if (values_[known->second]) return fmt::format("It has the column '{}' twice.", name);
      values_[known->second] = key + 1;
    }
    return std::nullopt;
  }

  static const Field* MemberNamed(const Field& field, std::string_view name) {
    const auto found = std::ranges::find(field.children, name, &Field::name);
    return found == field.children.end() ? FindColumn(field.children, name) : &*found;
  }

  // What keeps a value from having the shape of `field`.
  std::optional<std::string> FlawIn(size_t value, const Field& field) {
    const RecordKind kind = record_.kind(value);
    if (kind == RecordKind::kNull) return std::nullopt;
    if (field.children.empty()) {
      // An escape may stand for half a character.
      if (kind == RecordKind::kScalar && !IsValidText(record_.Text(value))) return "an escape that is no character";
      return std::nullopt;
    }
    // Such a struct is exported as a variant's JSON, whose keys would all be passed over here.
    if (HasVariantShape(*field.type) && !HasOnlyStoredParts(value, field))
      return "JSON where its type needs a variant's bytes. Load it into a column of text, or use Parquet";
    if (field.type->id() != arrow::Type::LIST)
      return kind == RecordKind::kObject ? FlawInObject(value, field) : "no object where its type needs one";
    if (kind != RecordKind::kArray) return "no array where its type needs one";
    for (size_t item = value + 1; item < record_.After(value); item = record_.After(item)) {
      if (auto flaw = FlawIn(item, field.children[0])) return flaw;
    }
    return std::nullopt;
  }

  bool HasOnlyStoredParts(size_t value, const Field& field) {
    constexpr size_t kSize = 5;  // An object, two keys and two values.
    return record_.kind(value) == RecordKind::kObject && record_.After(value) == value + kSize &&
           std::ranges::count(MembersIn(value, field), std::optional<size_t>()) == 0;
  }

  std::optional<std::string> FlawInObject(size_t object, const Field& field) {
    std::set<std::string_view> keys;
    for (size_t key = object + 1; key < record_.After(object); key = record_.After(key + 1)) {
      const std::string_view name = record_.Text(key);
      const bool is_map = field.type->id() == arrow::Type::MAP;
      const Field* member = is_map ? &field.children[1] : MemberNamed(field, name);
      if (member == nullptr && record_.kind(key + 1) == RecordKind::kNull) continue;
      if (!IsValidText(name)) return "an escape that is no character";
      if (member == nullptr)
        return fmt::format("the field '{}', and the column has not. Add the field with ALTER TABLE", name);
      if (!keys.insert(is_map ? name : std::string_view(member->name)).second)
        return fmt::format("the key '{}' twice", name);
      if (auto flaw = FlawIn(key + 1, *member)) return flaw;
    }
    return std::nullopt;
  }

  void Append(std::optional<size_t> value, const Field& field, arrow::ArrayBuilder& builder) {
    if (!value || record_.kind(*value) == RecordKind::kNull) {
      Check(builder.AppendNull());
    } else if (field.children.empty()) {
      rows_.AppendText(builder, field, record_.Text(*value));
    } else if (field.type->id() == arrow::Type::LIST) {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      Check(list.Append());
      for (size_t item = *value + 1; item < record_.After(*value); item = record_.After(item))
        Append(item, field.children[0], *list.value_builder());
    } else if (field.type->id() == arrow::Type::MAP) {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      Check(map.Append());
      for (size_t key = *value + 1; key < record_.After(*value); key = record_.After(key + 1)) {
        rows_.AppendText(*map.key_builder(), field.children[0], record_.Text(key));
        Append(key + 1, field.children[1], *map.item_builder());
      }
    } else {
      auto& members = static_cast<arrow::StructBuilder&>(builder);
      Check(members.Append());
      const std::vector<std::optional<size_t>> values = MembersIn(*value, field);
      for (int i = 0; i < members.num_fields(); ++i) Append(values[i], field.children[i], *members.field_builder(i));
    }
  }

  // The value for each of the struct's fields.
  std::vector<std::optional<size_t>> MembersIn(size_t object, const Field& field) {
    std::vector<std::optional<size_t>> values(field.children.size());
    for (size_t key = object + 1; key < record_.After(object); key = record_.After(key + 1)) {
      if (const Field* member = MemberNamed(field, record_.Text(key))) values[member - field.children.data()] = key + 1;
    }
    return values;
  }

  JsonRecord& record_;
  const ColumnChoice& choice_;
  TextRows& rows_;
  std::optional<size_t> whole_column_;
  std::map<std::string, size_t, std::less<>> indices_;  // Of keys, among the listed columns.
  std::vector<std::optional<size_t>> values_;           // In the record, for each listed column.
  std::vector<bool> is_seen_;
};

// Moves to the next character that is no space, and returns it. Nothing at the end of the file.
std::optional<char> NextJsonMark(TextFile& file) {
  do {
    file.Consume(file.window().find_first_not_of(" \t\r\n"));
  } while (file.window().empty() && file.Extend());
  return file.window().empty() ? std::nullopt : std::optional(file.window()[0]);
}

std::optional<JsonRecord::Failure> ParseNextRecord(TextFile& file, JsonRecord& record) {
  // The parser may stop a few characters before the end of the window for want of those after it.
  constexpr size_t kLongestEscape = 12;
  std::optional<JsonRecord::Failure> failure = record.Parse(file.window());
  while (record.source().size() + kLongestEscape >= file.window().size() && file.Extend())
    failure = record.Parse(file.window());
  return failure;
}

// A broken record is taken to last until the next line that starts with a brace.
size_t LengthOfBrokenRecord(TextFile& file) {
  while (file.window().find("\n{") == std::string_view::npos && file.Extend()) continue;
  return std::min(file.window().find("\n{"), file.window().size());
}

void ReadJsonArray(TextFile& file, JsonRecord& record, JsonRowMaker& maker, const TextRows& rows) {
  const auto refuse = [&file](std::string_view cause) {
    throw DataError(fmt::format("Its array is no valid JSON from line {} on. {}", file.line(), cause));
  };
  file.Consume(1);
  while (!rows.is_settled() && NextJsonMark(file) != ']') {
    if (const auto failure = ParseNextRecord(file, record)) refuse(failure->cause);
    maker.Add(file.line());
    file.Consume(record.source().size());
    const auto mark = NextJsonMark(file);
    if (mark != ',' && mark != ']') refuse("A comma or a closing bracket is missing.");
    if (mark == ',') file.Consume(1);
  }
  file.Consume(1);
}

}  // namespace

std::vector<size_t> ReadJsonRows(TextFile& file, const ColumnChoice& choice, bool keeps_whole, TextRows& rows) {
  JsonRecord record;
  JsonRowMaker maker(record, choice, keeps_whole, rows);
  const bool has_arrays = NextJsonMark(file) == '[';
  while (!rows.is_settled() && NextJsonMark(file)) {
    if (has_arrays && file.window()[0] == '[') {
      ReadJsonArray(file, record, maker, rows);
    } else if (const auto failure = ParseNextRecord(file, record)) {
      const size_t length = LengthOfBrokenRecord(file);
      rows.Reject(file.line(), Trim(file.window().substr(0, length)), "It is no valid JSON. " + failure->cause);
      file.Consume(length);
    } else {
      maker.Add(file.line());
      file.Consume(record.source().size());
    }
  }
  return maker.SeenPlaces();
}

}  // namespace lakewake::sql
