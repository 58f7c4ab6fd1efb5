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
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/operator/logical_recursive_cte.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>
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
                                      "is a number that has other spellings too"};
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
    if (node.type == LOGICAL_AGGREGATE_AND_GROUP_BY) CheckGrouping(node.Cast<duckdb::LogicalAggregate>().groups);
    if (node.type == LOGICAL_DISTINCT) VisitDistinct(node.Cast<duckdb::LogicalDistinct>());
    if (ComparesWholeRows(node)) CheckWholeRows(node);
    if (node.type != LOGICAL_COMPARISON_JOIN && node.type != LOGICAL_ASOF_JOIN) return;
    for (duckdb::JoinCondition& condition : node.Cast<duckdb::LogicalComparisonJoin>().conditions) {
      if (condition.IsComparison())
        CheckComparison(condition.GetComparisonType(), {&condition.LeftReference(), &condition.RightReference()});
    }
  }

  void VisitDistinct(duckdb::LogicalDistinct& distinct) {
    if (distinct.order_by) CheckOrder(distinct.order_by->orders);
    if (distinct.distinct_type == duckdb::DistinctType::DISTINCT_ON) CheckGrouping(distinct.distinct_targets);
  }

  static bool ComparesWholeRows(const duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    switch (node.type) {
      case LOGICAL_DISTINCT:
        return node.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT;
      case LOGICAL_UNION: return !node.Cast<duckdb::LogicalSetOperation>().setop_all;
      case LOGICAL_RECURSIVE_CTE: return !node.Cast<duckdb::LogicalRecursiveCTE>().union_all;
      default: return node.type == LOGICAL_EXCEPT || node.type == LOGICAL_INTERSECT;
    }
  }

  // Such an operator has no expressions of its own, so the checks go into the select lists that feed it.
  void CheckWholeRows(duckdb::LogicalOperator& node) {
    if (node.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION) {
      CheckGrouping(node.expressions);
    } else if (node.type == duckdb::LogicalOperatorType::LOGICAL_MATERIALIZED_CTE) {
      CheckWholeRows(*node.children.back());
    } else {
      for (const auto& child : node.children) CheckWholeRows(*child);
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
      if (call.IsDistinct()) CheckGrouping(call.GetChildrenMutable());
      if (call.GetOrderBys()) CheckOrder(call.GetOrderBysMutable()->orders);
    } else if (kind == BOUND_WINDOW) {
      auto& call = expression.Cast<duckdb::BoundWindowExpression>();
      if (call.AggregateFunction())
        CheckArguments(call.AggregateFunction()->GetName().GetIdentifierName(), call.GetChildrenMutable());
      if (call.Distinct()) CheckGrouping(call.GetChildrenMutable());
      CheckGrouping(call.PartitionsMutable());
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

  void CheckGrouping(duckdb::vector<Operand>& keys) {
    for (Operand& key : keys) Check(kEqualityCheck, key);
  }

  // The functions list_min, list_mode and their like call an aggregate by its name.
  static std::string AggregateNamedBy(const duckdb::Expression& name) {
    return IsConstant(name) ? Lowercase(name.Cast<duckdb::BoundConstantExpression>().GetValue().ToString()) : "";
  }

  static bool SearchesList(std::string_view function) {
    static const std::set<std::string_view> searches = {"contains", "has",     "has_any",  "has_all",
                                                        "position", "indexof", "intersect"};
    if (function.starts_with("list_") || function.starts_with("array_")) function.remove_prefix(function.find('_') + 1);
    return searches.contains(function);
  }

  static bool VariesWithPath(const Operand& operand) {
    return HoldsPathValue(operand->GetReturnType()) && !operand->IsFoldable();
  }

  void CheckArguments(std::string_view function, duckdb::vector<Operand>& arguments) {
    static const std::set<std::string_view> by_name = {"list_aggr", "list_aggregate", "array_aggr", "array_aggregate",
                                                       "aggregate"};
    static const std::set<std::string_view> by_first = {"min",
                                                        "max",
                                                        "median",
                                                        "quantile",
                                                        "quantile_disc",
                                                        "list_sort",
                                                        "array_sort",
                                                        "list_reverse_sort",
                                                        "array_reverse_sort",
                                                        "list_grade_up",
                                                        "array_grade_up",
                                                        "grade_up"};
    static const std::set<std::string_view> grouping = {
        "mode",          "histogram",      "entropy",     "approx_count_distinct", "approx_top_k",
        "list_distinct", "array_distinct", "list_unique", "array_unique"};
    static const std::set<std::string_view> by_second = {"arg_min", "arg_max", "argmin",       "argmax",
                                                         "min_by",  "max_by",  "arg_min_null", "arg_max_null"};
    if (by_name.contains(function) && arguments.size() > 1) CheckArguments(AggregateNamedBy(*arguments[1]), arguments);
    if (grouping.contains(function) && !arguments.empty()) Check(kEqualityCheck, arguments[0]);
    if (SearchesList(function) && arguments.size() == 2 && std::ranges::all_of(arguments, VariesWithPath))
      CheckGrouping(arguments);
    if (by_first.contains(function) && !arguments.empty()) Check(kOrderCheck, arguments[0]);
    if (by_second.contains(function) && arguments.size() > 1) Check(kOrderCheck, arguments[1]);
    if (function == "least" || function == "greatest")
      CheckComparison(duckdb::ExpressionType::COMPARE_LESSTHAN, arguments);
  }

  void CheckComparison(duckdb::ExpressionType comparison, duckdb::vector<Operand>& operands) {
    if (operands.empty() || !HoldsPathValue(operands[0]->GetReturnType())) return;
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
    if (!HoldsPathValue(operand->GetReturnType())) return;
    if (!IsPathValue(operand->GetReturnType()))
      throw duckdb::BinderException(
          *operand,
          "A list or a struct cannot be sorted, grouped or compared while it holds the values of paths. "
          "Cast the paths to a type such as INT, DOUBLE or STRING.");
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
