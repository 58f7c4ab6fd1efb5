#include "lakewake/sql/engine/lost_fields.h"

#include "lakewake/base/text.h"

namespace lakewake::sql {
namespace {

// Null if the struct has no such field.
const duckdb::LogicalType* TypeOfMember(const duckdb::LogicalType& type, const std::string& name) {
  for (const auto& [known, member] : duckdb::StructType::GetChildTypes(type)) {
    if (EqualsIgnoringCase(known.GetIdentifierName(), name)) return &member;
  }
  return nullptr;
}

// The name of the field of `to` into which a field of `from` goes. A tuple's go by position.
std::string NameOfMember(const duckdb::LogicalType& from, size_t place, const duckdb::LogicalType& to) {
  const bool by_position = from.id() == duckdb::LogicalTypeId::TUPLE && place < duckdb::StructType::GetChildCount(to);
  return duckdb::StructType::GetChildName(by_position ? to : from, place).GetIdentifierName();
}

// The name of another field that differs from the one at `place` only in case. A cast would take just one of the two.
std::optional<std::string> TwinOfMember(const duckdb::LogicalType& type, size_t place) {
  if (type.id() != duckdb::LogicalTypeId::STRUCT) return std::nullopt;
  const auto& members = duckdb::StructType::GetChildTypes(type);
  for (size_t i = 0; i < members.size(); ++i) {
    const std::string& name = members[i].first.GetIdentifierName();
    if (i != place && EqualsIgnoringCase(name, members[place].first.GetIdentifierName())) return name;
  }
  return std::nullopt;
}

std::optional<LostField> FindLostIn(const std::string& name, const duckdb::Value& member,
                                    const duckdb::LogicalType& to) {
  if (member.IsNull()) return std::nullopt;
  const duckdb::LogicalType* type = TypeOfMember(to, name);
  return type == nullptr ? std::optional(LostField{name, ""}) : FindLostField(member, *type);
}

std::optional<LostField> FindLostEntry(const duckdb::Value& map, const duckdb::LogicalType& to) {
  for (const duckdb::Value& entry : duckdb::MapValue::GetChildren(map)) {
    const auto& pair = duckdb::StructValue::GetChildren(entry);
    auto lost = to.id() == duckdb::LogicalTypeId::STRUCT ? FindLostIn(pair[0].ToString(), pair[1], to)
                                                         : FindLostField(entry, duckdb::ListType::GetChildType(to));
    if (lost) return lost;
  }
  return std::nullopt;
}

}  // namespace

bool MayLoseFields(const duckdb::LogicalType& from, const duckdb::LogicalType& to) {
  using enum duckdb::LogicalTypeId;
  if (from.id() == VARIANT)
    return to.id() == STRUCT || (to.id() == LIST && MayLoseFields(from, duckdb::ListType::GetChildType(to)));
  if ((from.id() == LIST || from.id() == MAP) && from.id() == to.id())
    return MayLoseFields(duckdb::ListType::GetChildType(from), duckdb::ListType::GetChildType(to));
  if (from.id() == ARRAY && to.id() == LIST)
    return MayLoseFields(duckdb::ArrayType::GetChildType(from), duckdb::ListType::GetChildType(to));
  if (to.id() != STRUCT) return false;
  if (!duckdb::StructType::IsStruct(from)) return from.id() == MAP;
  for (size_t i = 0; i < duckdb::StructType::GetChildCount(from); ++i) {
    if (TwinOfMember(from, i)) return true;
    const duckdb::LogicalType* member = TypeOfMember(to, NameOfMember(from, i, to));
    if (member == nullptr ? from.id() == STRUCT : MayLoseFields(duckdb::StructType::GetChildType(from, i), *member))
      return true;
  }
  return false;
}

std::optional<LostField> FindLostField(const duckdb::Value& value, const duckdb::LogicalType& to) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalType& from = value.type();
  if (value.IsNull() || !MayLoseFields(from, to)) return std::nullopt;
  if (from.id() == VARIANT) return FindLostField(duckdb::VariantValue::GetValue(value), to);
  if (from.id() == MAP) return FindLostEntry(value, to);
  if (to.id() == LIST) {
    for (const duckdb::Value& item :
         from.id() == LIST ? duckdb::ListValue::GetChildren(value) : duckdb::ArrayValue::GetChildren(value)) {
      if (auto lost = FindLostField(item, duckdb::ListType::GetChildType(to))) return lost;
    }
    return std::nullopt;
  }
  const auto& members = duckdb::StructValue::GetChildren(value);
  for (size_t i = 0; i < members.size(); ++i) {
    if (auto lost = FindLostIn(NameOfMember(from, i, to), members[i], to)) return lost;
    if (members[i].IsNull()) continue;
    if (const auto twin = TwinOfMember(from, i)) return LostField{NameOfMember(from, i, to), *twin};
  }
  return std::nullopt;
}

}  // namespace lakewake::sql
