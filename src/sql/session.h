#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/sql/binding/binder.h"
#include "lakewake/sql/statements/grammar.h"

namespace lakewake::sql {

class Engine;
class EngineExecutor;

// What is known of a statement before it runs. A parameter whose type cannot be told is taken as text.
struct Description {
  std::shared_ptr<arrow::Schema> columns;  // Null if it returns no rows, and one untyped column if they cannot be told.
  arrow::FieldVector parameters;
};

// Runs SQL over a warehouse. One thread at a time uses a session and its results, and the session must outlive the
// reading of those.
class Session {
 public:
  // The dialect must outlive the session. Without a login, the session is the administrator's.
  Session(std::shared_ptr<Warehouse> warehouse, const Dialect& dialect, std::optional<Login> login = std::nullopt);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Parses, binds and runs one of the script's statements. One that does not parse or bind has no effect. A result that
  // is still being read is first worked out in full, and kept. Throws Error or Interrupted.
  std::shared_ptr<Result> Execute(const ScriptPtr& script, size_t statement, const Parameters& parameters);
  // Runs every statement, and returns the last one's result.
  std::shared_ptr<Result> ExecuteAll(std::string text, const Parameters& parameters);
  // Runs one statement that changes nothing, not even the session. Throws AccessError for any other text. Only a
  // login keeps it from reading files.
  std::shared_ptr<Result> ExecuteReadOnly(std::string text, const Parameters& parameters);

  // Describes the last statement and all parameters of a script, and runs nothing. A mistake shows when it is run.
  Description Describe(std::string text);
  // What each of a script's statements is, from parsing alone. One that is left to DuckDB counts as kNone. Throws
  // StatementError.
  std::vector<Effect> EffectsIn(const Script& script);
  bool HasTemporary(const Name& name);

  // Does what `SET memory_limit` does. Throws UsageError.
  void RequestMemoryLimit(int64_t bytes);

  // What the session's user may do now.
  Access access() const;

  // While the transaction is held, a statement that would commit it or roll it back fails.
  void HoldTransaction(bool is_held) { is_held_ = is_held; }
  // Consumes the streams that a query read, as if a write in the open transaction had read them.
  void Consume(const Result& query);
  // Whether the open transaction moves the offsets of those streams already.
  bool HasConsumed(const Result& query) const;

  // Lets queries read `batches` under a name. Without any batches, the name is freed.
  void Register(const std::string& name, const std::vector<BatchPtr>& batches);

  // Whether BEGIN is open, and whether ending the session now would lose something.
  bool in_transaction() const { return open_ != nullptr; }
  bool has_uncommitted_changes() const { return open_ && open_->has_changes(); }
  // Whether a later statement could tell this session from a new one in the same schema.
  bool has_own_objects() const { return has_own_objects_; }

  const Namespace& current() const { return current_; }
  void set_current(Namespace schema) { current_ = std::move(schema); }
  // Names the task that the session's commits are part of.
  void set_job(std::string job) { job_ = std::move(job); }

 private:
  Author AuthorOf(Tokens statement, Effect effect) const;
  void FreeEngine();
  void StartStatement(const std::shared_ptr<Transaction>& transaction);
  std::shared_ptr<Result> EmptyResult(const std::shared_ptr<Transaction>& transaction);
  std::shared_ptr<Result> RunControl(Effect effect);
  std::shared_ptr<Result> RunOwn(const Statement& statement, const EngineExecutor& executor);
  std::shared_ptr<Result> RunInEngine(Tokens tokens, const EngineExecutor& executor,
                                      const std::shared_ptr<Transaction>& transaction);
  std::shared_ptr<Result> FinishInEngine(std::shared_ptr<Result> result, bool stores_rows,
                                         const std::shared_ptr<Transaction>& transaction);
  void FinishWrite();

  void Commit(Transaction& transaction);
  void CommitOpen();
  std::shared_ptr<Transaction> TakeOpen();

  // In-memory tables have DuckDB's own transaction, which begins only when one of them is written.
  void ControlEngine(const char* statement);
  void RollBackEngine();
  void NoteTemporaries();

  std::shared_ptr<Warehouse> warehouse_;
  std::optional<Login> login_;
  std::string job_;
  SessionNames names_;
  Namespace current_ = Catalog::DefaultNamespace();
  bool temporaries_may_differ_ = false;
  bool has_own_objects_ = false;

  std::shared_ptr<Transaction> open_;
  bool is_held_ = false;
  bool is_read_only_ = false;

  std::unique_ptr<Engine> engine_;
  std::weak_ptr<Result> open_result_;
};

}  // namespace lakewake::sql
