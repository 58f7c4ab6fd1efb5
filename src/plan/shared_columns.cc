#include "lakewake/plan/shared_columns.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/base/variant.h"

namespace lakewake {
namespace {

std::string TypeText(const Field& field) {
  switch (field.role) {
    case Field::Role::kUuid: return "uuid";
    case Field::Role::kVariant: return "variant";
    case Field::Role::kSpatial: return "geometry";
    default: return field.type->ToString();
  }
}

bool HasZone(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

// A type that holds the values of both exactly, or null.
TypePtr TypeForBoth(const TypePtr& a, const TypePtr& b) {
  if (a->Equals(b) || a->id() == arrow::Type::NA) return b;
  if (b->id() == arrow::Type::NA) return a;
  // Only a time zone could say which instant a date or a local time is.
  if (HasZone(*a) != HasZone(*b)) return nullptr;
  if (a->id() == arrow::Type::TIMESTAMP && b->id() == arrow::Type::TIMESTAMP)
    return UnitsPerSecond(*a) > UnitsPerSecond(*b) ? a : b;
  const auto is_binary = [](const TypePtr& type) {
    return type->id() == arrow::Type::BINARY || type->id() == arrow::Type::FIXED_SIZE_BINARY;
  };
  if (is_binary(a) && is_binary(b)) return arrow::binary();

  std::vector<TypePtr> candidates = {b, a, arrow::float64()};
  const auto scale = [](const TypePtr& type) { return arrow::is_decimal(type->id()) ? DecimalScale(*type) : 0; };
  for (int32_t digits = 1; digits <= arrow::Decimal128Type::kMaxPrecision; ++digits)
    candidates.push_back(arrow::decimal128(digits, std::max(scale(a), scale(b))));
  const auto found = std::ranges::find_if(
      candidates, [&](const TypePtr& type) { return IsWidening(*a, *type) && IsWidening(*b, *type); });
  return found == candidates.end() ? nullptr : *found;
}

// The field of `others` with the same name, or else in another letter case if that leaves no doubt on either side.
const Field* PartnerOf(const Field& field, std::span<const Field> own, std::span<const Field> others) {
  if (const auto exact = std::ranges::find(others, field.name, &Field::name); exact != others.end()) return &*exact;
  const auto alike = [&field](const Field& other) { return EqualsIgnoringCase(other.name, field.name); };
  const bool is_clear = std::ranges::count_if(own, alike) == 1 && std::ranges::count_if(others, alike) == 1;
  return is_clear ? FindColumn(others, field.name) : nullptr;
}

// Whether `name` is exactly that of a column of `own` alone. It then does not mean one in another letter case.
bool IsOnlyIn(const Schema& own, const Schema& other, const std::string& name) {
  const auto found = std::ranges::find(own.columns, name, &Field::name);
  return found != own.columns.end() && PartnerOf(*found, own.columns, other.columns) == nullptr;
}

class ColumnMatcher {
 public:
  ColumnMatcher(const Schema& first, const Schema& second, const std::vector<std::string>& ignored) {
    for (const std::string& name : ignored) {
      if (HasColumn(first, name) && !IsOnlyIn(second, first, name)) ignored_[0].insert(first.Resolve(name).name);
      if (HasColumn(second, name) && !IsOnlyIn(first, second, name)) ignored_[1].insert(second.Resolve(name).name);
      if (!HasColumn(first, name) && !HasColumn(second, name))
        throw Error(fmt::format("Neither table has a column '{}' to ignore. Check its spelling.", name));
    }
  }

  // Where a field is in each of the two tables.
  struct Place {
    std::array<std::string, 2> paths;
    bool is_ignored = false;
  };

  std::vector<Field> MatchAll(std::span<const Field> first, std::span<const Field> second, const Place& parent) {
    for (const Field& field : first) {
      if (PartnerOf(field, first, second) == nullptr) NoteOneSided(field, 0, parent);
    }
    std::vector<Field> shared;
    for (const Field& field : second) {
      const Field* partner = PartnerOf(field, second, first);
      if (partner == nullptr) {
        NoteOneSided(field, 1, parent);
      } else if (auto both = Match(*partner, field, parent)) {
        shared.push_back(*std::move(both));
      }
    }
    return shared;
  }

  std::vector<SchemaDifference> TakeDifferences() { return std::move(differences_); }

 private:
  static std::string PathOf(const Field& field, size_t side, const Place& parent) {
    return parent.paths.at(side).empty() ? field.name : parent.paths.at(side) + '.' + field.name;
  }

  void NoteOneSided(const Field& field, size_t side, const Place& parent) {
    using enum SchemaDifference::Kind;
    std::string path = PathOf(field, side, parent);
    if (!parent.is_ignored && !ignored_.at(side).contains(path))
      differences_.push_back({side == 0 ? kOnlyInFirst : kOnlyInSecond, std::move(path), TypeText(field)});
  }

  // Nothing for an ignored field that cannot be compared.
  std::optional<Field> Match(const Field& a, const Field& b, const Place& parent) {
    Place place{{PathOf(a, 0, parent), PathOf(b, 1, parent)}};
    place.is_ignored =
        parent.is_ignored || ignored_[0].contains(place.paths[0]) || ignored_[1].contains(place.paths[1]);
    const bool are_containers = a.role == Field::Role::kPlain && b.role == Field::Role::kPlain &&
                                arrow::is_nested(a.type->id()) && a.type->id() == b.type->id();
    // A copy that SQL makes of a variant is the struct of its bytes.
    const bool is_copied_variant = a.role != b.role && HasVariantShape(*a.type) && HasVariantShape(*b.type);
    std::optional<Field> shared =
        are_containers || is_copied_variant ? MatchChildren(a, b, place) : MatchValues(a, b, place);
    if (shared) {
      shared->name = b.name;
      shared->stored_names = {a.name, b.name};
    } else if (!place.is_ignored) {
      throw Error(fmt::format(
          "Column '{}' is {} in the first table and {} in the second, and those cannot be compared exactly. Ignore the "
          "column, or change its type in one table.",
          place.paths[1], TypeText(a), TypeText(b)));
    }
    return shared;
  }

  std::optional<Field> MatchChildren(const Field& a, const Field& b, const Place& place) {
    std::vector<Field> children = MatchAll(a.children, b.children, place);
    if (b.type->id() == arrow::Type::STRUCT)
      return children.empty() && !a.type->Equals(b.type) ? std::nullopt : std::optional(MakeStruct(children));
    if (children.size() != b.children.size()) return std::nullopt;
    return b.type->id() == arrow::Type::LIST ? MakeList(children[0]) : MakeMap(children[0], children[1]);
  }

  std::optional<Field> MatchValues(const Field& a, const Field& b, const Place& place) {
    // A UUID is read as its text, so it can meet a string.
    const auto meaning = [](const Field& field) {
      return field.role == Field::Role::kUuid ? Field::Role::kPlain : field.role;
    };
    const TypePtr type = meaning(a) == meaning(b) ? TypeForBoth(a.type, b.type) : nullptr;
    if (!type || (arrow::is_nested(type->id()) && a.role != Field::Role::kVariant)) return std::nullopt;
    if (!place.is_ignored && TypeText(a) != TypeText(b))
      differences_.push_back({SchemaDifference::Kind::kType, place.paths[1], TypeText(a) + " to " + TypeText(b)});
    if (a.role == Field::Role::kVariant) return MakeVariant();
    return Field{.type = type, .role = a.role == b.role ? a.role : Field::Role::kPlain};
  }

  std::array<std::set<std::string>, 2> ignored_;
  std::vector<SchemaDifference> differences_;
};

}  // namespace

bool HasColumn(const Schema& schema, const std::string& name) {
  try {
    schema.Resolve(name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

SharedColumns ShareColumns(const Schema& first, const Schema& second, const std::vector<std::string>& ignored) {
  ColumnMatcher matcher(first, second, ignored);
  const Schema schema{matcher.MatchAll(first.columns, second.columns, {})};
  if (schema.columns.empty())
    throw Error("The two tables have no column in common, so their rows cannot be compared. Columns match by name.");
  SharedColumns shared{schema.columns, matcher.TakeDifferences(), {}};
  std::ranges::copy_if(ignored, std::back_inserter(shared.ignored), [&](const std::string& name) {
    return HasColumn(schema, name) && !IsOnlyIn(first, second, name) && !IsOnlyIn(second, first, name);
  });
  return shared;
}

}  // namespace lakewake
