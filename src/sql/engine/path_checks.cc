#include "lakewake/sql/engine/path_checks.h"

#include <duckdb/common/exception/binder_exception.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression/bound_subquery_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/planner_extension.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sql/engine/path_values.h"
#include "lakewake/sql/engine/result_types.h"
#include "lakewake/sql/engine/snowflake_kernels.h"
#include "lakewake/sql/engine/system_calls.h"
#include "lakewake/sql/snowflake/spelled_numbers.h"

namespace lakewake::sql {
namespace {

struct PathCheck {
  const char* function;
  bool (*is_refused)(std::string_view text);
  const char* reason;
};

constexpr PathCheck kOrderCheck = {"lakewake_snowflake_kernel_check_order", IsJsonNumber,
                                   "sorts differently as a number and as text"};
constexpr PathCheck kEqualityCheck = {"lakewake_snowflake_kernel_check_equality", HasPlainerSpelling,
                                      "equals other values as a number than as text"};
constexpr PathCheck kRoundingCheck = {
    "lakewake_snowflake_kernel_check_rounding",
    [](std::string_view text) { return MayRoundToCoarser(text, kDecimalsOfPathNumber, kDecimalsBesidePath); },
    "has too many decimals to be read exactly"};

class PathChecker {
 public:
  explicit PathChecker(duckdb::ClientContext& client) : client_(client) {}

  void Run(duckdb::LogicalOperator& plan) {
    Visit(plan);
    // Without PARSE_JSON the statement is DuckDB's, in which the quotes are meant to stay.
    if (has_parse_json_ && keeps_quotes_)
      throw duckdb::BinderException(
          "A part of a JSON value would keep its quotes as text. Write a path with a colon, as in j:key or j:['key'].");
  }

 private:
  using Operand = duckdb::unique_ptr<duckdb::Expression>;

  void Visit(duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    for (const auto& child : node.children) Visit(*child);
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(node, [this](Operand* operand) { Visit(**operand); });
    if (node.type == LOGICAL_ORDER_BY) CheckOrder(node.Cast<duckdb::LogicalOrder>().orders);
    if (node.type == LOGICAL_DISTINCT) {
      if (const auto& order = node.Cast<duckdb::LogicalDistinct>().order_by) CheckOrder(order->orders);
    }
    if (node.type != LOGICAL_COMPARISON_JOIN && node.type != LOGICAL_ASOF_JOIN) return;
    for (duckdb::JoinCondition& condition : node.Cast<duckdb::LogicalComparisonJoin>().conditions) {
      if (condition.IsComparison())
        CheckComparison(condition.GetComparisonType(), {&condition.LeftReference(), &condition.RightReference()});
    }
  }

  void Visit(duckdb::Expression& expression) {
    using enum duckdb::ExpressionClass;
    duckdb::ExpressionIterator::EnumerateChildren(expression, [this](duckdb::Expression& child) { Visit(child); });
    const duckdb::ExpressionClass kind = expression.GetExpressionClass();
    if (kind == BOUND_FUNCTION) {
      VisitCall(expression.Cast<duckdb::BoundFunctionExpression>());
    } else if (kind == BOUND_AGGREGATE) {
      auto& call = expression.Cast<duckdb::BoundAggregateExpression>();
      CheckArguments(call.Function().GetName().GetIdentifierName(), call.GetChildrenMutable());
      if (call.GetOrderBys()) CheckOrder(call.GetOrderBysMutable()->orders);
    } else if (kind == BOUND_WINDOW) {
      auto& call = expression.Cast<duckdb::BoundWindowExpression>();
      if (call.AggregateFunction())
        CheckArguments(call.AggregateFunction()->GetName().GetIdentifierName(), call.GetChildrenMutable());
      CheckOrder(call.OrderByMutable());
      CheckOrder(call.ArgOrdersMutable());
    } else if (kind == BOUND_SUBQUERY) {
      if (const auto& plan = expression.Cast<duckdb::BoundSubqueryExpression>().SubqueryMutable().plan) Visit(*plan);
    } else if (kind == BOUND_OPERATOR && (expression.GetExpressionType() == duckdb::ExpressionType::COMPARE_IN ||
                                          expression.GetExpressionType() == duckdb::ExpressionType::COMPARE_NOT_IN)) {
      CheckComparison(duckdb::ExpressionType::COMPARE_EQUAL,
                      expression.Cast<duckdb::BoundOperatorExpression>().GetChildrenMutable());
    }
  }

  void VisitCall(duckdb::BoundFunctionExpression& call) {
    auto& arguments = call.GetChildrenMutable();
    const std::string& name = call.Function().GetName().GetIdentifierName();
    has_parse_json_ |= name == kParseJsonKernel;
    if (duckdb::BoundCastExpression::IsCast(call)) {
      if (IsPathValue(arguments[0]->GetReturnType()) && call.GetReturnType() == PathNumberType())
        Check(kRoundingCheck, arguments[0]);
      keeps_quotes_ |= call.GetReturnType() == duckdb::LogicalType::VARCHAR && IsCallOf(*arguments[0], "json_extract");
    } else if (duckdb::BoundComparisonExpression::IsComparison(call) ||
               call.GetExpressionType() == duckdb::ExpressionType::COMPARE_BETWEEN) {
      CheckComparison(call.GetExpressionType(), arguments);
    } else if (name == "array_extract" && arguments[0]->GetReturnType().id() == duckdb::LogicalTypeId::VARCHAR) {
      if (IsPathValue(Uncast(*arguments[0]).GetReturnType()) || IsKey(Uncast(*arguments.at(1))))
        throw duckdb::BinderException(call,
                                      "Brackets after text take one of its characters, as substr does. For a path "
                                      "into JSON, put a colon before them, as in x:[0] or x:['key'].");
    } else {
      CheckArguments(name, arguments);
    }
  }

  static const duckdb::Expression& Uncast(const duckdb::Expression& expression) {
    if (!duckdb::BoundCastExpression::IsCast(expression)) return expression;
    return duckdb::BoundCastExpression::Child(expression.Cast<duckdb::BoundFunctionExpression>());
  }

  static bool IsCallOf(const duckdb::Expression& expression, std::string_view function) {
    return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION &&
           expression.Cast<duckdb::BoundFunctionExpression>().Function().GetName().GetIdentifierName() == function;
  }

  static bool IsConstant(const duckdb::Expression& expression) {
    return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT;
  }

  static bool IsKey(const duckdb::Expression& subscript) {
    return IsConstant(subscript) && subscript.GetReturnType() == duckdb::LogicalType::VARCHAR &&
           !subscript.Cast<duckdb::BoundConstantExpression>().GetValue().DefaultTryCastAs(duckdb::LogicalType::BIGINT);
  }

  void CheckOrder(duckdb::vector<duckdb::BoundOrderByNode>& keys) {
    for (duckdb::BoundOrderByNode& key : keys) Check(kOrderCheck, key.expression);
  }

  void CheckArguments(std::string_view function, duckdb::vector<Operand>& arguments) {
    static const std::set<std::string_view> by_first = {"min", "max", "median", "quantile", "quantile_disc"};
    static const std::set<std::string_view> by_second = {"arg_min", "arg_max", "argmin",       "argmax",
                                                         "min_by",  "max_by",  "arg_min_null", "arg_max_null"};
    if (by_first.contains(function) && !arguments.empty()) Check(kOrderCheck, arguments[0]);
    if (by_second.contains(function) && arguments.size() > 1) Check(kOrderCheck, arguments[1]);
    if (function == "least" || function == "greatest")
      CheckComparison(duckdb::ExpressionType::COMPARE_LESSTHAN, arguments);
  }

  void CheckComparison(duckdb::ExpressionType comparison, duckdb::vector<Operand>& operands) {
    if (operands.empty() || !IsPathValue(operands[0]->GetReturnType())) return;
    std::vector<Operand*> all;
    for (Operand& operand : operands) all.push_back(&operand);
    CheckComparison(comparison, std::move(all));
  }

  // A path beside a literal string is compared as text.
  void CheckComparison(duckdb::ExpressionType comparison, std::vector<Operand*> operands) {
    using enum duckdb::ExpressionType;
    std::erase_if(operands, [](const Operand* operand) { return IsConstant(Uncast(**operand)); });
    if (operands.size() < 2) return;
    const bool is_equality = comparison == COMPARE_EQUAL || comparison == COMPARE_NOTEQUAL ||
                             comparison == COMPARE_DISTINCT_FROM || comparison == COMPARE_NOT_DISTINCT_FROM;
    for (Operand* operand : operands) Check(is_equality ? kEqualityCheck : kOrderCheck, *operand);
  }

  void Check(const PathCheck& check, Operand& operand) {
    if (!IsPathValue(operand->GetReturnType())) return;
    Operand checked = BindSystemCall(client_, check.function, {}, std::move(operand));
    operand = duckdb::BoundCastExpression::AddCastToType(client_, std::move(checked), PathValueType());
  }

  duckdb::ClientContext& client_;
  bool has_parse_json_ = false;
  bool keeps_quotes_ = false;
};

void StorePathValuesAsText(duckdb::Binder& binder, duckdb::LogicalCreateTable& create) {
  duckdb::ColumnList& columns = create.info->Base().columns;
  duckdb::vector<duckdb::LogicalType> types;
  for (const duckdb::ColumnDefinition& column : columns.Logical()) types.push_back(column.Type());
  const auto is_plain = [](const duckdb::LogicalType& type) { return WithoutPathValues(type) == type; };
  if (create.children.empty() || std::ranges::all_of(types, is_plain)) return;
  CastColumns(binder, create.children[0], types, WithoutPathValues);
  for (size_t i = 0; i < types.size(); ++i) columns.GetColumnMutable(duckdb::LogicalIndex(i)).SetType(types[i]);
}

void CheckPathsOfStatement(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  if (!statement.plan) return;
  AddPathChecks(input.context, *statement.plan);
  if (statement.plan->type == duckdb::LogicalOperatorType::LOGICAL_CREATE_TABLE)
    StorePathValuesAsText(input.binder, statement.plan->Cast<duckdb::LogicalCreateTable>());
}

void RunPathCheck(const PathCheck& check, duckdb::Vector& texts, duckdb::Vector& result) {
  duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(texts, result, [&](duckdb::string_t value) {
    const std::string_view text(value.GetData(), value.GetSize());
    if (check.is_refused(text))
      throw duckdb::InvalidInputException(
          fmt::format("A path gives {}, which {}. Cast the path to a type such as INT, DOUBLE or STRING.",
                      FirstCharacters(text, 60), check.reason));
    return value;
  });
  duckdb::StringVector::AddHeapReference(result, texts);
}

}  // namespace

void AddPathChecks(duckdb::ClientContext& client, duckdb::LogicalOperator& plan) { PathChecker(client).Run(plan); }

void CheckPathsOfStatements(duckdb::DBConfig& config) {
  duckdb::PlannerExtension checks;
  checks.post_bind_function = CheckPathsOfStatement;
  duckdb::PlannerExtension::Register(config, checks);
}

void RegisterPathChecks(duckdb::ExtensionLoader& loader) {
  for (const PathCheck& check : {kOrderCheck, kEqualityCheck, kRoundingCheck}) {
    duckdb::ScalarFunction kernel(duckdb::Identifier(check.function), {duckdb::LogicalType::VARCHAR},
                                  duckdb::LogicalType::VARCHAR,
                                  [check](duckdb::DataChunk& arguments, duckdb::ExpressionState&,
                                          duckdb::Vector& result) { RunPathCheck(check, arguments.data[0], result); });
    kernel.SetFallible();
    loader.RegisterFunction(std::move(kernel));
  }
}

}  // namespace lakewake::sql
