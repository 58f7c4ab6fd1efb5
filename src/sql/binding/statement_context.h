#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/catalog/transaction.h"
#include "lakewake/sql/binding/access.h"
#include "lakewake/sql/binding/kept_values.h"
#include "lakewake/sql/binding/name_resolver.h"
#include "lakewake/sql/binding/relation.h"

namespace lakewake::sql {

struct ViewTerms;

// A table as a statement names it.
struct NamedTable {
  std::string name;  // As the user wrote it.
  TablePtr table;
  std::vector<std::string> key;  // The catalog's, or else the table's own.
  std::string id;                // The id of its entry. Empty for a path.
};

struct QueryColumn {
  std::string name;
  std::string type;  // As SQL calls it.
};

// The tables, views and streams that SQL names. Each may be there more than once.
struct NamedEntries {
  std::vector<CatalogEntry> read;
  std::vector<CatalogEntry> written;
};

// What a session has outside the warehouse, by lower-case name.
struct SessionNames {
  std::set<std::string> temporaries;  // DuckDB's in-memory tables and views.
  std::set<std::string> macros;
  std::set<std::string> databases;                                  // DuckDB's own files that are attached.
  std::map<std::string, std::shared_ptr<const BatchStore>> frames;  // Arrow batches that queries can name.
};

// Whether `name` means one of the session's own objects, whose names are `temporaries`.
bool IsTemporary(const Name& name, const std::set<std::string>& temporaries);

// A view with a join, its tables, and the rights of whoever reads it.
struct JoinedView {
  CatalogEntry view;
  std::vector<NamedTable> uses;
  Access reader;
};

// Notes what a query reads while it is bound only to be looked at.
struct ViewProbe {
  std::vector<NamedTable> uses;  // In the order in which they bind.
  std::vector<std::string> view_ids;
  std::vector<std::string> macro_ids;
  std::string texts;  // Of those views and macros.
  std::vector<JoinedView> joined_views;
  // Binding evaluates some calls, such as those in a table function's arguments, so the plan may not show these.
  std::optional<std::string> volatile_function;
  std::optional<std::string> clock;
  bool marks_clocks = false;  // The plan has been through MarkClocks.
};

// All that decides what a name means and who may use it. The text of a view is bound in one of its own.
struct NameContext {
  NameResolver resolver;
  Access access;
  bool sees_session = true;            // The session's temporary objects and frames count.
  std::set<std::string> quoted_names;  // DuckDB's parser forgets which names were in quotes.
  std::vector<std::string> open_ids;   // The views and macros that are being bound, outermost first.
};

// A relation, with the part of the query's filter that has been pushed into its scan.
struct FilteredRelation {
  std::shared_ptr<const Relation> relation;
  Predicate filter;
};

// What the parts of one running statement share. One thread binds. The methods from Warn on may also be called from
// DuckDB's threads.
class StatementContext {
 public:
  // The transaction is needed only while the statement binds and writes, and must last that long.
  StatementContext(const std::shared_ptr<Transaction>& transaction, Namespace current, SessionNames names,
                   Access access)
      : transaction_(transaction),
        session_access_(access),
        name_context_{NameResolver(transaction->state(), std::move(current)), std::move(access)},
        names_(std::move(names)) {}

  Transaction& transaction() const { return *shared_transaction(); }
  std::shared_ptr<Transaction> shared_transaction() const;

  NameContext& name_context() { return name_context_; }
  NameResolver& resolver() { return name_context_.resolver; }
  // Inside a view these are its owner's rights, and `session_access` still those of whoever runs the statement.
  const Access& access() const { return name_context_.access; }
  const Access& session_access() const { return session_access_; }

  // The id of the table that the statement writes.
  std::string& target() { return target_; }
  ViewProbe*& probe() { return probe_; }

  bool IsTemporary(const Name& name) const {
    return name_context_.sees_session && sql::IsTemporary(name, names_.temporaries);
  }
  // The batches that were registered under a name, or null.
  std::shared_ptr<const BatchStore> FindFrame(const Name& name) const;
  // A frame has at least one batch, which may be empty.
  void AddFrame(const std::string& name, std::shared_ptr<const BatchStore> batches);
  void DropFrames() { names_.frames.clear(); }
  const SessionNames& names() const { return names_; }

  // See Transaction::Adopt.
  void Adopt(const CatalogEntry& table);

  // Nothing for a path, or a name that the warehouse lacks or the session hides.
  std::optional<CatalogEntry> FindEntry(const std::string& name_or_path) const;
  // Opens a name or a path. Each table is opened once, so the whole statement sees one version of it.
  // Throws StatementError for what has no versions.
  NamedTable OpenTable(const std::string& name_or_path, OpenOptions options = {});
  NamedTable OpenTable(const CatalogEntry& table);
  bool HasRead(const std::string& table_id) const { return read_tables_.contains(table_id); }

  // If the query reads the statement's target other than as it now is, running it counts as a read of all its rows.
  void WatchReadsOfTarget(Query& query) const;

  // The columns of a view or a stream, or none if it cannot be read. The engine sets it.
  std::function<std::vector<QueryColumn>(const CatalogEntry&)> columns_of;
  // What a script of the catalog's names when it starts in a schema. The engine sets it.
  std::function<NamedEntries(const std::string&, const Namespace&)> entries_named_in;
  // A listing that is bound meanwhile need not work out its rows, which might take the columns of that same view.
  bool wants_only_columns = false;
  // An error about a value must not quote it, since it may be from a row that the user cannot read.
  bool hides_values_in_errors = false;
  // How often views have opened a table, a path or a stream that the session's user may not read.
  int64_t hidden_sources = 0;
  // Counts in `hidden_sources`, and tells the statement's Author. A path has no entry.
  void NoteSource(const CatalogEntry* entry);

  // The streams that the statement reads are consumed only if it asks for that, once it has succeeded.
  void NoteStream(const StreamMove& move) { streams_.push_back(move); }
  void ConsumeStreams(Transaction& consumer) const;
  const std::vector<StreamMove>& streams() const { return streams_; }

  // A warning that has been given already is dropped.
  void Warn(const std::string& message);
  std::vector<std::string> TakeWarnings();

  // For a listing whose rights were checked when it was bound.
  TablePtr OpenUnchecked(const CatalogEntry& table);

  // DuckDB keeps only the text of an exception that passes through it, so the first of ours is kept here.
  template <typename Call>
  auto Guard(Call&& call) {
    try {
      return std::forward<Call>(call)();
    } catch (const Error&) {
      NoteFailure();
      throw;
    } catch (const Interrupted&) {
      NoteFailure();
      throw;
    }
  }
  void RethrowFailure();
  // Lets a failure that says more take the place of the first.
  void ForgetFailure();

  KeptValues<FilteredRelation>& kept_relations() { return kept_relations_; }
  KeptValues<ViewTerms>& kept_terms() { return kept_terms_; }

  // Adds up the counters of the statement's scans.
  void AddStatistics(const Statistics& statistics);
  Counters statistics();

 private:
  void NoteFailure();
  void PassWarningsOn(const Table& table);

  std::recursive_mutex mutex_;
  std::weak_ptr<Transaction> transaction_;
  Access session_access_;
  NameContext name_context_;
  std::string target_;
  SessionNames names_;
  ViewProbe* probe_ = nullptr;
  std::set<std::string> read_tables_;
  std::vector<StreamMove> streams_;
  std::vector<std::string> warnings_;
  size_t warnings_taken_ = 0;
  std::exception_ptr failure_;
  KeptValues<FilteredRelation> kept_relations_;
  KeptValues<ViewTerms> kept_terms_;
  Counters totals_ = Statistics().Named();
};

// Gives a variable another value for as long as it lives.
template <typename T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  ~Override() { variable_ = std::move(outer_); }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  T& variable_;
  T outer_;
};

}  // namespace lakewake::sql
