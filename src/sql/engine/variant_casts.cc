#include "lakewake/sql/engine/variant_casts.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/variant.h"

namespace lakewake::sql {
namespace {

const duckdb::LogicalType& VariantStructType() {
  static const auto type =
      duckdb::LogicalType::STRUCT({{"metadata", duckdb::LogicalType::BLOB}, {"value", duckdb::LogicalType::BLOB}});
  return type;
}

// Empty for NULL.
std::string_view VariantPartAt(const duckdb::Vector& part, duckdb::idx_t row) {
  if (duckdb::FlatVector::IsNull(part, row)) return {};
  const duckdb::string_t& bytes = duckdb::FlatVector::GetData<duckdb::string_t>(part)[row];
  return {bytes.GetData(), bytes.GetSize()};
}

bool CastVariantsToJson(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                        duckdb::CastParameters& parameters) {
  duckdb::Vector variants = duckdb::Vector::Ref(source);
  variants.Flatten();
  auto& parts = duckdb::StructVector::GetEntries(variants);
  for (duckdb::Vector& part : parts) part.Flatten();
  auto texts = duckdb::FlatVector::Writer<duckdb::string_t>(result, count);
  VariantDictionary dictionary;
  std::string json;
  bool are_all_valid = true;
  for (duckdb::idx_t row = 0; row < count; ++row) {
    if (duckdb::FlatVector::IsNull(variants, row)) {
      texts.WriteNull();
      continue;
    }
    try {
      dictionary.Load(VariantPartAt(parts[0], row));
      json.clear();
      AppendVariantJson(dictionary.Decode(VariantPartAt(parts[1], row)), json);
      texts.WriteValue(duckdb::string_t(json.data(), static_cast<uint32_t>(json.size())));
    } catch (const MalformedData& error) {
      duckdb::HandleCastError::AssignError(
          std::string(
              "A struct of the blobs 'metadata' and 'value' is cast as a variant, and this one is not valid, since ") +
              error.what() + ". Cast its fields one by one.",
          parameters);
      texts.WriteNull();
      are_all_valid = false;
    }
  }
  return are_all_valid;
}

// These functions, and casts of nested values to JSON, take a struct apart without asking for its cast.
bool BuildsJson(const duckdb::Expression& expression) {
  constexpr auto kBuilders = std::to_array<std::string_view>(
      {"to_json", "json_quote", "json_object", "json_array", "array_to_json", "row_to_json"});
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return false;
  if (!expression.GetReturnType().IsJSONType()) return false;
  const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
  if (duckdb::BoundCastExpression::IsCast(expression))
    return !IsVariantStruct(duckdb::BoundCastExpression::Child(call).GetReturnType());
  return std::ranges::find(kBuilders, call.Function().GetName().GetIdentifierName()) != kBuilders.end();
}

duckdb::LogicalType WithVariantsAsJson(const duckdb::LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(
      type, [](const duckdb::LogicalType& part) { return IsVariantStruct(part) ? duckdb::LogicalType::JSON() : part; });
}

void CastVariantArguments(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&context](duckdb::unique_ptr<duckdb::Expression>& part) { CastVariantArguments(context, part); });
  if (!BuildsJson(*expression)) return;
  auto& call = expression->Cast<duckdb::BoundFunctionExpression>();
  const auto holds_variant = [](const auto& argument) { return HoldsVariantStruct(argument->GetReturnType()); };
  if (std::ranges::none_of(call.GetChildren(), holds_variant)) return;
  auto arguments = std::move(call.GetChildrenMutable());
  for (auto& argument : arguments) {
    if (!holds_variant(argument)) continue;
    const duckdb::LogicalType type = WithVariantsAsJson(argument->GetReturnType());
    argument = duckdb::BoundCastExpression::AddCastToType(context, std::move(argument), type);
  }
  const duckdb::Identifier name =
      duckdb::BoundCastExpression::IsCast(*expression) ? duckdb::Identifier("to_json") : call.Function().GetName();
  duckdb::ErrorData error;
  expression = duckdb::FunctionBinder(context).BindScalarFunction(duckdb::Identifier(DEFAULT_SCHEMA), name,
                                                                  std::move(arguments), error);
  if (!expression) error.Throw();
}

void CastVariantArguments(duckdb::ClientContext& context, duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) CastVariantArguments(context, *child);
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      step, [&context](duckdb::unique_ptr<duckdb::Expression>* part) { CastVariantArguments(context, *part); });
}

}  // namespace

bool IsVariantStruct(const duckdb::LogicalType& type) { return type == VariantStructType(); }

bool HoldsVariantStruct(const duckdb::LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, IsVariantStruct);
}

void RegisterVariantCasts(duckdb::DBConfig& config) {
  duckdb::CastFunctionSet& casts = config.GetCastFunctions();
  casts.RegisterCastFunction(VariantStructType(), duckdb::LogicalType::JSON(), CastVariantsToJson,
                             /*implicit_cast_cost=*/0);
  casts.RegisterCastFunction(VariantStructType(), duckdb::LogicalType::VARCHAR, CastVariantsToJson);
  duckdb::PlannerExtension extension;
  extension.post_bind_function = [](duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
    if (statement.plan) CastVariantArguments(input.context, *statement.plan);
  };
  duckdb::PlannerExtension::Register(config, extension);
}

}  // namespace lakewake::sql
