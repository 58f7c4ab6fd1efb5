#include "lakewake/sql/engine/condition.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder/where_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lakewake/base/text.h"
#include "lakewake/sql/engine/implicit_casts.h"
#include "lakewake/sql/engine/lockdown.h"
#include "lakewake/sql/engine/pushdown.h"
#include "lakewake/sql/engine/text_casts.h"
#include "lakewake/sql/engine/uuid_comparisons.h"
#include "lakewake/sql/engine/variant_casts.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

// A condition runs in an engine of its own, where these words would not mean the caller's session.
void RefuseSessionWords(const Script& script, const Schema& schema) {
  constexpr std::array kWords = {"user",           "current_user",     "session_user",   "current_role",
                                 "current_schema", "current_database", "current_catalog"};
  bool follows_dot = false;
  for (const Token& token : script.statements().front()) {
    const std::string word = token.is_name() ? Lowercase(token.Unquoted()) : "";
    if (!follows_dot && std::ranges::count(kWords, word) > 0 &&
        std::ranges::none_of(schema.columns, [&](const Field& column) { return Lowercase(column.name) == word; }))
      script.Fail(token, "The table has no such column, and a condition cannot ask about the session.");
    follows_dot = token.Is(".");
  }
}

}  // namespace

BoundCondition::BoundCondition(const std::string& text, const Schema& schema, const arrow::FieldVector& added,
                               const std::optional<Login>& login, const std::string& time_zone)
    : script_(text) {
  script_.RequireClosed();
  if (script_.statements().size() != 1) throw UsageError("`where` must be one condition, such as region = 'EU'.");
  for (const Token& token : script_.statements().front()) rewritten_.Copy(script_, token);
  if (!rewritten_.parameters().empty())
    script_.Fail(rewritten_.parameters().front(), "A condition takes no parameters.");
  RefuseSessionWords(script_, schema);
  Translating([&] {
    if (time_zone != "UTC") engine_.connection().Query("SET TimeZone = " + QuoteString(time_zone))->ThrowIfError();
    if (login) LockDown(engine_, *login);
    Bind(schema, added);
  });
}

void BoundCondition::Translating(const std::function<void()>& call) {
  try {
    call();
  } catch (const duckdb::Exception& error) {
    ThrowEngineError(duckdb::ErrorData(error), script_, rewritten_);
  }
}

void BoundCondition::Bind(const Schema& schema, const arrow::FieldVector& added) {
  duckdb::ClientContext& client = engine_.client();
  RegisterTextCasts(engine_);
  RegisterVariantCasts(*client.db);
  engine_.connection().BeginTransaction();
  arrow::FieldVector fields = ToArrowSchema(schema.columns)->fields();
  fields.insert(fields.end(), added.begin(), added.end());
  duckdb::vector<duckdb::Identifier> names;
  for (const auto& field : fields) names.emplace_back(field->name());
  duckdb::QueryResult::DeduplicateColumns(names);

  const auto binder = duckdb::Binder::CreateBinder(client);
  binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(), duckdb::Identifier("changes"), names,
                                         ArrowChunks(client, arrow::Schema(fields)).types());
  auto parsed = Parse();
  if (parsed->HasSubquery()) throw StatementError("A condition cannot hold a subquery. Use SQL for that.");
  condition_ = duckdb::WhereBinder(*binder, client).Bind(parsed);
  CastVariantsOfCondition(client, condition_);
  ReplaceGuessingCasts(client, condition_);
  CompareUuidsByValue(client, condition_, schema);
  filter_ = ToPredicate(client, *condition_, schema, [&schema](const duckdb::ColumnBinding& binding) {
    const size_t column = binding.column_index.GetIndex();
    return column < schema.columns.size() ? std::optional(column) : std::nullopt;
  });
  arrow::FieldVector read;
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      condition_, [&](duckdb::BoundColumnRefExpression& reference, duckdb::unique_ptr<duckdb::Expression>& place) {
        inputs_.push_back(reference.Binding().column_index.GetIndex());
        read.push_back(fields[inputs_.back()]);
        place = duckdb::make_uniq<duckdb::BoundReferenceExpression>(reference.GetReturnType(), inputs_.size() - 1);
      });
  executor_.emplace(client, *condition_);
  chunks_.emplace(client, arrow::Schema(read));
}

duckdb::unique_ptr<duckdb::ParsedExpression> BoundCondition::Parse() {
  try {
    // The list is parsed as a SELECT, so only the form in brackets refuses a trailing clause such as LIMIT.
    duckdb::Parser(engine_.client()).ParseExpressionList("(" + rewritten_.text() + "\n)");
    auto parsed = duckdb::Parser(engine_.client()).ParseExpressionList(rewritten_.text());
    if (parsed.size() == 1 && !parsed.front()->HasAlias()) return std::move(parsed.front());
  } catch (const duckdb::ParserException& error) {
    // Any other text is about a query that was made for parsing.
    if (const std::string cause = duckdb::ErrorData(error).RawMessage();
        cause.find("expression depth") != std::string::npos)
      throw StatementError("The condition nests deeper than the limit of 1,000 levels.");
  }
  const bool has_colon =
      std::ranges::any_of(script_.statements().front(), [](const Token& token) { return token.Is(":"); });
  throw StatementError(fmt::format(
      "Syntax error in the condition: {}\nWrite one SQL expression, such as region = 'EU'.{}",
      FirstCharacters(script_.text(), 200),
      has_colon ? " A path such as v:n works only in a SQL statement. Here, write (v->>'n') instead." : ""));
}

std::vector<uint8_t> BoundCondition::Passes(const arrow::RecordBatch& batch) {
  std::vector<uint8_t> passes(batch.num_rows());
  Translating([&] {
    duckdb::SelectionVector selected(STANDARD_VECTOR_SIZE);
    chunks_.value().Start(batch);
    for (size_t first = 0; first < passes.size();) {
      duckdb::DataChunk chunk;
      if (inputs_.empty()) chunk.InitializeEmpty({});
      if (!inputs_.empty()) chunk.Initialize(engine_.client(), chunks_.value().types());
      chunks_.value().Next(chunk);
      const duckdb::idx_t count = executor_.value().SelectExpression(chunk, selected);
      for (duckdb::idx_t i = 0; i < count; ++i) passes[first + selected.get_index(i)] = 1;
      first += chunk.size();
    }
  });
  return passes;
}

}  // namespace lakewake::sql
