#include "lakewake/sql/statements/definitions/table_creator.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/random.h"
#include "lakewake/catalog/clones.h"
#include "lakewake/catalog/journal.h"
#include "lakewake/catalog/opening.h"
#include "lakewake/catalog/reaper.h"
#include "lakewake/catalog/statement_store.h"
#include "lakewake/sql/statements/definitions/create_attached.h"
#include "lakewake/sql/statements/definitions/delta_uuids.h"
#include "lakewake/sql/statements/writes/target.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/write/columns.h"
#include "lakewake/write/data_writer.h"
#include "lakewake/write/tally.h"

namespace lakewake::sql {
namespace {

class TableCreator {
 public:
  TableCreator(const Executor& executor, const TablePlan& plan)
      : executor_(executor),
        plan_(plan),
        transaction_(executor.context().transaction()),
        entry_{.name = plan.creation.name.parts.back().Stored(),
               .id = RandomUuid(),
               .definition = TableEntry{.options = plan.options}} {}

  Outcome Run() {
    const Namespace schema = executor_.resolver().SchemaOf(plan_.creation.name);
    if (transaction_.state()->IsAttached(schema.database)) {
      AttachedCreation creation{plan_.creation.name, plan_.definition, plan_.location, plan_.key, plan_.options};
      if (!plan_.query.empty()) creation.write_rows = std::bind_front(&TableCreator::WriteRows, this);
      return Inserted(CreateAttached(executor_, std::move(creation)));
    }
    Warehouse& warehouse = transaction_.warehouse();
    if (!plan_.location.empty() && !warehouse.storage()->List(plan_.location).empty()) {
      throw StatementError(fmt::format(
          "The folder '{}' is not empty. To register the table in it, give only its LOCATION.", plan_.location));
    }
    transaction_.lease().RequireHeld();
    entry_.table().location =
        plan_.location.empty() ? warehouse.ReserveFolder(schema, entry_.name, transaction_.lease()) : plan_.location;
    warehouse.RequireMayChange(entry_);
    try {
      return Write();
    } catch (const Error&) {
      if (!IsOutcomeUnknown())
        BestEffort("removing the files of a table that was not created",
                   [&] { Reaper(warehouse, transaction_.lease()).Purge(true); });
      throw;
    }
  }

 private:
  // Nobody knows of the table's folder until the catalog names it, so its first commit has no rival.
  Outcome Write() {
    Warehouse& warehouse = transaction_.warehouse();
    UncommittedFiles uncommitted(warehouse.storage(),
                                 JournalOf(warehouse, transaction_.lease(), entry_.table().location, ""));
    TableChange change{.operation = plan_.query.empty() ? "CREATE TABLE" : "CREATE TABLE AS SELECT",
                       .is_blind_append = true};
    const PreparedCommit first =
        plan_.clone ? PrepareClone(*plan_.clone, uncommitted) : PrepareNew(change, uncommitted);
    entry_.table().is_owned = true;
    if (FormatCommitsInCatalog(plan_.definition.format)) entry_.table().metadata_location = first.path;
    executor_.context().ConsumeStreams(transaction_);
    if (!Publish(first, uncommitted)) return {};
    BestEffort("noting the first commit of table " + entry_.name, [&] {
      entry_.commits_in_catalog() ? NoteCommitted(transaction_.warehouse(), first.path) : first.tidy();
    });
    return Inserted(change.added);
  }

  PreparedCommit PrepareNew(TableChange& change, UncommittedFiles& uncommitted) {
    const auto writer = NewTable(transaction_.warehouse().storage(), entry_.table().location, plan_.definition);
    const WriteRules rules = writer->Rules();
    if (!plan_.query.empty()) change.added = WriteRows(rules, uncommitted);
    change.provenance = transaction_.warehouse().author().With(TallyOfNew(change.added));
    entry_.table().options.key = MakeKey(rules.schema, plan_.key);
    return writer->Prepare(change, uncommitted);
  }

  PreparedCommit PrepareClone(CloneSource source, UncommittedFiles& uncommitted) const {
    source.request.location = entry_.table().location;
    source.request.home = transaction_.warehouse().root();
    source.request.provenance = transaction_.warehouse().author().With(std::nullopt);
    return source.table->PrepareClone(source.request, uncommitted);
  }

  void CheckClonedClone() const {
    if (!plan_.clone || plan_.options.cloned_from.size() == 1) return;
    if (const Bound version = plan_.clone->request.version)
      RequireStillBorrowed(transaction_.warehouse(), *plan_.clone->table, *version);
  }

  void StoreStatement(const CatalogEntry& stored, const PreparedCommit& first) const {
    const Bound version = first.table ? first.table->Newest() : VersionId{0};
    if (plan_.query.empty() || !version) return;
    StatementStore(executor_.catalog()).Add(stored, *version, transaction_.warehouse().author());
  }

  // False if IF NOT EXISTS lost a race.
  bool Publish(const PreparedCommit& first, UncommittedFiles& uncommitted) {
    bool files_stay = false;
    const auto store = [&] {
      const auto keep_files = [&](CommitOutcome outcome) {
        files_stay = true;
        KeepFiles(uncommitted, outcome);
      };
      return Store(executor_, plan_.creation, entry_, keep_files, [&](const CatalogEntry& stored) {
        CheckClonedClone();
        StoreStatement(stored, first);
      });
    };
    if (entry_.commits_in_catalog()) {
      uncommitted.Put(first.path, first.bytes);
      return store();
    }
    // The first commit of a Delta table makes its folder a table. The other files may go only once that is undone.
    Storage& storage = *transaction_.warehouse().storage();
    const auto undo = [&] {
      if (!files_stay && !BestEffort("undoing the first commit of table " + entry_.name,
                                     [&] { Reaper::RemoveNeverCommitted(storage, first.path); }))
        uncommitted.LeaveAll();
    };
    bool is_published = false;
    try {
      is_published = PublishByPut(storage, first);
      if (!is_published)
        throw ConflictError(
            fmt::format("Another writer made a table in '{}' first. Nothing was committed.", entry_.table().location));
      if (!plan_.location.empty()) entry_.table().created_uuid = transaction_.warehouse().Open(entry_)->uuid();
      if (store()) return true;
    } catch (...) {
      if (is_published) undo();
      if (!is_published && IsOutcomeUnknown()) uncommitted.LeaveAll();
      throw;
    }
    undo();
    return false;
  }

  Outcome Inserted(const std::vector<NewFile>& files) const {
    if (plan_.query.empty()) return {};
    const int64_t rows = TallyOfNew(files).inserted;
    return {CountsRow({{"rows_inserted", rows}}), rows};
  }

  std::vector<NewFile> WriteRows(WriteRules rules, UncommittedFiles& uncommitted) const {
    rules.key = plan_.key.empty() ? plan_.definition.key : plan_.key;
    const std::vector<Field>& columns = rules.schema.columns;
    Composer query(plan_.query.front());
    ComposeCasts(query, columns, plan_.query);
    DataWriter writer(rules, uncommitted, DataWriter::Extras::kNone);
    for (const auto rows = executor_.Run(query.Finish()); const BatchPtr batch = rows->Next();) {
      arrow::ArrayVector arrays;
      std::ranges::transform(batch->columns(), columns, std::back_inserter(arrays), AsColumn);
      writer.Write(arrays);
    }
    return writer.Finish();
  }

  const Executor& executor_;
  const TablePlan& plan_;
  Transaction& transaction_;
  CatalogEntry entry_;
};

}  // namespace

Outcome CreateNewTable(const Executor& executor, const TablePlan& plan) {
  const auto old = plan.query.empty() ? std::nullopt : executor.resolver().FindEntry(plan.creation.name);
  Outcome outcome = TableCreator(executor, plan).Run();
  WarnOfUuidsAsText(executor.context(), plan.definition.format, plan.definition.columns);
  if (old && old->is_table() && !old->table().options.load_table.empty() && executor.context().HasRead(old->id)) {
    executor.context().Warn(fmt::format(
        "The new {} has no load history, so COPY INTO would load each file again. INSERT OVERWRITE keeps the history.",
        old->name));
  }
  return outcome;
}

}  // namespace lakewake::sql
