// RESTORE and OPTIMIZE, which choose files and not rows.
#include <memory>

#include "lakewake/base/error.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/relations/clause.h"
#include "lakewake/sql/statements/own_tables.h"
#include "lakewake/sql/statements/parsers.h"
#include "lakewake/sql/statements/writes/copy/load_marks.h"
#include "lakewake/sql/statements/writes/side_table.h"
#include "lakewake/sql/statements/writes/target.h"
#include "lakewake/write/rewrites.h"

namespace lakewake::sql {
namespace {

Outcome ReportFiles(FileCounts files) {
  return {CountsRow({{"files_removed", files.removed}, {"files_added", files.added}})};
}

class RestoreTable final : public WriteStatement {
 public:
  explicit RestoreTable(TokenCursor& cursor) : target_(ExpectTarget(cursor, {"RESTORE"})) {
    cursor.Accept("TO");
    is_time_ = cursor.Accept("TIMESTAMP");
    if (!is_time_) cursor.Expect("VERSION");
    cursor.Expect("AS OF");
    value_ = cursor.ExpectUntil({}, "a version");
    cursor.ExpectEnd();
  }

  BoundStatement Bind(const Binder& binder) const override {
    return {[this, target = Target(binder, target_, {Privilege::kOwn})](const Executor& executor) {
      const Point point{false, is_time_ ? "timestamp" : "version",
                        value_.size() == 1 && value_[0].is_name() ? value_[0].Unquoted() : executor.Evaluate(value_)};
      const Bound version = Resolve(executor.context(), {.table = target.draft().base()}, point);
      const FileCounts files = Restore(target.draft(), version);
      RestoreLoadHistory(executor.context(), target.draft(), version);
      SideTable applied(executor.context(), EntryOfKind(executor.resolver(), target_.name, CatalogEntry::Kind::kTable),
                        kAppliedEvents);
      applied.GoBack(executor, target.draft(), version) ? applied.CommitWith(target.draft()) : target.ForgetApplied();
      return ReportFiles(files);
    }};
  }

  DataFlow Flow() const override { return {.targets = {target_.name}, .expressions = {value_}}; }

 private:
  TargetName target_;
  bool is_time_ = false;
  Tokens value_;
};

class OptimizeTable final : public WriteStatement {
 public:
  explicit OptimizeTable(TokenCursor& cursor) : target_(ExpectTarget(cursor, {"OPTIMIZE"})) { cursor.ExpectEnd(); }

  BoundStatement Bind(const Binder& binder) const override {
    const CatalogEntry table = EntryOfKind(binder.resolver(), target_.name, CatalogEntry::Kind::kTable);
    binder.access().Require(Privilege::kOwn, table);
    return {[&draft = binder.context().transaction().DraftFor(table)](const Executor&) {
      return ReportFiles(Optimize(draft));
    }};
  }

 private:
  TargetName target_;
};

// Tables of different formats cannot commit together, so each gets a transaction of its own.
class OptimizeAll final : public DefinitionStatement {
 public:
  BoundStatement Bind(const Binder& /*binder*/) const override {
    return {[](const Executor& executor) {
      FileCounts total;
      ForEachOwnTable(executor, "OPTIMIZE", [&](const CatalogEntry& table) {
        const FileCounts files = OptimizeApart(executor.context().transaction().shared_warehouse(), table.id);
        total.removed += files.removed;
        total.added += files.added;
      });
      return ReportFiles(total);
    }};
  }

 private:
  static FileCounts OptimizeApart(const std::shared_ptr<Warehouse>& warehouse, const std::string& table_id) {
    constexpr int kMostAttempts = 3;
    for (int attempt = 1;; ++attempt) {
      Transaction transaction(warehouse);
      const CatalogEntry* table = transaction.state()->FindById(table_id);
      if (table == nullptr) return {};
      try {
        const FileCounts files = Optimize(transaction.DraftFor(*table));
        transaction.Finish();
        return files;
      } catch (const ConflictError&) {
        if (attempt == kMostAttempts) throw;
      }
    }
  }
};

}  // namespace

StatementPtr ParseRestore(TokenCursor& cursor) { return std::make_unique<RestoreTable>(cursor); }

StatementPtr ParseOptimize(TokenCursor& cursor) {
  if (cursor.Peek(1).kind != Token::Kind::kEnd) return std::make_unique<OptimizeTable>(cursor);
  cursor.Expect("OPTIMIZE");
  return std::make_unique<OptimizeAll>();
}

}  // namespace lakewake::sql
