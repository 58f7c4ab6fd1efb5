#include "lakewake/sql/engine/engine.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/common/types/decimal.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/parser.hpp>
#include <fmt/format.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lakewake/base/budget.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/engine/column_names.h"
#include "lakewake/sql/engine/engine_spill.h"
#include "lakewake/sql/engine/engine_threads.h"
#include "lakewake/sql/engine/executor.h"
#include "lakewake/sql/engine/hidden_names.h"
#include "lakewake/sql/engine/lockdown.h"
#include "lakewake/sql/engine/macros.h"
#include "lakewake/sql/engine/memory_governor.h"
#include "lakewake/sql/engine/named_entries.h"
#include "lakewake/sql/engine/object_files.h"
#include "lakewake/sql/engine/path_checks.h"
#include "lakewake/sql/engine/readings.h"
#include "lakewake/sql/engine/result_types.h"
#include "lakewake/sql/engine/script_check.h"
#include "lakewake/sql/engine/snowflake_functions.h"
#include "lakewake/sql/engine/statement_kinds.h"
#include "lakewake/sql/engine/stream_exports.h"
#include "lakewake/sql/engine/variant_casts.h"
#include "lakewake/sql/engine/views.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

using duckdb::ExceptionType;

constexpr const char* kStateKey = "lakewake";

struct EngineLink : duckdb::ClientContextState {
  explicit EngineLink(Engine& owner) : engine(owner) {}
  Engine& engine;
};

// The CSV reader ends its errors with all its settings, and with advice about types that the table has decided.
// A failed cast may name a column of a plan of ours.
std::string_view WithoutTrimmings(std::string_view message) {
  for (const char* start :
       {"\nLINE ", "\n\n  file = ", "\nThis type was auto-detected", " when casting from source column _c"})
    message = message.substr(0, message.find(start));
  return Trim(message);
}

std::string WithHint(std::string message) {
  const std::string first_line = Lowercase(message.substr(0, message.find('\n')));
  if (first_line.starts_with("type with name timestamp_tz ") ||
      first_line.starts_with("type with name \"timestamp_tz\""))
    return "No type keeps a time's offset, as TIMESTAMP_TZ would. TIMESTAMP_LTZ keeps the instant.";
  // DuckDB would suggest one of its own views.
  if (first_line.starts_with("table with name ") && first_line.ends_with(" does not exist!"))
    return message.substr(0, message.find('\n')) + " SHOW TABLES lists those of the current schema.";
  // DuckDB knows none of the warehouse's schemas, and so always blames the schema.
  if (const size_t blame = message.rfind(" because schema ", message.find('\n'));
      first_line.starts_with("table with name ") && blame != std::string::npos)
    return message.substr(0, blame) + ". SHOW SCHEMAS and SHOW TABLES IN a schema list the names.";
  for (const char* column : {"_change_type", "_change_ordinal", "_commit_snapshot_id"}) {
    if (first_line.find(fmt::format("\"{}\"", column)) == std::string::npos) continue;
    return fmt::format(
        "{}\nThe column {} belongs to a FOR INCREMENTAL scan, and must be named in the SELECT that has it.", message,
        column);
  }
  return message;
}

// Runs a SHOW that stands in brackets, and keeps its rows for the query around it.
std::optional<std::string> KeepListing(Engine& engine, const ScriptPtr& script, Tokens tokens,
                                       const Parameters* parameters) {
  StatementContext& context = *engine.statement();
  const StatementPtr listing = ParseStatement(engine.dialect(), TokenCursor(*script, tokens), context.names());
  if (!listing) return std::nullopt;
  const EngineExecutor executor(engine, script, parameters);
  const BoundStatement bound = listing->Bind(executor);
  const bool needs_rows = parameters != nullptr && !context.wants_only_columns;
  const Relation relation{.description = "SHOW",
                          .fixed_rows = {needs_rows ? bound.run(executor).rows : MakeBatch(bound.columns, {})},
                          .own_columns = bound.columns};
  return context.kept_relations().Keep(
      std::make_shared<FilteredRelation>(FilteredRelation{std::make_shared<Relation>(relation)}));
}

}  // namespace

Engine::Engine() {
  duckdb::DBConfig config;
  config.SetOptionByName("autoinstall_known_extensions", duckdb::Value::BOOLEAN(false));
  SpillToSharedFolder(config);
  EngineThreads::Configure(config);
  memory_ = std::make_unique<MemoryGovernor>(config);
  database_ = std::make_unique<duckdb::DuckDB>(nullptr, &config);
  threads_ = std::make_unique<EngineThreads>(*database_->instance);
  connection_ = std::make_unique<duckdb::Connection>(*database_);
  connection_->Query("SET TimeZone = 'UTC'")->ThrowIfError();
  InTransaction([this] {
    empty_database_ =
        duckdb::Catalog::GetCatalog(client(), duckdb::Identifier("memory")).GetAttached().shared_from_this();
  });
  duckdb::ExtensionLoader loader(*client().db, "lakewake");
  loader.RegisterType("number", duckdb::LogicalType::DECIMAL(duckdb::Decimal::MAX_WIDTH_DECIMAL, 0));
  loader.RegisterType("timestamp_ntz", duckdb::LogicalType::TIMESTAMP);
  loader.RegisterType("timestamp_ltz", duckdb::LogicalType::TIMESTAMP_TZ);
}

Engine::Engine(const Dialect& dialect, const std::optional<Login>& login, const std::string& time_zone) : Engine() {
  if (time_zone != "UTC" && connection_->Query("SET TimeZone = " + QuoteString(time_zone))->HasError())
    throw UnsupportedError(fmt::format("The time zone '{}' is not known.", time_zone));
  dialect_ = &dialect;
  is_locked_ = login.has_value();
  client().registered_state->Insert(kStateKey, duckdb::make_shared_ptr<EngineLink>(*this));
  if (login) LockDown(*this, *login);
  RegisterFunctions(*this);
  CheckPathsOfStatements(duckdb::DBConfig::GetConfig(client()));
  RegisterResultCasts(duckdb::DBConfig::GetConfig(client()));
  RegisterVariantCasts(*client().db);
  GuardStreamExports(duckdb::DBConfig::GetConfig(client()));
  if (!login) RegisterObjectFiles(*this);
}

Engine::~Engine() = default;

Engine& Engine::Of(duckdb::ClientContext& context) {
  const auto link = context.registered_state->Get<EngineLink>(kStateKey);
  if (!link) throw StatementError("lakewake's functions work only in lakewake's own connection.");
  return link->engine;
}

void Engine::UpdateResources() {
  database_->instance->config.options.maximum_memory = MemoryBudget();  // It is what current_setting shows.
  memory_->Recount();
  threads_->Update(memory_->ceiling());
}

void Engine::set_statement(std::shared_ptr<StatementContext> statement) {
  statement_ = std::move(statement);
  readings_.clear();
  statement_->columns_of = [this](const CatalogEntry& entry) { return ColumnsIfReadable(*this, entry); };
  statement_->entries_named_in = [this](const std::string& script, const Namespace& schema) {
    return EntriesNamedIn(*this, script, schema);
  };
}

ParsedSql Engine::Parse(const ScriptPtr& script, Tokens tokens, const Parameters* parameters) {
  for (const Token& token : tokens) {
    const bool is_users = token.offset < script->text().size() && token.text.data() == &script->text()[token.offset];
    if (token.kind == Token::Kind::kQuotedName && is_users)
      statement_->name_context().quoted_names.insert(token.Unquoted());
  }
  Rewritten rewritten = RewriteAs({}, script, tokens, parameters);
  if (rewritten.ambiguities().any())
    rewritten = RewriteAs(ReadingOf(rewritten, script, tokens, parameters), script, tokens, parameters);
  return ParseRewritten(script, tokens, std::move(rewritten));
}

Rewritten Engine::RewriteAs(Reading reading, const ScriptPtr& script, Tokens tokens, const Parameters* parameters) {
  const RewriteContext names{
      .is_reserved = IsReserved,
      .is_relation = [this](const Name& name) { return statement_->resolver().FindEntry(name).has_value(); },
      .find_macro = [this](const Name& name) { return PrepareMacro(*this, name); },
      .keep_listing = [&](Tokens listing) { return KeepListing(*this, script, listing, parameters); },
      .has_macro = [this](const Name& name) { return HasUsersMacro(*this, name); },
      .define_macro = [this](const std::string& definition) { return DefineOwnMacro(*this, definition); },
      .reading = reading};
  return Rewrite(*script, tokens, names);
}

Reading Engine::ReadingOf(Rewritten& rewritten, const ScriptPtr& script, Tokens tokens, const Parameters* parameters) {
  const bool is_stored = !statement_->name_context().sees_session;
  const Namespace& schema = statement_->resolver().current();
  const std::string key = QuoteName(schema.database) + QuoteName(schema.schema) + rewritten.text();
  if (is_stored && readings_.contains(key)) return readings_.at(key);
  const Reading chosen = ChooseReading(*this, *script, rewritten.ambiguities(), [&](Reading reading) {
    ParsedSql parsed = ParseRewritten(script, tokens, RewriteAs(reading, script, tokens, parameters));
    parsed.statement = BindablePart(std::move(parsed.statement));
    EngineExecutor(*this, script, parameters).RequireBinds(std::move(parsed));
  });
  if (is_stored) readings_.emplace(key, chosen);
  return chosen;
}

ParsedSql Engine::ParseRewritten(const ScriptPtr& script, Tokens tokens, Rewritten rewritten) {
  ParsedSql parsed{script, std::move(rewritten)};
  const bool calls_snowflakes = parsed.rewritten.text().find(kSnowflakePrefix) != std::string::npos;
  if (calls_snowflakes && !has_snowflake_functions_) {
    RegisterSnowflakeFunctions(*this);
    has_snowflake_functions_ = true;
  }
  duckdb::Parser parser(client());
  try {
    parser.ParseQuery(parsed.rewritten.text());
  } catch (const duckdb::Exception& error) {
    ThrowEngineError(duckdb::ErrorData(error), *script, parsed.rewritten);
  }
  if (parser.statements.size() != 1) script->Fail(parsed.rewritten.Origin(0), "Syntax error: expected one statement.");
  parsed.statement = std::move(parser.statements.front());
  if (calls_snowflakes) NameSnowflakeColumns(parsed);
  if (is_locked_) RequireUnprivileged(*parsed.statement);
  RequireHarmless(*parsed.statement, tokens, statement_->names());
  RequireNoWriteInWith(*script, tokens);
  RequireNoHiddenName(*this, *script, tokens);
  // Without the text, DuckDB reports where an error is and leaves the showing to us.
  parsed.statement->query.clear();
  return parsed;
}

ParsedSql Engine::Parse(std::string text) {
  static const Parameters none;
  const auto script = std::make_shared<const Script>(std::move(text));
  return Parse(script, script->statements().at(0), &none);
}

void Engine::InTransaction(const std::function<void()>& bind) {
  client().transaction.HasActiveTransaction() ? bind() : client().RunFunctionInTransaction(bind);
}

void ThrowEngineError(const duckdb::ErrorData& error, const Script& script, const Rewritten& rewritten) {
  if (error.Type() == ExceptionType::INTERRUPT) throw Interrupted();
  std::string message = WithHint(rewritten.UserName(std::string(WithoutTrimmings(error.RawMessage()))));
  if (message.starts_with("Could not find key") &&
      (message.find("\"metadata\"") != std::string::npos || message.find("\"value\"") != std::string::npos))
    message += "\nTo look inside a variant, use a path with a colon, as in v:name.";
  if (const auto position = error.ExtraInfo().find("position"); position != error.ExtraInfo().end()) {
    const Token& origin = rewritten.Origin(ParseInteger(position->second).value_or(0));
    if (message.starts_with("syntax error at") && script.has_secrets()) {
      message = "Syntax error.";
    } else if (message.starts_with("syntax error at")) {
      message = "Syntax error at " +
                (origin.kind == Token::Kind::kEnd ? "the end of the statement" : QuoteName(origin.text)) + '.';
    }
    message = script.PointAt(origin.offset, message);
  }
  switch (error.Type()) {
    case ExceptionType::PARSER:
    case ExceptionType::SYNTAX:
    case ExceptionType::BINDER:
    case ExceptionType::CATALOG: throw StatementError(message);
    case ExceptionType::PERMISSION: throw AccessError("Access denied: " + message);
    case ExceptionType::OUT_OF_MEMORY:
      throw Error("The query needs more than its limit of memory: " + message.substr(0, message.find('\n')));
    case ExceptionType::NOT_IMPLEMENTED: throw UnsupportedError(message);
    case ExceptionType::CONVERSION:
    case ExceptionType::OUT_OF_RANGE:
    case ExceptionType::INVALID_INPUT:
    case ExceptionType::CONSTRAINT: throw DataError(message);
    default: throw Error(message);
  }
}

}  // namespace lakewake::sql
