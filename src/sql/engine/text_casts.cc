// A value is cast through a set of casts of our own. Those from text are ours, and DuckDB's casts of nested values find
// them for their parts.
#include "lakewake/sql/engine/text_casts.h"

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/scalar_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <fmt/format.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sql/engine/implicit_casts.h"
#include "lakewake/sql/engine/lost_fields.h"
#include "lakewake/sql/engine/text_readers.h"
#include "lakewake/sql/engine/uuid_comparisons.h"

namespace lakewake::sql {
namespace {

bool IsMoment(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return type.id() == DATE || type.id() == TIMESTAMP || type.id() == TIMESTAMP_NS || type.id() == TIMESTAMP_TZ ||
         type.id() == TIMESTAMP_TZ_NS;
}

bool IsReadFromText(const duckdb::LogicalType& type) {
  return !type.IsNested() && type.id() != duckdb::LogicalTypeId::VARCHAR;
}

bool MayHoldText(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return duckdb::TypeVisitor::Contains(type, [](const duckdb::LogicalType& part) {
    return part.id() == VARCHAR || part.id() == ENUM || part.id() == VARIANT;
  });
}

class ColumnCasts : public duckdb::CastFunctionSet {
 public:
  // `arguments` are the column's name and its formats.
  ColumnCasts(duckdb::ClientContext& context, duckdb::LogicalType type, std::vector<std::string> arguments)
      : context_(context),
        type_(std::move(type)),
        arguments_(std::move(arguments)),
        formats_(TextFormats::FromArguments(std::span(arguments_).subspan(1))) {
    if (type_.IsNested()) formats_.binary = "escape";
    // ANY does not match a type that has parameters.
    using duckdb::LogicalType;
    const LogicalType any(duckdb::LogicalTypeId::ANY);
    for (const LogicalType& to : {any, LogicalType(duckdb::LogicalTypeId::DECIMAL), LogicalType::LIST(any),
                                  LogicalType::MAP(any, any), LogicalType::STRUCT({{"any", any}})})
      RegisterCastFunction(any, to, Choose);
  }

  const duckdb::LogicalType& type() const { return type_; }
  bool IsSameAs(const ColumnCasts& other) const { return type_ == other.type_ && arguments_ == other.arguments_; }

  Refusal Convert(const duckdb::Vector& given, duckdb::Vector& values, size_t count) {
    if (Refusal refusal = RefuseLostField(given, count)) return refusal;
    duckdb::Vector source = duckdb::Vector::Ref(given);
    duckdb::GetCastFunctionInput input(context_);
    std::string error;
    TryCastAll(input, source, values, count, error);
    if (error.empty()) return std::nullopt;
    const std::string column = fmt::format("column '{}'", arguments_[0]);
    if (arguments_[0].empty() || error.find(column) != std::string::npos) return error;
    if (error.ends_with('.')) error.pop_back();
    return fmt::format("{}, for {}.", error, column);
  }

 private:
  struct Link : duckdb::BoundCastData {
    explicit Link(ColumnCasts& owner) : casts(owner) {}
    duckdb::unique_ptr<duckdb::BoundCastData> Copy() const override { return duckdb::make_uniq<Link>(casts); }
    ColumnCasts& casts;
  };

  Refusal RefuseLostField(const duckdb::Vector& given, size_t count) const {
    if (!MayLoseFields(given.GetType(), type_)) return std::nullopt;
    for (size_t row = 0; row < count; ++row) {
      const auto lost = FindLostField(given.GetValue(row), type_);
      if (!lost) continue;
      if (!lost->twin.empty())
        return fmt::format(
            "The value for column '{}' has the fields '{}' and '{}', which differ only in case. Spell the field in one "
            "way.",
            arguments_[0], lost->name, lost->twin);
      return fmt::format(
          "The value for column '{}' has the field '{}', and the column has not. Add the field with ALTER TABLE, or "
          "leave it out of the value. In a query, a cast to {} leaves it out.",
          arguments_[0], lost->name, type_.ToString());
    }
    return std::nullopt;
  }

  void TryCastAll(duckdb::GetCastFunctionInput& input, duckdb::Vector& source, duckdb::Vector& values, size_t count,
                  std::string& error) {
    if (!duckdb::VectorOperations::TryCast(*this, input, source, values, count, &error) && error.empty())
      error = "A value does not fit the type " + values.GetType().ToString();
  }

  // Null leaves the choice to DuckDB's built-in casts, which ask this set about the parts of a value.
  static duckdb::BoundCastInfo Choose(duckdb::BindCastInput& input, const duckdb::LogicalType& from,
                                      const duckdb::LogicalType& to) {
    auto& casts = static_cast<ColumnCasts&>(input.function_set);
    const bool is_document = from.IsJSONType() || from.id() == duckdb::LogicalTypeId::VARIANT;
    if (is_document && (to.IsNested() || IsMoment(to) || to.id() == duckdb::LogicalTypeId::TIME))
      return {FromDocument, duckdb::make_uniq<Link>(casts)};
    if (!is_document && from.id() == duckdb::LogicalTypeId::VARCHAR && IsReadFromText(to))
      return {FromText, duckdb::make_uniq<Link>(casts)};
    if (!is_document && MayHoldText(from)) return nullptr;
    duckdb::GetCastFunctionInput usual(casts.context_);
    return Get(casts.context_).GetCastFunction(from, to, usual);
  }

  // A nested cast goes on after one of its parts has failed, and may then look at the values.
  static bool Fail(const std::string& message, duckdb::Vector& values, size_t count, duckdb::CastParameters& outer) {
    duckdb::HandleCastError::AssignError(message, outer);
    values.Reference(duckdb::Value(values.GetType()), duckdb::count_t(count));
    values.Flatten();
    return false;
  }

  static bool FromText(duckdb::Vector& texts, duckdb::Vector& values, duckdb::idx_t count,
                       duckdb::CastParameters& outer) {
    const ColumnCasts& casts = outer.cast_data->Cast<Link>().casts;
    const TextReading reading{casts.context_, casts.arguments_[0], casts.formats_};
    const Refusal refusal = (IsMoment(values.GetType()) ? ReadMoments : ReadPlainValues)(reading, texts, values, count);
    return !refusal || Fail(*refusal, values, count, outer);
  }

  // JSON and VARIANT are first cast to a value of the same shape that holds text.
  static bool FromDocument(duckdb::Vector& documents, duckdb::Vector& values, duckdb::idx_t count,
                           duckdb::CastParameters& outer) {
    ColumnCasts& casts = outer.cast_data->Cast<Link>().casts;
    const auto as_text = [](const duckdb::LogicalType& part) {
      return IsReadFromText(part) ? duckdb::LogicalType(duckdb::LogicalTypeId::VARCHAR) : part;
    };
    duckdb::Vector texts(duckdb::TypeVisitor::VisitReplace(values.GetType(), as_text), count);
    std::string error;
    if (documents.GetType().IsJSONType() && !values.GetType().IsNested()) {
      Unquote(documents, texts, count);
    } else if (!duckdb::VectorOperations::TryCast(casts.context_, documents, texts, count, &error)) {
      return Fail(error, values, count, outer);
    }
    duckdb::GetCastFunctionInput input(casts.context_);
    casts.TryCastAll(input, texts, values, count, error);
    return error.empty() || Fail(error, values, count, outer);
  }

  // DuckDB's cast would keep the quotes. The only escape that a date or a time can have is that of a slash.
  static void Unquote(const duckdb::Vector& documents, duckdb::Vector& texts, size_t count) {
    for (size_t row = 0; row < count; ++row) {
      const duckdb::Value document = documents.GetValue(row);
      std::string text = document.IsNull() ? "null" : duckdb::StringValue::Get(document);
      const bool is_null = Trim(text) == "null";
      std::erase_if(text, [](char letter) { return letter == '"' || letter == '\\'; });
      texts.Append(is_null ? duckdb::Value(texts.GetType()) : duckdb::Value(text));
    }
  }

  duckdb::ClientContext& context_;
  duckdb::LogicalType type_;
  std::vector<std::string> arguments_;
  TextFormats formats_;
};

struct BoundStore : duckdb::FunctionData {
  explicit BoundStore(std::shared_ptr<ColumnCasts> bound) : casts(std::move(bound)) {}
  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<BoundStore>(casts); }
  bool Equals(const duckdb::FunctionData& other) const override {
    return casts->IsSameAs(*other.Cast<BoundStore>().casts);
  }

  static ColumnCasts& Of(const duckdb::ExpressionState& state) {
    return *state.expr.Cast<duckdb::BoundFunctionExpression>().BindInfo()->Cast<BoundStore>().casts;
  }

  std::shared_ptr<ColumnCasts> casts;
};

duckdb::unique_ptr<duckdb::FunctionData> BindStore(duckdb::BindScalarFunctionInput& input) {
  std::vector<std::string> arguments;
  for (size_t i = 2; i < input.GetArguments().size(); ++i) arguments.push_back(input.GetConstant(i).ToString());
  return duckdb::make_uniq<BoundStore>(
      std::make_shared<ColumnCasts>(input.GetClientContext(), input.GetArguments()[1]->GetReturnType(), arguments));
}

// A parameter that has no value yet takes the type of the column.
void ResolveStoreTypes(duckdb::ResolveScalarFunctionTypesInput& input) {
  const duckdb::LogicalType& type = input.GetArguments()[1]->GetReturnType();
  if (input.GetArguments()[0]->GetReturnType().IsUnknown()) input.GetBoundFunction().GetArguments()[0] = type;
  input.GetBoundFunction().SetReturnType(type);
}

duckdb::unique_ptr<duckdb::Expression> PlainCastIfNoText(duckdb::FunctionBindExpressionInput& input) {
  const duckdb::LogicalType& given = input.children[0]->GetReturnType();
  const duckdb::LogicalType& type = input.children[1]->GetReturnType();
  if (given != type && (MayHoldText(given) || MayLoseFields(given, type))) return nullptr;
  return duckdb::BoundCastExpression::AddCastToType(input.context, std::move(input.children[0]), type);
}

void StoreValues(duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& values) {
  if (const Refusal refusal = BoundStore::Of(state).Convert(arguments.data[0], values, arguments.size()))
    throw duckdb::ConversionException(*refusal);
}

// Halves the rows until each refusal has one.
void FindProblemsIn(ColumnCasts& casts, const duckdb::Vector& given, size_t begin, size_t end,
                    duckdb::Vector& problems) {
  Refusal refusal;
  try {
    duckdb::Vector values(casts.type(), end - begin);
    refusal = casts.Convert(duckdb::Vector(given, begin, end), values, end - begin);
  } catch (const duckdb::InvalidInputException& error) {  // Such as a map with a repeated key.
    refusal = duckdb::ErrorData(error).RawMessage();
  } catch (const duckdb::ConversionException& error) {
    refusal = duckdb::ErrorData(error).RawMessage();
  }
  if (!refusal) return;
  if (end - begin == 1) {
    problems.SetValue(begin, duckdb::Value(*refusal));
    return;
  }
  FindProblemsIn(casts, given, begin, (begin + end) / 2, problems);
  FindProblemsIn(casts, given, (begin + end) / 2, end, problems);
}

void FindProblems(duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& problems) {
  problems.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  duckdb::FlatVector::SetSize(problems, arguments.size());
  duckdb::FlatVector::ValidityMutable(problems).SetAllInvalid(arguments.size());
  FindProblemsIn(BoundStore::Of(state), arguments.data[0], 0, arguments.size(), problems);
}

duckdb::ScalarFunction StoringFunction(const char* name, const duckdb::LogicalType& result,
                                       duckdb::scalar_function_t run) {
  using duckdb::LogicalType;
  duckdb::ScalarFunction function(duckdb::Identifier(name), {LogicalType::ANY, LogicalType::ANY, LogicalType::VARCHAR},
                                  result, std::move(run));
  function.GetSignature().AddArgs("formats", LogicalType::VARCHAR);
  function.SetBindCallback(BindStore);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetFallible();
  return function;
}

}  // namespace

void RegisterTextCasts(Engine& engine) {
  duckdb::ExtensionLoader loader(*engine.client().db, "lakewake");
  duckdb::ScalarFunction store = StoringFunction(kStoreFunction, duckdb::LogicalType::ANY, StoreValues);
  store.SetResolveTypesCallback(ResolveStoreTypes);
  store.SetBindExpressionCallback(PlainCastIfNoText);
  loader.RegisterFunction(store);
  loader.RegisterFunction(StoringFunction(kProblemFunction, duckdb::LogicalType::VARCHAR, FindProblems));
  RegisterUuidSpelling(loader);
  ReadImplicitTextAsStored(duckdb::DBConfig::GetConfig(engine.client()));
}

}  // namespace lakewake::sql
