#include "lakewake/sql/engine/path_values.h"

#include <duckdb/common/exception/binder_exception.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/common/types/decimal.hpp>
#include <duckdb/function/cast/default_casts.hpp>
#include <duckdb/function/combine_types_rule.hpp>

namespace lakewake::sql {
namespace {

constexpr const char* kPathValueAlias = "VARCHAR";

bool HasPathValue(const duckdb::LogicalType& left, const duckdb::LogicalType& right) {
  return IsPathValue(left) || IsPathValue(right);
}

bool CombineWithPathValue(duckdb::LogicalTypeResolver& resolver, const duckdb::LogicalType& left,
                          const duckdb::LogicalType& right, duckdb::LogicalType& result) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalType& other = IsPathValue(left) ? right : left;
  const bool drops_offset = other.id() == TIMESTAMP || other.id() == TIMESTAMP_SEC || other.id() == TIMESTAMP_MS ||
                            other.id() == TIMESTAMP_NS;
  const bool is_too_fine =
      other.id() == DECIMAL && other != PathNumberType() && duckdb::DecimalType::GetScale(other) > kDecimalsBesidePath;
  if (drops_offset || is_too_fine)
    throw duckdb::BinderException("Cast the path before it meets a value of the type %s.", other.ToString());
  if (IsPathValue(other) || other.id() == SQLNULL || other.id() == STRING_LITERAL) {
    result = PathValueType();
  } else if (other.IsFloating()) {
    result = other;
  } else if (other.IsNumeric() || other.id() == INTEGER_LITERAL) {
    result = PathNumberType();
  } else {
    return resolver.Operation(duckdb::LogicalType::VARCHAR, other, result);
  }
  return true;
}

duckdb::BoundCastInfo CastAsPlainText(duckdb::BindCastInput& input, const duckdb::LogicalType& /*from*/,
                                      const duckdb::LogicalType& to) {
  if (to.id() == duckdb::LogicalTypeId::VARIANT)
    throw duckdb::BinderException("A path gives text, which is no VARIANT. Leave out the cast.");
  return input.GetCastFunction(duckdb::LogicalType::VARCHAR, to);
}

}  // namespace

duckdb::LogicalType PathValueType() {
  return duckdb::LogicalType(duckdb::LogicalTypeId::VARCHAR).WithAlias(kPathValueAlias);
}

bool IsPathValue(const duckdb::LogicalType& type) {
  return type.id() == duckdb::LogicalTypeId::VARCHAR && type.HasAlias() && type.GetAlias() == kPathValueAlias;
}

bool HoldsPathValue(const duckdb::LogicalType& type) { return duckdb::TypeVisitor::Contains(type, IsPathValue); }

duckdb::LogicalType WithoutPathValues(const duckdb::LogicalType& type) {
  if (!HoldsPathValue(type)) return type;
  return duckdb::TypeVisitor::VisitReplace(type, [](const duckdb::LogicalType& part) {
    return IsPathValue(part) ? duckdb::LogicalType(duckdb::LogicalTypeId::VARCHAR) : part;
  });
}

duckdb::LogicalType PathNumberType() {
  return duckdb::LogicalType::DECIMAL(duckdb::Decimal::MAX_WIDTH_DECIMAL, kDecimalsOfPathNumber);
}

void RegisterPathValues(duckdb::ExtensionLoader& loader) {
  using duckdb::LogicalType;
  using enum duckdb::LogicalTypeId;
  loader.RegisterCombineTypesRule({HasPathValue, CombineWithPathValue});
  loader.RegisterCastFunction(PathValueType(), LogicalType::VARCHAR, duckdb::DefaultCasts::ReinterpretCast, 1);
  // DuckDB's extensions register these casts for plain text only. As a function's argument, text goes before JSON.
  loader.RegisterCastFunction(PathValueType(), LogicalType::JSON(), CastAsPlainText, 100);
  for (const duckdb::LogicalTypeId to : {TIMESTAMP_TZ, TIMESTAMP_TZ_NS, TIME_TZ})
    loader.RegisterCastFunction(PathValueType(), to, CastAsPlainText);
  loader.RegisterCastFunction(PathValueType(), LogicalType::VARIANT(), CastAsPlainText);
}

}  // namespace lakewake::sql
