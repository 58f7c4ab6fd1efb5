#include "lakewake/sql/engine/uuid_comparisons.h"

#include <duckdb/common/types/uuid.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_case_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression/bound_subquery_expression.hpp>
#include <duckdb/planner/expression/bound_unnest_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_cte.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sql/engine/path_values.h"
#include "lakewake/sql/engine/relation_scan.h"
#include "lakewake/sql/engine/system_calls.h"
#include "lakewake/sql/syntax/rewriter.h"

namespace lakewake::sql {
namespace {

constexpr const char* kUuidSpellingFunction = "lakewake_uuid_text";

// Text that is no UUID stays as it is, and so equals none.
std::string SpelledAsUuid(std::string text) {
  duckdb::hugeint_t uuid(0);
  if (!IsUuid(text) && duckdb::UUID::FromString(text, uuid)) text = duckdb::UUID::ToString(uuid);
  return text;
}

duckdb::Value SpelledAsUuids(const duckdb::Value& value) {
  if (value.IsNull()) return value;
  if (value.type().id() == duckdb::LogicalTypeId::VARCHAR) return {SpelledAsUuid(duckdb::StringValue::Get(value))};
  duckdb::vector<duckdb::Value> items;
  for (const duckdb::Value& item : duckdb::ListValue::GetChildren(value)) items.push_back(SpelledAsUuids(item));
  return duckdb::Value::LIST(duckdb::LogicalType::VARCHAR, std::move(items));
}

bool HoldsUuids(const Field& field) {
  return field.role == Field::Role::kUuid || std::ranges::any_of(field.children, HoldsUuids);
}

// Follows the columns that hold UUIDs up through a plan.
class UuidTracer {
 public:
  using Bound = duckdb::unique_ptr<duckdb::Expression>;

  explicit UuidTracer(duckdb::ClientContext& context) : context_(context) {}

  void Note(const duckdb::ColumnBinding& column, const Field* field) {
    if (field != nullptr && HoldsUuids(*field)) fields_[column] = field;
  }

  void Visit(duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    for (const auto& child : node.children) {
      Visit(*child);
      if (node.type == LOGICAL_MATERIALIZED_CTE && child == node.children[0] && !fields_.empty())
        ctes_[node.Cast<duckdb::LogicalCTE>().table_index.index] = FieldsOf(*child);
    }
    if (node.type == LOGICAL_GET) NoteScan(node.Cast<duckdb::LogicalGet>());
    if (fields_.empty()) return;
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(node, [this](Bound* part) { Visit(*part); });
    if (node.type == LOGICAL_COMPARISON_JOIN || node.type == LOGICAL_DELIM_JOIN || node.type == LOGICAL_ASOF_JOIN) {
      for (duckdb::JoinCondition& condition : node.Cast<duckdb::LogicalComparisonJoin>().conditions) {
        if (condition.IsComparison()) Align({&condition.LeftReference(), &condition.RightReference()});
      }
    }
    NoteOutputs(node);
  }

  void Visit(Bound& expression) {
    using enum duckdb::ExpressionType;
    if (expression->GetExpressionClass() == duckdb::ExpressionClass::BOUND_SUBQUERY) {
      if (const auto& plan = expression->Cast<duckdb::BoundSubqueryExpression>().SubqueryMutable().plan) Visit(*plan);
    }
    std::vector<Bound*> operands;
    duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](Bound& part) {
      Visit(part);
      operands.push_back(&part);
    });
    const duckdb::ExpressionType type = expression->GetExpressionType();
    if (duckdb::BoundComparisonExpression::IsComparison(*expression) || type == COMPARE_IN || type == COMPARE_NOT_IN ||
        type == COMPARE_BETWEEN) {
      Align(operands);
    } else if (operands.size() == 2 && Calls(*expression, {"contains", "list_contains", "array_contains"})) {
      AlignWithList(*operands[0], *operands[1]);
    }
  }

 private:
  static bool Calls(const duckdb::Expression& expression, const std::set<std::string_view>& names) {
    return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION &&
           names.contains(expression.Cast<duckdb::BoundFunctionExpression>().Function().GetName().GetIdentifierName());
  }

  static duckdb::Expression& WithoutCast(duckdb::Expression& expression) {
    if (!duckdb::BoundCastExpression::IsCast(expression)) return expression;
    return *duckdb::BoundCastExpression::ChildMutable(expression.Cast<duckdb::BoundFunctionExpression>());
  }

  static bool IsUuidField(const Field* field) { return field != nullptr && field->role == Field::Role::kUuid; }

  static const Field* ElementOf(const Field* list) {
    return list != nullptr && list->children.size() == 1 ? list->children.data() : nullptr;
  }

  const Field* FieldAt(const duckdb::ColumnBinding& column) const {
    const auto found = fields_.find(column);
    return found == fields_.end() ? nullptr : found->second;
  }

  std::vector<const Field*> FieldsOf(duckdb::LogicalOperator& node) const {
    std::vector<const Field*> fields;
    for (const duckdb::ColumnBinding& column : node.GetColumnBindings()) fields.push_back(FieldAt(column));
    return fields;
  }

  // The column, or the part of one, whose values the expression gives unchanged. Null unless that holds UUIDs.
  const Field* FieldOf(const duckdb::Expression& expression) const {
    using enum duckdb::ExpressionClass;
    if (expression.GetExpressionClass() == BOUND_COLUMN_REF)
      return FieldAt(expression.Cast<duckdb::BoundColumnRefExpression>().Binding());
    // Beside a path, text is cast to the path's own type of text.
    if (duckdb::BoundCastExpression::IsCast(expression) &&
        expression.GetReturnType().id() == duckdb::LogicalTypeId::VARCHAR) {
      const Field* field =
          FieldOf(duckdb::BoundCastExpression::Child(expression.Cast<duckdb::BoundFunctionExpression>()));
      return IsUuidField(field) && IsPathValue(expression.GetReturnType()) ? field : nullptr;
    }
    if (expression.GetExpressionClass() == BOUND_UNNEST)
      return ElementOf(FieldOf(*expression.Cast<duckdb::BoundUnnestExpression>().Child()));
    if (expression.GetExpressionClass() == BOUND_AGGREGATE) {
      static const std::set<std::string_view> picking = {"min", "max", "first", "last", "any_value"};
      const auto& call = expression.Cast<duckdb::BoundAggregateExpression>();
      const bool picks = picking.contains(call.Function().GetName().GetIdentifierName());
      return picks && call.GetChildren().size() == 1 ? FieldOf(*call.GetChildren()[0]) : nullptr;
    }
    if (expression.GetExpressionType() == duckdb::ExpressionType::OPERATOR_COALESCE) {
      const auto& choices = expression.Cast<duckdb::BoundOperatorExpression>().GetChildren();
      const auto is_uuid = [this](const Bound& choice) { return IsUuidField(FieldOf(*choice)); };
      return std::ranges::all_of(choices, is_uuid) ? FieldOf(*choices[0]) : nullptr;
    }
    if (expression.GetExpressionClass() == BOUND_CASE)
      return FieldOfCase(expression.Cast<duckdb::BoundCaseExpression>());
    if (!Calls(expression, {"struct_extract", "array_extract", "list_extract"})) return nullptr;
    const auto& arguments = expression.Cast<duckdb::BoundFunctionExpression>().GetChildren();
    const Field* whole = FieldOf(*arguments[0]);
    if (whole == nullptr || arguments[0]->GetReturnType().id() == duckdb::LogicalTypeId::LIST) return ElementOf(whole);
    duckdb::Value name;
    return TryEvaluate(*arguments[1], name) ? FindColumn(whole->children, name.ToString()) : nullptr;
  }

  // A scalar subquery becomes a CASE that fails if there are several rows.
  const Field* FieldOfCase(const duckdb::BoundCaseExpression& choice) const {
    const Field* field = FieldOf(choice.Else());
    const auto fits = [this](const duckdb::BoundCaseCheck& check) {
      return IsUuidField(FieldOf(*check.then_expr)) || Calls(WithoutCast(*check.then_expr), {"error"});
    };
    return IsUuidField(field) && std::ranges::all_of(choice.CaseChecks(), fits) ? field : nullptr;
  }

  bool TryEvaluate(const duckdb::Expression& expression, duckdb::Value& value) const {
    return expression.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context_, expression, value);
  }

  // The steps of an incremental plan look rows up by exact keys. Their own comparisons have been through here already.
  void NoteScan(duckdb::LogicalGet& scan) {
    if (scan.function.GetName().GetIdentifierName() == kListingFunction || scan.GetColumnIds().empty()) return;
    for (const duckdb::ColumnBinding& column : scan.GetColumnBindings()) {
      auto image = RowImageOf(scan, column);
      Note(column, image ? &images_.emplace_back(std::move(*image)) : TableFieldOf(scan, column));
    }
  }

  void NoteOutputs(duckdb::LogicalOperator& node) {
    using enum duckdb::LogicalOperatorType;
    std::vector<const Field*> fields;
    size_t first = 0;
    if (node.type == LOGICAL_AGGREGATE_AND_GROUP_BY) {
      for (const Bound& group : node.Cast<duckdb::LogicalAggregate>().groups) fields.push_back(FieldOf(*group));
    }
    if (node.type == LOGICAL_UNNEST) first = node.children[0]->GetColumnBindings().size();
    if (node.type == LOGICAL_PROJECTION || node.type == LOGICAL_AGGREGATE_AND_GROUP_BY || node.type == LOGICAL_UNNEST) {
      for (const Bound& column : node.expressions) fields.push_back(FieldOf(*column));
    } else if (node.type == LOGICAL_CTE_REF) {
      fields = ctes_[node.Cast<duckdb::LogicalCTERef>().cte_index.index];
    } else if (node.type == LOGICAL_EXCEPT || node.type == LOGICAL_INTERSECT) {
      fields = FieldsOf(*node.children[0]);
    } else if (node.type == LOGICAL_UNION) {
      fields = FieldsOf(*node.children[0]);
      for (const auto& branch : node.children) {
        const std::vector<const Field*> others = FieldsOf(*branch);
        for (size_t i = 0; i < fields.size(); ++i) {
          if (i >= others.size() || !IsUuidField(others[i])) fields[i] = nullptr;
        }
      }
    }
    if (fields.empty()) return;
    const auto columns = node.GetColumnBindings();
    for (size_t i = 0; i < fields.size() && first + i < columns.size(); ++i) Note(columns[first + i], fields[i]);
  }

  void Respell(Bound& text) const {
    if (text->GetReturnType().id() != duckdb::LogicalTypeId::VARCHAR || IsUuidField(FieldOf(*text)) ||
        Calls(*text, {kUuidSpellingFunction}))
      return;
    const duckdb::LogicalType type = text->GetReturnType();
    if (duckdb::Value constant; !type.HasAlias() && text->IsConsistent() && TryEvaluate(*text, constant)) {
      text = duckdb::make_uniq<duckdb::BoundConstantExpression>(SpelledAsUuids(constant));
      return;
    }
    text = BindSystemCall(context_, kUuidSpellingFunction, {}, std::move(text));
    text = duckdb::BoundCastExpression::AddCastToType(context_, std::move(text), type);
  }

  // The first operand is compared with each of the others.
  void Align(const std::vector<Bound*>& operands) const {
    const auto is_uuid = [this](const Bound* operand) { return IsUuidField(FieldOf(**operand)); };
    if (std::ranges::none_of(operands, is_uuid)) {
      AlignRows(operands);
      return;
    }
    for (Bound* operand : operands) Respell(*operand);
  }

  // For `(a, b) = (x, y)`.
  void AlignRows(const std::vector<Bound*>& operands) const {
    std::vector<std::vector<Bound*>> columns;
    for (Bound* operand : operands) {
      duckdb::Expression& row = WithoutCast(**operand);
      if (!Calls(row, {"row"})) continue;
      auto& values = row.Cast<duckdb::BoundFunctionExpression>().GetChildrenMutable();
      columns.resize(std::max<size_t>(columns.size(), values.size()));
      for (size_t i = 0; i < values.size(); ++i) columns[i].push_back(&values[i]);
    }
    for (const std::vector<Bound*>& column : columns) Align(column);
  }

  void AlignWithList(Bound& list, Bound& element) const {
    if (list->GetReturnType() != duckdb::LogicalType::LIST(duckdb::LogicalType::VARCHAR)) return;
    if (IsUuidField(ElementOf(FieldOf(*list)))) Respell(element);
    if (duckdb::Value items; IsUuidField(FieldOf(*element)) && TryEvaluate(*list, items) && list->IsConsistent())
      list = duckdb::make_uniq<duckdb::BoundConstantExpression>(SpelledAsUuids(items));
  }

  duckdb::ClientContext& context_;
  duckdb::column_binding_map_t<const Field*> fields_;
  std::map<duckdb::idx_t, std::vector<const Field*>> ctes_;
  std::deque<Field> images_;
};

void SpellUuids(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(
      arguments.data[0], result, arguments.size(), [&result](duckdb::string_t text) {
        return duckdb::StringVector::AddString(result, SpelledAsUuid(text.GetString()));
      });
}

}  // namespace

void CompareUuidsByValue(duckdb::ClientContext& context, duckdb::LogicalOperator& plan) {
  UuidTracer(context).Visit(plan);
}

void CompareUuidsByValue(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& condition,
                         const Schema& schema) {
  UuidTracer tracer(context);
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(
      *condition, [&](const duckdb::BoundColumnRefExpression& reference) {
        const size_t place = reference.Binding().column_index.GetIndex();
        if (place < schema.columns.size()) tracer.Note(reference.Binding(), &schema.columns[place]);
      });
  tracer.Visit(condition);
}

void RegisterUuidSpelling(duckdb::ExtensionLoader& loader) {
  using duckdb::LogicalType;
  loader.RegisterFunction(duckdb::ScalarFunction(duckdb::Identifier(kUuidSpellingFunction), {LogicalType::VARCHAR},
                                                 LogicalType::VARCHAR, SpellUuids));
}

}  // namespace lakewake::sql
