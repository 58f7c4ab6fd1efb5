#include "lakewake/sql/engine/plan_failures.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include <algorithm>
#include <set>
#include <string_view>

#include "lakewake/sql/engine/relation_scan.h"

namespace lakewake::sql {
namespace {

bool CallNeverFails(const duckdb::BoundFunctionExpression& call) {
  static const std::set<std::string_view> safe = {"lower", "upper", "length",      "md5",
                                                  "~~",    "!~~",   "starts_with", "struct_extract"};
  if (duckdb::BoundComparisonExpression::IsComparison(call) ||
      call.GetExpressionType() == duckdb::ExpressionType::COMPARE_BETWEEN)
    return true;
  if (!duckdb::BoundCastExpression::IsCast(call)) return safe.contains(call.Function().GetName().GetIdentifierName());
  const duckdb::Expression& operand = duckdb::BoundCastExpression::Child(call);
  const duckdb::LogicalType& from = operand.GetReturnType();
  const duckdb::LogicalType& to = call.GetReturnType();
  const bool widens = from.IsSigned() && from.IsIntegral() && to.IsSigned() && to.IsIntegral() &&
                      duckdb::GetTypeIdSize(from.InternalType()) <= duckdb::GetTypeIdSize(to.InternalType());
  if (widens) return true;
  if (operand.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT) return false;
  return operand.Cast<duckdb::BoundConstantExpression>().GetValue().DefaultTryCastAs(to).has_value();
}

bool ExpressionNeverFails(const duckdb::Expression& expression) {
  using enum duckdb::ExpressionClass;
  bool is_safe = false;
  switch (expression.GetExpressionClass()) {
    case BOUND_COLUMN_REF:
    case BOUND_CONSTANT:
    case BOUND_CONJUNCTION:
    case BOUND_OPERATOR:
    case BOUND_CASE: is_safe = true; break;
    case BOUND_FUNCTION: is_safe = CallNeverFails(expression.Cast<duckdb::BoundFunctionExpression>()); break;
    case BOUND_AGGREGATE: {
      static const std::set<std::string_view> safe = {"count", "count_star", "min", "max"};
      const auto& call = expression.Cast<duckdb::BoundAggregateExpression>();
      is_safe = safe.contains(call.Function().GetName().GetIdentifierName()) && call.GetChildren().size() < 2;
      break;
    }
    default: break;
  }
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&is_safe](const duckdb::Expression& part) { is_safe = is_safe && ExpressionNeverFails(part); });
  return is_safe;
}

}  // namespace

bool MayFailOnValue(const duckdb::LogicalOperator& plan) {
  bool may_fail = false;
  if (plan.type == duckdb::LogicalOperatorType::LOGICAL_GET) {
    const Relation* relation = RelationOf(plan.Cast<duckdb::LogicalGet>());
    may_fail = relation == nullptr || relation->bind_condition;
  }
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(plan,
                                                       [&may_fail](const duckdb::unique_ptr<duckdb::Expression>* part) {
                                                         may_fail = may_fail || !ExpressionNeverFails(**part);
                                                       });
  return may_fail || std::ranges::any_of(plan.children, [](const auto& child) { return MayFailOnValue(*child); });
}

bool ReadsOutsideWarehouse(const duckdb::LogicalOperator& plan) {
  if (plan.type == duckdb::LogicalOperatorType::LOGICAL_GET) {
    const auto& scan = plan.Cast<duckdb::LogicalGet>();
    if (RelationOf(scan) == nullptr && !IsPureTableFunction(scan)) return true;
  }
  return std::ranges::any_of(plan.children, [](const auto& child) { return ReadsOutsideWarehouse(*child); });
}

bool IsPureTableFunction(const duckdb::LogicalGet& scan) {
  static const std::set<std::string_view> pure = {"range", "generate_series", "unnest", "json_each", "json_tree"};
  return pure.contains(scan.function.GetName().GetIdentifierName());
}

}  // namespace lakewake::sql
