#include "lakewake/sql/engine/implicit_casts.h"

#include <duckdb/common/types/timestamp.hpp>
#include <duckdb/planner/expression/bound_case_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include <string>
#include <utility>

#include "lakewake/sql/engine/system_calls.h"
#include "lakewake/sql/engine/uuid_comparisons.h"
#include "lakewake/sql/statements/writes/stored_values.h"

namespace lakewake::sql {
namespace {

// A cast that the binder adds takes the place of its operand in the statement's text, and a written one has its own.
// The columns of USING have no place, nor have the inner links of a chain such as `a[1]::b::c`. What a call expands to
// has a place of no length.
bool IsImplicitCast(const duckdb::BoundFunctionExpression& cast) {
  const duckdb::Expression& operand = duckdb::BoundCastExpression::Child(cast);
  return !duckdb::BoundCastExpression::IsTryCast(cast) && cast.GetQueryLocation() == operand.GetQueryLocation() &&
         (operand.GetQueryLocation().length > 0 ||
          (!operand.HasQueryLocation() && operand.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF));
}

bool SpellsZone(const std::string& text) {
  duckdb::timestamp_t time{0};
  bool has_offset = false;
  duckdb::string_t zone(nullptr, 0);
  return duckdb::Timestamp::TryConvertTimestampTZ(text.data(), text.size(), time, false, has_offset, zone) ==
             duckdb::TimestampCastResult::SUCCESS &&
         (has_offset || !zone.Empty());
}

bool CastMayGuess(const duckdb::Expression& operand, const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  if (operand.GetReturnType().id() != VARCHAR) return false;
  const bool drops_zones = type.id() == TIMESTAMP || type.id() == TIMESTAMP_NS;
  if (operand.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT) return drops_zones;
  const duckdb::Value& constant = operand.Cast<duckdb::BoundConstantExpression>().GetValue();
  if (constant.IsNull()) return false;
  const std::string& text = duckdb::StringValue::Get(constant);
  if (drops_zones || type.id() == TIMESTAMP_TZ) return SpellsZone(text);
  const bool is_whole = type.IsIntegral() || (type.id() == DECIMAL && duckdb::DecimalType::GetScale(type) == 0);
  return is_whole && text.find_first_of(".eE") != std::string::npos;
}

// Planning has put a column without a place where the subquery stood, so a written cast of it looks like an added one.
bool CastsSubquery(const duckdb::BoundFunctionExpression& cast) {
  const duckdb::Expression& operand = duckdb::BoundCastExpression::Child(cast);
  return !duckdb::BoundCastExpression::IsTryCast(cast) && !operand.HasQueryLocation() &&
         operand.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF && operand.GetName() == "SUBQUERY";
}

using BoundPtr = duckdb::unique_ptr<duckdb::Expression>;

BoundPtr ConstantOf(duckdb::Value value) {
  return duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value));
}

BoundPtr ReadAsStored(duckdb::ClientContext& context, BoundPtr text, const duckdb::LogicalType& type) {
  return BindSystemCall(context, kStoreFunction, {}, std::move(text), ConstantOf(duckdb::Value(type)),
                        ConstantOf(duckdb::Value("")));
}

// Gives the cast's value where both readings agree, and fails the query elsewhere.
BoundPtr RefusingDroppedZone(duckdb::ClientContext& context, BoundPtr cast, BoundPtr stored) {
  constexpr const char* kMessage =
      "A subquery gives a timestamp as text with a zone. Cast it inside the subquery: to TIMESTAMPTZ to keep the "
      "instant, or to TIMESTAMP to drop the zone.";
  BoundPtr differ = duckdb::BoundComparisonExpression::Create(duckdb::ExpressionType::COMPARE_DISTINCT_FROM,
                                                              cast->Copy(), std::move(stored));
  BoundPtr failure = duckdb::BoundCastExpression::AddCastToType(
      context, BindSystemCall(context, "error", {}, ConstantOf(duckdb::Value(kMessage))), cast->GetReturnType());
  return duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(differ), std::move(failure), std::move(cast));
}

}  // namespace

void ReplaceGuessingCasts(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&context](duckdb::unique_ptr<duckdb::Expression>& part) { ReplaceGuessingCasts(context, part); });
  if (!duckdb::BoundCastExpression::IsCast(*expression)) return;
  auto& cast = expression->Cast<duckdb::BoundFunctionExpression>();
  const duckdb::LogicalType type = cast.GetReturnType();
  if (!CastMayGuess(duckdb::BoundCastExpression::Child(cast), type)) return;
  if (IsImplicitCast(cast)) {
    expression = ReadAsStored(context, std::move(duckdb::BoundCastExpression::ChildMutable(cast)), type);
  } else if (CastsSubquery(cast)) {
    BoundPtr stored = ReadAsStored(context, duckdb::BoundCastExpression::Child(cast).Copy(), type);
    expression = RefusingDroppedZone(context, std::move(expression), std::move(stored));
  }
}

void ReplaceGuessingCasts(duckdb::ClientContext& context, duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) ReplaceGuessingCasts(context, *child);
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      step, [&context](duckdb::unique_ptr<duckdb::Expression>* part) { ReplaceGuessingCasts(context, *part); });
}

void ReadImplicitTextAsStored(duckdb::DBConfig& config) {
  duckdb::PlannerExtension extension;
  extension.post_bind_function = [](duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
    if (!statement.plan) return;
    ReplaceGuessingCasts(input.context, *statement.plan);
    CompareUuidsByValue(input.context, *statement.plan);
  };
  duckdb::PlannerExtension::Register(config, extension);
}

}  // namespace lakewake::sql
