#include "lakewake/pipelines/apply/debezium/event_decoder.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/pipelines/apply/batch.h"
#include "lakewake/sql/binding/sql_types.h"

namespace lakewake::pipelines::debezium {
namespace {

// A type for the values of both, where the source's column was altered in the middle of a batch.
Field TypeForBoth(const Field& a, const Field& b) {
  if (sql::SqlType(a) == sql::SqlType(b)) return a;
  if (!a.children.empty() && !b.children.empty())
    return Named(a.name, MakeList(TypeForBoth(a.children[0], b.children[0])));
  if (IsWidening(*a.type, *b.type)) return Named(a.name, b);
  if (IsWidening(*b.type, *a.type)) return a;
  if (sql::SqlType(a) == "BLOB" || sql::SqlType(b) == "BLOB") {
    throw MalformedData(fmt::format("its column '{}' is {}, and {} in other events. Apply them apart", a.name,
                                    sql::SqlType(b), sql::SqlType(a)));
  }
  return MakeLeaf(a.name, arrow::utf8());
}

// Delta has no type for a time of day, or for nanoseconds.
Field WithTypeOfDelta(const Field& column) {
  if (!column.children.empty()) return Named(column.name, MakeList(WithTypeOfDelta(column.children[0])));
  const arrow::Type::type type = column.type->id();
  const bool is_lacking = type == arrow::Type::TIME64 ||
                          (type == arrow::Type::TIMESTAMP && UnitsPerSecond(*column.type) > kMicrosPerSecond);
  return is_lacking ? MakeLeaf(column.name, arrow::utf8()) : column;
}

// What PostgreSQL's connector sends for a value that it was not told, in any of its encodings.
bool MayBePlaceholder(const Json& value) {
  if (value.is_number()) return value == 0;
  if (!value.is_string()) return value != true;
  const auto& text = value.get_ref<const std::string&>();
  return text.find_first_not_of("0.:-Z") == std::string::npos || text == "AA==" || text.starts_with("1970-01-01");
}

}  // namespace

EventDecoder::EventDecoder(const ApplyRequest& request, const FormatOptions& options, const Placeholder& placeholder,
                           const TargetColumns& target)
    : request_(request), options_(options), placeholder_(placeholder), target_(target) {}

// An event from before a rename has the old name. One that has both names has a new column of the old name.
const std::string& EventDecoder::NameNow(const std::string& name, const Json& row) const {
  const auto renamed = target_.renamed.empty() ? target_.renamed.end() : target_.renamed.find(Lowercase(name));
  if (renamed == target_.renamed.end()) return name;
  for (const auto& member : row.items()) {
    if (EqualsIgnoringCase(member.key(), renamed->second)) return name;
  }
  return renamed->second;
}

EventDecoder::Member& EventDecoder::MemberNamed(const std::string& name) {
  const auto [found, is_new] = members_.try_emplace(name);
  Member& member = found->second;
  if (!is_new) return member;
  member.is_key = ColumnChoice{false, request_.keys}.Lists(name);
  member.is_used =
      member.is_key || request_.stored.Chooses(name) || !MentionedColumns({request_.delete_when}, {name}).empty();
  member.in_target = FindColumn(target_.columns, name);
  if (const auto given = options_.encodings.find(Lowercase(name)); given != options_.encodings.end())
    member.encoding = given->second;
  return member;
}

void EventDecoder::Admit(Member& member, const Field& column) {
  if (member.place) {
    columns_[*member.place] = TypeForBoth(columns_[*member.place], column);
    return;
  }
  member.place = columns_.size();
  columns_.push_back(column);
}

void EventDecoder::AdmitKeys() {
  for (const std::string& key : request_.keys) {
    if (const Field* column = FindColumn(target_.columns, key);
        column != nullptr && FindColumn(columns_, key) == nullptr)
      columns_.push_back(*column);
  }
}

void EventDecoder::LearnSchemas(const Json* fields, const Json& row) {
  if (fields != nullptr ? *fields == schemas_ : schemas_.is_null()) return;
  schemas_ = fields != nullptr ? *fields : Json();
  for (auto& [name, member] : members_) member.schema = nullptr;
  for (const Json& schema : schemas_) {
    const std::string name = NameNow(TextMember(schema, "field"), row);
    Member& member = MemberNamed(name);
    // What the user says about a column counts for more than its schema, which however is sure of a scale.
    const bool is_named = member.encoding.kind != Encoding::kUnknown && member.encoding.kind != Encoding::kScaled;
    if (!member.is_used || (is_named && member.in_target != nullptr)) continue;
    member.schema = &schema;
    const Field column = Named(name, ColumnFor(schema));
    Admit(member, target_.is_delta ? WithTypeOfDelta(column) : column);
  }
}

Literal EventDecoder::DecodeValue(const ChangeEvent& event, const std::string& name, Member& member,
                                  const Json& value) {
  if (value.is_null()) return {};
  try {
    if (member.schema != nullptr) return {DecodeBySchema(value, *member.schema)};
    const std::string connector = TextMember(*event.source, "connector");
    const bool may_be_nanoseconds = connector != "postgresql" && connector != "mysql" && connector != "mariadb";
    return {DecodeByColumn(value, member.in_target != nullptr ? *member.in_target : columns_[member.place.value()],
                           member.encoding, may_be_nanoseconds)};
  } catch (const MalformedData& error) {
    throw MalformedData(fmt::format("in column '{}', {}", name, error.what()));
  }
}

DecodedRow EventDecoder::DecodeRow(const ChangeEvent& event, const Json& row, bool is_delete) {
  DecodedRow decoded{.is_delete = is_delete};
  for (const auto& [given_name, value] : row.items()) {
    const std::string& name = NameNow(given_name, row);
    Member& member = MemberNamed(name);
    if (!member.is_used) continue;
    if (!member.place && member.in_target != nullptr) Admit(member, Named(name, *member.in_target));
    if (!member.place && !request_.stored.Chooses(name)) Admit(member, MakeLeaf(name, arrow::utf8()));
    if (is_delete && !member.is_key) continue;
    if (member.schema == nullptr && member.in_target == nullptr && request_.stored.Chooses(name)) {
      if (value.is_null()) continue;
      throw MalformedData(fmt::format(
          "it has no schema, so the type of its column '{0}' is not known. Give the target that column, or add COLUMNS "
          "* EXCEPT ({0})",
          name));
    }
    const size_t place = member.place.value();
    decoded.texts.resize(columns_.size());
    decoded.marks.resize(columns_.size(), kAbsentMark);
    const bool is_left_out = event.kind != ChangeEvent::Kind::kSnapshotRead && placeholder_.Matches(value);
    decoded.marks[place] = is_left_out ? kUnavailableMark : kGivenMark;
    if (!is_left_out) decoded.texts[place] = DecodeValue(event, name, member, value);
  }
  return decoded;
}

bool EventDecoder::IsBlankDelete(const Json& before) {
  bool has_blank_key = false;
  bool has_true_value = false;
  for (const auto& [name, value] : before.items()) {
    const bool is_blank = MayBePlaceholder(value);
    has_blank_key |= is_blank && MemberNamed(NameNow(name, before)).is_key;
    has_true_value |= !is_blank;
  }
  return has_blank_key && has_true_value;
}

std::vector<DecodedRow> EventDecoder::Decode(const ChangeEvent& event) {
  LearnSchemas(event.fields, event.kind == ChangeEvent::Kind::kDelete ? *event.before : *event.after);
  if (event.kind == ChangeEvent::Kind::kDelete) {
    has_blank_delete_ |= IsBlankDelete(*event.before) && TextMember(*event.source, "connector") == "postgresql";
    return {DecodeRow(event, *event.before, true)};
  }
  std::vector<DecodedRow> rows = {DecodeRow(event, *event.after, false)};
  if (event.before == nullptr) return rows;
  // Debezium splits the update of a table's own key, but KEYS may name other columns.
  bool has_moved = false;
  for (const auto& [name, value] : event.before->items()) {
    if (!MemberNamed(NameNow(name, *event.after)).is_key) continue;
    if (value.is_null()) return rows;
    has_moved |= value != MemberOrEmpty(*event.after, name);
  }
  if (has_moved) rows.push_back(DecodeRow(event, *event.before, true));
  return rows;
}

}  // namespace lakewake::pipelines::debezium
