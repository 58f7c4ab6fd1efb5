#include "lakewake/sql/session.h"

#include <arrow/record_batch.h>
#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/cores.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/engine/engine_threads.h"
#include "lakewake/sql/engine/executor.h"
#include "lakewake/sql/engine/lockdown.h"
#include "lakewake/sql/engine/memory_governor.h"
#include "lakewake/sql/engine/statement_kinds.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/sql/syntax/statement_text.h"
#include "lakewake/streams/pins.h"
#include "lakewake/streams/upkeep.h"

namespace lakewake::sql {
namespace {

std::shared_ptr<Result> ResultOf(const std::shared_ptr<StatementContext>& statement, const Outcome& outcome) {
  const auto schema = outcome.rows ? outcome.rows->schema() : nullptr;
  std::vector<std::string> type_names;
  for (const auto& field : schema ? schema->fields() : arrow::FieldVector()) {
    const bool is_list = field->type()->id() == arrow::Type::LIST;
    const Field values = MakeLeaf("", is_list ? field->type()->field(0)->type() : field->type());
    type_names.push_back(SqlType(is_list ? MakeList(values) : values));
  }
  BatchPtr rows = outcome.rows && outcome.rows->num_rows() > 0 ? outcome.rows : nullptr;
  auto result = std::make_shared<Result>(statement, schema, std::move(type_names),
                                         [rows]() mutable { return std::exchange(rows, nullptr); });
  result->set_changed_rows(outcome.changed_rows);
  return result;
}

// Numbered ones in their order, or named ones in that of their first use.
arrow::FieldVector AllParameters(const Script& script, const arrow::FieldVector& typed) {
  arrow::FieldVector all;

  const arrow::Schema known(typed);
  for (const std::string& label : script.ParameterLabels()) {
    const auto field = known.GetFieldByName(label);
    all.push_back(field ? field : arrow::field(label, arrow::utf8()));
  }
  std::ranges::stable_sort(all, {}, [](const auto& field) { return ParseInteger(field->name()); });
  return all;
}

[[noreturn]] void RefuseChange() {
  throw AccessError("Access denied: this connection only reads, one statement at a time. Use `lakewake sql` for that.");
}

// EXPLAIN is known by now to hold nothing but a query.
bool IsQuery(const duckdb::SQLStatement& statement) {
  return statement.type == duckdb::StatementType::SELECT_STATEMENT ||
         statement.type == duckdb::StatementType::EXPLAIN_STATEMENT;
}

}  // namespace

Session::Session(std::shared_ptr<Warehouse> warehouse, const Dialect& dialect, std::optional<Login> login)
    : warehouse_(std::move(warehouse)), login_(std::move(login)), engine_(std::make_unique<Engine>(dialect, login_)) {}

Session::~Session() {
  if (const auto open = open_result_.lock()) open->Close();
}

void Session::RequestMemoryLimit(int64_t bytes) { engine_->memory().request().Set(bytes); }

Access Session::access() const { return {Transaction(warehouse_), login_}; }

void Session::FreeEngine() {
  if (const auto open = open_result_.lock()) open->Detach();
  if (temporaries_may_differ_) NoteTemporaries();
}

void Session::StartStatement(const std::shared_ptr<Transaction>& transaction) {
  engine_->set_statement(
      std::make_shared<StatementContext>(transaction, current_, names_, Access(*transaction, login_)));
}

// It has no rows, so it needs nobody's grants, and does not ask the catalog for them.
std::shared_ptr<Result> Session::EmptyResult(const std::shared_ptr<Transaction>& transaction) {
  return ResultOf(
      std::make_shared<StatementContext>(transaction, current_, SessionNames(), Access(*transaction, std::nullopt)),
      {});
}

std::shared_ptr<Result> Session::Execute(const ScriptPtr& script, size_t statement, const Parameters& parameters) {
  FreeEngine();
  engine_->UpdateResources();
  const ThreadLimit limit(engine_->threads().count());
  const Tokens tokens = script->statements().at(statement);
  if (login_) RequireNoInternalCall(tokens);
  const StatementPtr parsed = ParseStatement(engine_->dialect(), TokenCursor(*script, tokens), names_);
  const Effect effect = parsed ? parsed->effect() : Effect::kNone;
  if (is_read_only_ && (effect != Effect::kNone || tokens.front().Is("USE"))) RefuseChange();
  if (effect == Effect::kBegin || effect == Effect::kCommit || effect == Effect::kRollback) return RunControl(effect);

  const EngineExecutor executor(*engine_, script, &parameters);
  if (effect == Effect::kDefinition && open_) {
    // It will run in a later transaction, but must be known to bind before the open one is committed.
    {
      const auto trial = std::make_shared<Transaction>(warehouse_);
      StartStatement(trial);
      parsed->Bind(executor);
    }
    CommitOpen();
  }
  const auto transaction = open_ ? open_ : std::make_shared<Transaction>(warehouse_);
  StartStatement(transaction);
  const Override author(warehouse_->author(), AuthorOf(tokens, effect));
  try {
    return parsed ? RunOwn(*parsed, executor) : RunInEngine(tokens, executor, transaction);
  } catch (...) {
    if (!open_) RollBackEngine();
    throw;
  }
}

Author Session::AuthorOf(Tokens statement, Effect effect) const {
  if (effect == Effect::kNone) return {};
  return {.user = login_ ? login_->user : AdministratorAsAuthor(),
          .job = job_,
          .outline = Abridged(TextWithoutLiterals(statement, Author::kLongestOutline), Author::kLongestOutline),
          .text = Abridged(TextWithoutSecrets(statement, Author::kLongestText), Author::kLongestText)};
}

std::shared_ptr<Result> Session::RunControl(Effect effect) {
  const auto transaction = open_ ? open_ : std::make_shared<Transaction>(warehouse_);
  std::shared_ptr<Result> result = EmptyResult(transaction);
  if (effect == Effect::kCommit) {
    CommitOpen();
  } else if (effect == Effect::kRollback) {
    TakeOpen();
    RollBackEngine();
  } else if (!open_) {
    transaction->FixMoment();
    open_ = transaction;
  }
  return result;
}

std::shared_ptr<Result> Session::RunOwn(const Statement& statement, const EngineExecutor& executor) {
  const Outcome outcome = statement.Bind(executor).run(executor);
  if (statement.effect() == Effect::kWrite) FinishWrite();
  current_ = engine_->statement()->resolver().current();
  return ResultOf(engine_->statement(), outcome);
}

std::shared_ptr<Result> Session::RunInEngine(Tokens tokens, const EngineExecutor& executor,
                                             const std::shared_ptr<Transaction>& transaction) {
  ParsedSql parsed = executor.Parse(tokens);
  if (is_read_only_ && !IsQuery(*parsed.statement)) RefuseChange();
  const EngineEffects effects = EffectsOf(*parsed.statement);
  temporaries_may_differ_ |= effects.changes_names;
  has_own_objects_ |= effects.changes_names;
  const bool needs_undo = effects.writes_memory || (effects.changes_names && open_);
  const bool begins = needs_undo && engine_->connection().IsAutoCommit();
  if (begins) {
    ControlEngine("BEGIN");
    engine_->client().transaction.SetInvalidationPolicy(
        duckdb::TransactionInvalidationPolicy::SYNTACTIC_ERRORS_DO_NOT_INVALIDATE);
  }
  try {
    return FinishInEngine(executor.Run(std::move(parsed)), effects.stores_rows, transaction);
  } catch (...) {
    // DuckDB's transaction holds only this statement, so the open one loses nothing with it.
    if (begins) RollBackEngine();
    throw;
  }
}

std::shared_ptr<Result> Session::FinishInEngine(std::shared_ptr<Result> result, bool stores_rows,
                                                const std::shared_ptr<Transaction>& transaction) {
  open_result_ = result;
  if (!stores_rows) {
    result->Hold(transaction);
    return result;
  }
  result->Detach();
  result->RequireSuccess();
  FinishWrite();
  return result;
}

void Session::FinishWrite() {
  StatementContext& context = *engine_->statement();
  context.DropFrames();
  context.ConsumeStreams(context.transaction());
  if (!open_) Commit(context.transaction());
}

Description Session::Describe(std::string text) {
  const auto script = std::make_shared<const Script>(std::move(text));
  if (script->statements().empty()) return {};
  FreeEngine();
  const Tokens tokens = script->statements().back();
  const EngineExecutor binder(*engine_, script, nullptr);
  const auto untyped = arrow::schema({arrow::field("", arrow::null())});
  std::shared_ptr<arrow::Schema> columns;
  Succeeds([&] {
    if (login_) RequireNoInternalCall(tokens);
    const auto transaction = std::make_shared<Transaction>(warehouse_);
    StartStatement(transaction);
    if (const StatementPtr own = ParseStatement(engine_->dialect(), TokenCursor(*script, tokens), names_)) {
      const BoundStatement bound = own->Bind(binder);
      if (!bound.columns.empty()) columns = arrow::schema(bound.columns);
      if (!bound.query.empty() && !script->ParameterLabels().empty()) binder.ColumnsOf(bound.query);
      return;
    }
    ParsedSql parsed = binder.Parse(tokens);
    if (!EffectsOf(*parsed.statement).returns_rows) return;
    // The values of the parameters may be what it lacks to bind.
    columns = untyped;
    if (parsed.statement->type == duckdb::StatementType::SELECT_STATEMENT)
      columns = binder.ResultSchemaOf(std::move(parsed));
  });
  return {columns, AllParameters(*script, binder.typed_parameters())};
}

std::vector<Effect> Session::EffectsIn(const Script& script) {
  FreeEngine();
  std::vector<Effect> effects;
  for (const Tokens tokens : script.statements()) {
    const StatementPtr parsed = ParseStatement(engine_->dialect(), TokenCursor(script, tokens), names_);
    effects.push_back(parsed ? parsed->effect() : Effect::kNone);
  }
  return effects;
}

std::shared_ptr<Transaction> Session::TakeOpen() {
  if (is_held_)
    throw UsageError(
        "A block that consumes a stream is one transaction, and this statement would end it. Run it before or after "
        "the block.");
  return std::exchange(open_, nullptr);
}

void Session::CommitOpen() {
  if (const auto transaction = TakeOpen()) Commit(*transaction);
}

void Session::Commit(Transaction& transaction) {
  const bool has_engine_part = !engine_->connection().IsAutoCommit();
  try {
    if (has_engine_part && engine_->connection().Query("SELECT 1")->HasError()) {
      throw Error(
          "Nothing was committed: a statement failed after the transaction had written an in-memory table, which "
          "cannot undo one statement.");
    }
    CommitWithPins(transaction);
  } catch (...) {
    RollBackEngine();
    throw;
  }
  if (has_engine_part) ControlEngine("COMMIT");
  UpkeepAfterCommit(transaction);
}

void Session::ControlEngine(const char* statement) {
  if (const auto result = engine_->connection().Query(statement); result->HasError()) throw Error(result->GetError());
}

void Session::RollBackEngine() {
  if (engine_->connection().IsAutoCommit()) return;
  engine_->connection().Query("ROLLBACK");
  temporaries_may_differ_ = true;
}

std::shared_ptr<Result> Session::ExecuteAll(std::string text, const Parameters& parameters) {
  const auto script = std::make_shared<const Script>(std::move(text));
  script->RequireClosed();
  const int given = parameters.positional ? parameters.positional->num_columns() : 0;
  if (const auto marks = static_cast<int64_t>(script->positional_parameters());
      given > marks && script->text().find('$') == std::string::npos) {
    throw UsageError(
        fmt::format("The SQL has {}, and was given {}.", Count(marks, "question mark"), Count(given, "value")));
  }
  if (script->statements().empty()) return EmptyResult(std::make_shared<Transaction>(warehouse_));
  std::vector<std::string> warnings;
  auto last = Execute(script, 0, parameters);
  for (size_t statement = 1; statement < script->statements().size(); ++statement) {
    while (last->Next()) continue;
    for (std::string& warning : last->TakeWarnings()) warnings.push_back(std::move(warning));
    last = Execute(script, statement, parameters);
  }
  for (const std::string& warning : warnings) last->Warn(warning);
  return last;
}

std::shared_ptr<Result> Session::ExecuteReadOnly(std::string text, const Parameters& parameters) {
  const auto script = std::make_shared<const Script>(std::move(text));
  script->RequireClosed();
  if (script->statements().empty()) throw UsageError("The SQL holds no statement.");
  if (script->statements().size() > 1) RefuseChange();
  const Override read_only(is_read_only_, true);
  return Execute(script, 0, parameters);
}

void Session::Consume(const Result& query) {
  if (const auto open = open_result_.lock()) open->Detach();
  query.RequireSuccess();
  if (!open_) throw UsageError("A stream is consumed inside a transaction. BEGIN one first.");
  query.statement().ConsumeStreams(*open_);
}

bool Session::HasConsumed(const Result& query) const {
  return open_ && std::ranges::all_of(query.statement().streams(), [this](const StreamMove& move) {
           return std::ranges::count(open_->moves(), move.id, &StreamMove::id) > 0;
         });
}

void Session::Register(const std::string& name, const std::vector<BatchPtr>& batches) {
  names_.frames.erase(Lowercase(name));
  if (!batches.empty()) names_.frames[Lowercase(name)] = std::make_shared<const BatchStore>(batches);
}

void Session::NoteTemporaries() {
  using duckdb::CatalogType;
  duckdb::ClientContext& client = engine_->client();
  names_.temporaries.clear();
  names_.macros.clear();
  engine_->InTransaction([&] {
    duckdb::Catalog::GetCatalog(client, duckdb::Identifier(TEMP_CATALOG))
        .ScanSchemas(client, [&](duckdb::SchemaCatalogEntry& schema) {
          for (const CatalogType type :
               {CatalogType::TABLE_ENTRY, CatalogType::MACRO_ENTRY, CatalogType::TABLE_MACRO_ENTRY}) {
            schema.Scan(client, type, [&](duckdb::CatalogEntry& entry) {
              if (!entry.internal)
                (type == CatalogType::TABLE_ENTRY ? names_.temporaries : names_.macros)
                    .insert(Lowercase(entry.name.GetIdentifierName()));
            });
          }
        });
  });
  if (const auto databases = engine_->connection().Query(
          "SELECT lower(database_name) FROM duckdb_databases() WHERE NOT internal AND database_name <> 'memory'");
      !databases->HasError()) {
    names_.databases.clear();
    while (const auto chunk = databases->Fetch()) {
      for (duckdb::idx_t row = 0; row < chunk->size(); ++row)
        names_.databases.insert(chunk->GetValue(0, row).ToString());
    }
  }
  temporaries_may_differ_ = false;
}

bool Session::HasTemporary(const Name& name) {
  FreeEngine();
  return IsTemporary(name, names_.temporaries);
}

}  // namespace lakewake::sql
