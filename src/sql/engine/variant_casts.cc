#include "lakewake/sql/engine/variant_casts.h"

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_lambda_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/random.h"
#include "lakewake/base/value_text.h"
#include "lakewake/base/variant.h"
#include "lakewake/sql/engine/system_calls.h"

namespace lakewake::sql {
namespace {

const duckdb::LogicalType& VariantStructType() {
  static const auto type =
      duckdb::LogicalType::STRUCT({{"metadata", duckdb::LogicalType::BLOB}, {"value", duckdb::LogicalType::BLOB}});
  return type;
}

// DuckDB's builders of JSON parse any JSON that they are given, and take its fractions through a double. So a variant
// goes in as a string, which is this mark and the Base64 of its JSON, and is put in that string's place afterwards.
const std::string& VariantMark() {
  static const std::string mark = "variant " + RandomUuid();
  return mark;
}

duckdb::LogicalType MarkedVariantType() {
  return duckdb::LogicalType(duckdb::LogicalTypeId::VARCHAR).WithAlias("lakewake_marked_variant");
}

constexpr const char* kSpliceVariantsFunction = "lakewake_splice_variants";

void SpliceVariants(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const std::string opening = '"' + VariantMark();
  std::string json;
  duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(
      arguments.data[0], result, [&](const duckdb::string_t& marked) {
        std::string_view rest(marked.GetData(), marked.GetSize());
        json.clear();
        for (size_t at = rest.find(opening); at != std::string_view::npos; at = rest.find(opening)) {
          json += rest.substr(0, at);
          rest.remove_prefix(at + opening.size());
          const size_t end = rest.find('"');
          const std::string variant = FromBase64(rest.substr(0, end)).value();
          rest.remove_prefix(end + 1);
          if (rest.starts_with(':')) {
            AppendJsonString(variant, json);  // A map's key must be a string.
          } else {
            json += variant;
          }
        }
        return duckdb::StringVector::AddString(result, json += rest);
      });
}

// Empty for NULL.
std::string_view VariantPartAt(const duckdb::Vector& part, duckdb::idx_t row) {
  if (duckdb::FlatVector::IsNull(part, row)) return {};
  const duckdb::string_t& bytes = duckdb::FlatVector::GetData<duckdb::string_t>(part)[row];
  return {bytes.GetData(), bytes.GetSize()};
}

template <bool kIsMarked>
bool CastVariantsToJson(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                        duckdb::CastParameters& parameters) {
  duckdb::Vector variants = duckdb::Vector::Ref(source);
  variants.Flatten();
  auto& parts = duckdb::StructVector::GetEntries(variants);
  for (const duckdb::Vector& part : parts) part.Flatten();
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
      if (kIsMarked) json = VariantMark() + ToBase64(json);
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
bool BuildsJson(const duckdb::BoundFunctionExpression& call) {
  constexpr auto kBuilders = std::to_array<std::string_view>(
      {"to_json", "json_quote", "json_object", "json_array", "array_to_json", "row_to_json"});
  if (!call.GetReturnType().IsJSONType()) return false;
  if (duckdb::BoundCastExpression::IsCast(call))
    return !IsVariantStruct(duckdb::BoundCastExpression::Child(call).GetReturnType());
  return std::ranges::find(kBuilders, call.Function().GetName().GetIdentifierName()) != kBuilders.end();
}

duckdb::unique_ptr<duckdb::Expression> BuildJsonWithVariants(duckdb::ClientContext& context,
                                                             duckdb::BoundFunctionExpression& call) {
  const std::string name =
      duckdb::BoundCastExpression::IsCast(call) ? "to_json" : call.Function().GetName().GetIdentifierName();
  CallArguments arguments = std::move(call.GetChildrenMutable());
  for (auto& argument : arguments) {
    if (!HoldsVariantStruct(argument->GetReturnType())) continue;
    const duckdb::LogicalType type = duckdb::TypeVisitor::VisitReplace(
        argument->GetReturnType(),
        [](const duckdb::LogicalType& part) { return IsVariantStruct(part) ? MarkedVariantType() : part; });
    argument = duckdb::BoundCastExpression::AddCastToType(context, std::move(argument), type);
  }
  return BindSystemCall(context, kSpliceVariantsFunction, {}, BindSystemCall(context, name, std::move(arguments)));
}

// DuckDB's own type VARIANT is made from the metadata followed by the value.
duckdb::unique_ptr<duckdb::Expression> AsEngineVariant(duckdb::ClientContext& context,
                                                       const duckdb::Expression& variant) {
  const auto part = [&](const char* name) {
    return BindSystemCall(context, "struct_extract", {}, variant.Copy(),
                          duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(name)));
  };
  return BindSystemCall(context, "variant_bytes_to_variant", {},
                        BindSystemCall(context, "||", {}, part("metadata"), part("value")));
}

bool CastsToEngineVariant(const duckdb::BoundFunctionExpression& call) {
  return duckdb::BoundCastExpression::IsCast(call) &&
         duckdb::TypeVisitor::Contains(call.GetReturnType(), duckdb::LogicalTypeId::VARIANT) &&
         !HoldsVariantStruct(call.GetReturnType());
}

void CastVariantArguments(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& expression) {
  const auto visit = [&context](duckdb::unique_ptr<duckdb::Expression>& part) {
    if (part) CastVariantArguments(context, part);
  };
  duckdb::ExpressionIterator::EnumerateChildren(*expression, visit);
  // A lambda's body is no child, and the function that calls the lambda keeps a copy of the body.
  if (expression->GetExpressionClass() == duckdb::ExpressionClass::BOUND_LAMBDA)
    visit(expression->Cast<duckdb::BoundLambdaExpression>().LambdaExprMutable());
  if (expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return;
  auto& call = expression->Cast<duckdb::BoundFunctionExpression>();
  if (auto* copy = dynamic_cast<duckdb::ListLambdaBindData*>(call.BindInfoMutable().get())) visit(copy->lambda_expr);

  const auto holds_variant = [](const auto& argument) { return HoldsVariantStruct(argument->GetReturnType()); };
  if (std::ranges::none_of(call.GetChildren(), holds_variant)) return;
  if (BuildsJson(call)) {
    expression = BuildJsonWithVariants(context, call);
  } else if (CastsToEngineVariant(call)) {
    const duckdb::Expression& source = duckdb::BoundCastExpression::Child(call);
    if (!IsVariantStruct(source.GetReturnType()) || call.GetReturnType().id() != duckdb::LogicalTypeId::VARIANT) {
      throw duckdb::BinderException(
          "This cast to VARIANT would take a variant for its bytes. Cast the variant itself, as in "
          "[payload::VARIANT].");
    }
    expression = AsEngineVariant(context, source);
  }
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

void CastVariantsOfCondition(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& condition) {
  CastVariantArguments(context, condition);
}

void RegisterVariantCasts(duckdb::DatabaseInstance& database) {
  const duckdb::LogicalType json = duckdb::LogicalType::JSON();
  duckdb::ExtensionLoader loader(database, "lakewake");
  loader.RegisterCastFunction(VariantStructType(), json, CastVariantsToJson<false>, /*implicit_cast_cost=*/0);
  loader.RegisterCastFunction(VariantStructType(), duckdb::LogicalType::VARCHAR, CastVariantsToJson<false>);
  loader.RegisterCastFunction(VariantStructType(), MarkedVariantType(), CastVariantsToJson<true>);
  loader.RegisterFunction(
      duckdb::ScalarFunction(duckdb::Identifier(kSpliceVariantsFunction), {json}, json, SpliceVariants));
  duckdb::PlannerExtension extension;
  extension.post_bind_function = [](duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
    if (statement.plan) CastVariantArguments(input.context, *statement.plan);
  };
  duckdb::PlannerExtension::Register(duckdb::DBConfig::GetConfig(database), extension);
}

}  // namespace lakewake::sql
