// The table is staged, its rows are written, and one commit creates it with them. Nothing is ever dropped: a catalog
// drops by name alone, and by then the name may be a rival's.
//
// In two cases the rows follow in a second commit. The catalog may be unable to stage. Or the query consumes a stream,
// whose protocol (offsets.h) needs a target that exists.

#include "lakewake/sql/statements/definitions/create_attached.h"

#include <fmt/format.h>

#include "lakewake/base/error.h"
#include "lakewake/catalog/journal.h"
#include "lakewake/sql/statements/definitions/attach.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/pins.h"
#include "lakewake/write/tally.h"

namespace lakewake::sql {
namespace {

class AttachedCreator {
 public:
  AttachedCreator(const Executor& executor, const AttachedCreation& creation)
      : executor_(executor),
        creation_(creation),
        transaction_(executor.context().transaction()),
        entry_(transaction_.state()->attached->EntryFor(executor.resolver().SchemaOf(creation.name),
                                                        creation.name.parts.back().Stored())),
        catalog_(ForeignCatalogOf(executor, entry_.parent)),
        staged_(catalog_.Stage(ForeignNameOf(entry_), creation.location, creation.definition)),
        rows_(staged_.table->storage(),
              JournalOf(transaction_.warehouse(), transaction_.lease(), staged_.table->location(), "")) {}

  std::vector<NewFile> Run() {
    if (!staged_.is_created) {
      WriteRows(staged_.writer->Rules());
      if (!transaction_.has_changes()) {
        CreateWithRows();
        return files_;
      }
      UncommittedFiles metadata = rows_.Sibling();
      Create({.operation = "CREATE TABLE"}, metadata);
    }
    bool is_ours = false;
    try {
      is_ours = Fill();
    } catch (const UnknownOutcomeError&) {
      throw;
    } catch (const Error& error) {
      throw Error(
          fmt::format("{} The table {} had been created by then, without rows. Drop it, or fill it with INSERT.",
                      error.what(), creation_.name.Text()));
    }
    if (!is_ours) {
      throw ConflictError(
          fmt::format("Another writer put its own table in the place of the new {}. No rows were committed.",
                      creation_.name.Text()));
    }
    return files_;
  }

 private:
  const char* operation() const { return creation_.write_rows ? "CREATE TABLE AS SELECT" : "CREATE TABLE"; }

  void WriteRows(const WriteRules& rules) {
    entry_.table().options = creation_.options;
    entry_.table().options.granted_uuid = staged_.table->uuid();
    entry_.table().options.key = MakeKey(rules.schema, creation_.key, staged_.table->uuid());
    if (creation_.write_rows) files_ = creation_.write_rows(rules, rows_);
    executor_.context().ConsumeStreams(transaction_);
  }

  void Create(TableChange change, UncommittedFiles& uncommitted) {
    change.provenance = transaction_.warehouse().author().With(TallyOfNew(change.added));
    const PreparedCommit first = staged_.writer->Prepare(change, uncommitted);
    transaction_.lease().RequireHeld();
    bool has_landed = false;
    try {
      has_landed = catalog_.Create(ForeignNameOf(entry_), first, uncommitted);
    } catch (const UnknownOutcomeError& error) {
      uncommitted.LeaveAll();
      throw UnknownOutcomeError(
          fmt::format("{} It is not known whether the table was created: look before you retry.", error.what()));
    } catch (const Error&) {
      throw;
    } catch (...) {
      uncommitted.LeaveAll();
      throw;
    }
    if (!has_landed) {
      throw ConflictError(
          fmt::format("Another writer created {} first. Nothing was committed.", creation_.name.Text()));
    }
    uncommitted.KeepAll();
  }

  void CreateWithRows() {
    Create({.operation = operation(), .provenance = Provenance(), .added = files_, .is_blind_append = true}, rows_);
    try {
      executor_.context().Adopt(entry_);
      StoreOptions();
    } catch (const Error& error) {
      // Any other error would say that the statement can be run again.
      throw UnknownOutcomeError(fmt::format(
          "{} The table {} was created with its rows, but the warehouse may lack its owner, key and retention.",
          error.what(), creation_.name.Text()));
    }
  }

  // False if the name is no longer that of our table.
  bool Fill() {
    executor_.context().Adopt(entry_);
    Draft& draft = transaction_.DraftFor(entry_);
    if (draft.base()->uuid() != staged_.table->uuid()) return false;
    if (staged_.is_created) WriteRows(draft.rules());
    Edit edit(operation(), draft);
    edit.uncommitted.Adopt(rows_);
    edit.Add(files_);
    edit.rows = TallyOfNew(files_);
    draft.Apply(edit);
    StoreOptions();
    CommitWithPins(transaction_);
    return true;
  }

  void StoreOptions() const {
    executor_.catalog().Transact([this] {
      executor_.catalog().Put(entry_);
      executor_.access().MakeOwner(executor_.catalog(), entry_.id);
    });
  }

  const Executor& executor_;
  const AttachedCreation& creation_;
  Transaction& transaction_;
  CatalogEntry entry_;
  ForeignCatalog& catalog_;
  StagedTable staged_;
  UncommittedFiles rows_;
  std::vector<NewFile> files_;
};

}  // namespace

std::vector<NewFile> CreateAttached(const Executor& executor, AttachedCreation creation) {
  if (!FormatCommitsInCatalog(creation.definition.format))
    throw StatementError("lakewake creates only Iceberg tables in an attached catalog. Leave out USING.");
  if (executor.resolver().FindEntry(creation.name))
    throw UnsupportedError(
        fmt::format("{} is in an attached catalog, which cannot replace a table in one step. Drop it first.",
                    creation.name.Text()));
  // Not every reader of a shared catalog has version 3.
  creation.definition.properties.emplace("format-version", "2");
  return AttachedCreator(executor, creation).Run();
}

}  // namespace lakewake::sql
