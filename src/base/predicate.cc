#include "lakewake/base/predicate.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/bytes.h"
#include "lakewake/base/types.h"

namespace lakewake {
namespace {

// Unordered if the bound is not known.
std::partial_ordering Compare(const Literal& bound, const Literal& value) {
  if (bound.value.index() != value.value.index()) return std::partial_ordering::unordered;
  if (const auto* number = std::get_if<int64_t>(&bound.value)) return *number <=> std::get<int64_t>(value.value);
  if (const auto* bytes = std::get_if<std::string>(&bound.value)) return *bytes <=> std::get<std::string>(value.value);
  return std::partial_ordering::unordered;
}

bool RulesOut(Predicate::Op op, const Bounds& bounds, const Literal& value) {
  using Op = Predicate::Op;
  if (op == Op::kIsNull) return !bounds.may_have_nulls;
  if (!bounds.may_have_values) return true;
  const std::partial_ordering low = Compare(bounds.low, value);
  const std::partial_ordering high = Compare(bounds.high, value);
  switch (op) {
    case Op::kEqual: return std::is_gt(low) || std::is_lt(high);
    case Op::kNotEqual: return std::is_eq(low) && std::is_eq(high);
    case Op::kLess: return std::is_gteq(low);
    case Op::kLessOrEqual: return std::is_gt(low);
    case Op::kGreater: return std::is_lteq(high);
    case Op::kGreaterOrEqual: return std::is_lt(high);
    default: return false;
  }
}

}  // namespace

bool HasBounds(const Field& column) {
  const arrow::DataType& type = *column.type;
  if (column.role != Field::Role::kPlain) return false;
  switch (type.id()) {
    case arrow::Type::DECIMAL128: return static_cast<const arrow::DecimalType&>(type).precision() <= 18;
    case arrow::Type::TIMESTAMP: return UnitsPerSecond(type) == 1'000'000;
    case arrow::Type::DATE32:
    case arrow::Type::TIME64: return true;
    default: return arrow::is_signed_integer(type.id()) || arrow::is_binary_like(type.id());
  }
}

Bounds Bounds::Of(const Literal& value, const Field& column) {
  Bounds bounds{.may_have_nulls = value.is_null(), .may_have_values = !value.is_null()};
  if (value.is_null() || !HasBounds(column)) return bounds;
  bounds.low = value;
  if (!arrow::is_binary_like(column.type->id())) {
    const ArrayPtr one = Repeat(value, column.type, 1);
    const size_t width = std::min<size_t>(column.type->byte_width(), sizeof(int64_t));
    bounds.low = {SignedLittleEndian({one->data()->GetValues<char>(1, 0), width})};
  }
  bounds.high = bounds.low;
  return bounds;
}

void Bounds::Include(const Bounds& other) {
  may_have_nulls = may_have_nulls || other.may_have_nulls;
  if (!other.may_have_values) return;
  const bool is_first = !std::exchange(may_have_values, true);
  if (is_first || other.low.is_null() || std::is_lt(Compare(other.low, low))) low = other.low;
  if (is_first || other.high.is_null() || std::is_gt(Compare(other.high, high))) high = other.high;
}

bool Predicate::MayMatch(const std::function<Bounds(size_t)>& bounds_of) const {
  const auto may_match = [&bounds_of](const Predicate& child) { return child.MayMatch(bounds_of); };
  if (op == Op::kAnd) return std::ranges::all_of(children, may_match);
  return op == Op::kOr ? std::ranges::any_of(children, may_match) : !RulesOut(op, bounds_of(column), value);
}

Predicate Predicate::On(std::span<const size_t> columns) const {
  if (op != Op::kAnd && op != Op::kOr) return std::ranges::count(columns, column) > 0 ? *this : Predicate();
  Predicate weaker{op};
  for (const Predicate& child : children) weaker.children.push_back(child.On(columns));
  return weaker;
}

}  // namespace lakewake
