// CREATE STREAM and ALTER STREAM.
#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/offsets.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/relations/clause.h"
#include "lakewake/sql/relations/stream_relation.h"
#include "lakewake/sql/relations/view_changes.h"
#include "lakewake/sql/relations/view_history.h"
#include "lakewake/sql/statements/definitions/alter.h"
#include "lakewake/sql/statements/definitions/creation.h"
#include "lakewake/sql/statements/parsers.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/pins.h"
#include "lakewake/streams/put_back.h"
#include "lakewake/streams/status.h"

namespace lakewake::sql {
namespace {

// AT | BEFORE (unit => value)
struct PointClause {
  Point point;  // Without its value.
  Tokens value;

  Point Evaluate(const Executor& executor) const { return {point.is_before, point.unit, executor.Evaluate(value)}; }
};

std::optional<PointClause> AcceptPoint(TokenCursor& cursor) {
  if (!cursor.SeesAny({"AT", "BEFORE"})) return std::nullopt;
  PointClause clause{{cursor.Next().Is("BEFORE")}};
  cursor.Expect("(");
  if (!cursor.SeesAny({"TIMESTAMP", "OFFSET", "VERSION", "STREAM"}))
    cursor.Fail("TIMESTAMP, OFFSET, VERSION or STREAM");
  clause.point.unit = Lowercase(cursor.Next().text);
  cursor.Expect("=>");
  clause.value = cursor.ExpectUntil({}, "a value");
  cursor.Expect(")");
  return clause;
}

// To stand where another stream stands is to be owed what it is owed.
bool AwaitsInitialRows(StatementContext& context, const std::optional<Point>& point) {
  return point && point->unit == "stream" &&
         context.transaction().OpenStream(StreamNamed(context, point->value)).position.has_initial_rows;
}

StreamPosition PositionAt(StatementContext& context, const std::vector<NamedTable>& tables,
                          const std::optional<Point>& point) {
  StreamPosition position;
  if (point) RequireCommonPoint(*point, tables.size());
  for (const NamedTable& table : tables) {
    const Bound offset = point ? Resolve(context, table, *point) : table.table->Newest();
    if (offset) table.table->RequireReadable(offset.value(), std::nullopt);
    position.offsets.push_back(offset);
    position.first_files.push_back(NearestFirstFile(*table.table, offset));
  }
  position.has_initial_rows = AwaitsInitialRows(context, point);
  return position;
}

void WarnIfAnonymous(StatementContext& context, const NamedTable& source) {
  const Table& table = *source.table;
  if (!source.key.empty() || table.KeepsRowIds()) return;
  context.Warn(
      fmt::format("{} has neither a key nor row lineage, so the stream shows an update as a DELETE and an INSERT "
                  "with METADATA$ISUPDATE false. "
                  "Give the stream a KEY (...), or the table a PRIMARY KEY.",
                  source.name));
}

// The options that CREATE OR ALTER cannot change.
auto FixedOptionsOf(const Stream& stream) {
  std::vector<std::string> key;
  for (const KeyColumn& column : stream.key)
    key.push_back(column.stable_name.empty() ? column.name : column.stable_name);
  return std::tuple(stream.source_id(), stream.mode, stream.every_commit, stream.show_initial_rows, stream.pin,
                    stream.max_commits, key);
}

class CreateStream final : public DefinitionStatement {
 public:
  explicit CreateStream(TokenCursor& cursor) {
    const IfExists if_exists = ExpectCreate(cursor);
    cursor.Expect("STREAM");
    creation_ = ExpectCreatedName(cursor, if_exists);
    if (cursor.Accept("CLONE")) {
      source_kind_ = CatalogEntry::Kind::kStream;
      source_ = cursor.ExpectName();
      creation_.copies_grants = cursor.Accept("COPY GRANTS");
      cursor.ExpectEnd();
      return;
    }
    creation_.copies_grants = cursor.Accept("COPY GRANTS");
    cursor.Expect("ON");
    if (cursor.Accept("VIEW")) {
      source_kind_ = CatalogEntry::Kind::kView;
    } else if (!cursor.Accept("TABLE") && !cursor.Accept("EXTERNAL TABLE") && !cursor.Accept("DYNAMIC TABLE")) {
      cursor.Fail("TABLE or VIEW");
    }
    source_ = cursor.ExpectName();
    while (!cursor.done()) ExpectOption(cursor);
  }

  BoundStatement Bind(const Binder& binder) const override {
    RequireRightToCreate(binder, creation_);
    if (binder.context().IsTemporary(source_))
      throw StatementError(
          fmt::format("{} is in memory and has no versions, so it cannot have a stream.", source_.Text()));
    const CatalogEntry source = EntryOfKind(binder.resolver(), source_, source_kind_);
    const bool alters = creation_.if_exists == IfExists::kAlter && binder.resolver().FindEntry(creation_.name);
    if (!alters && !MayCreate(binder.resolver(), creation_.name, CatalogEntry::Kind::kStream, creation_.if_exists))
      return {};
    if (point_) binder.Check(point_->value);
    std::vector<NamedTable> tables;
    const Stream stream = source.is_stream() ? Clone(binder.context(), source) : Define(binder, source, tables);
    if (alters) return BindAsAlter(EntryOfKind(binder.resolver(), creation_.name, CatalogEntry::Kind::kStream), stream);
    for (const StreamTable& table : stream.pin ? stream.tables : std::vector<StreamTable>())
      binder.access().Require(Privilege::kOwn, *binder.resolver().state()->FindById(table.id));
    return Doing([this, stream, tables](const Executor& executor) { Create(executor, stream, tables); });
  }

 private:
  void ExpectOption(TokenCursor& cursor) {
    if (auto point = point_ ? std::nullopt : AcceptPoint(cursor)) {
      point_ = std::move(point);
    } else if (cursor.SeesAny({"APPEND_ONLY", "INSERT_ONLY"})) {
      const Stream::Mode mode = cursor.Next().Is("APPEND_ONLY") ? Stream::Mode::kAppendOnly : Stream::Mode::kInsertOnly;
      if (!cursor.ExpectFlag()) return;
      if (options_.mode != Stream::Mode::kDefault && options_.mode != mode)
        throw StatementError("APPEND_ONLY and INSERT_ONLY exclude each other.");
      options_.mode = mode;
    } else if (cursor.Accept("SHOW_INITIAL_ROWS")) {
      options_.show_initial_rows = cursor.ExpectFlag();
    } else if (cursor.Accept("EVERY_COMMIT")) {
      options_.every_commit = cursor.ExpectFlag();
    } else if (cursor.Accept("PIN")) {
      options_.pin = cursor.ExpectFlag();
    } else if (cursor.Accept("MAX_COMMITS")) {
      cursor.Expect("=");
      max_commits_ = cursor.ExpectNumber(1, INT32_MAX);
    } else if (cursor.Accept("KEY")) {
      cursor.Accept("=");
      key_ = cursor.ExpectColumns();
    } else if (auto comment = AcceptComment(cursor)) {
      comment_ = *std::move(comment);
    } else if (!cursor.Accept(",")) {
      cursor.Fail(
          "AT, BEFORE, APPEND_ONLY, INSERT_ONLY, SHOW_INITIAL_ROWS, EVERY_COMMIT, MAX_COMMITS, KEY, PIN or COMMENT");
    }
  }

  static Stream Clone(StatementContext& context, const CatalogEntry& original) {
    context.access().RequireReadable(original);
    RequireFresh(context.transaction(), original);
    Stream stream = context.transaction().OpenStream(original);
    stream.intent.reset();
    return stream;
  }

  // The stream has no position yet. `tables` gets those that it reads.
  Stream Define(const Binder& binder, const CatalogEntry& source, std::vector<NamedTable>& tables) const {
    Stream stream = options_;
    if (source.is_view()) {
      if (stream.mode == Stream::Mode::kInsertOnly || stream.every_commit || !key_.empty()) {
        throw StatementError(
            "INSERT_ONLY, EVERY_COMMIT and KEY are for a stream on a table. A view's rows are named by the keys of its "
            "tables.");
      }
      ViewSources sources = binder.SourcesOf(source);
      if (stream.mode == Stream::Mode::kDefault) RequireTimelessRows(source, sources);
      if (stream.mode != Stream::Mode::kDefault)
        RequireAppendsReadable(binder.context(), binder.access(), source, sources);
      stream.view_ids = std::move(sources.found.view_ids);
      tables = DistinctTables(sources.found.uses);
    } else {
      if (stream.mode == Stream::Mode::kInsertOnly && source.is_owned()) {
        throw StatementError(fmt::format(
            "INSERT_ONLY is for registered tables, and {} belongs to the warehouse. Use APPEND_ONLY.", source.name));
      }
      tables = {binder.context().OpenTable(source)};
      const Schema schema = tables[0].table->SchemaOf(std::nullopt);
      for (const Field& column : schema.columns) RequireNoMetadataName("the stream", column.name);
      stream.key = MakeKey(schema, key_, tables[0].table->uuid());
    }
    stream.source_name = source.Text();
    stream.comment = binder.Text(comment_);
    if (max_commits_) stream.max_commits = binder.Number(*max_commits_);
    for (const NamedTable& table : tables) {
      stream.tables.push_back({table.id, table.table->uuid(), binder.resolver().state()->FindById(table.id)->name});
      if (stream.mode != Stream::Mode::kInsertOnly && key_.empty()) WarnIfAnonymous(binder.context(), table);
    }
    return stream;
  }

  BoundStatement BindAsAlter(const CatalogEntry& existing, const Stream& wanted) const {
    if (point_ || FixedOptionsOf(existing.stream()) != FixedOptionsOf(wanted)) {
      throw StatementError(fmt::format(
          "Stream {} exists, and CREATE OR ALTER can change only its COMMENT. Use CREATE OR REPLACE.", existing.name));
    }
    return Doing([existing, comment = wanted.comment](const Executor& executor) {
      AmendAndCommit(executor, existing, [&comment](CatalogEntry& entry) { entry.stream().comment = comment; });
    });
  }

  void Create(const Executor& executor, Stream stream, const std::vector<NamedTable>& tables) const {
    StatementContext& context = executor.context();
    stream.created = Now();
    if (source_kind_ != CatalogEntry::Kind::kStream) {
      const std::optional<Point> point = point_ ? std::optional(point_->Evaluate(executor)) : std::nullopt;
      stream.consumed = stream.created;
      stream.position = PositionAt(context, tables, point);
      const bool sees_commits = stream.mode != Stream::Mode::kDefault || stream.max_commits.has_value();
      for (size_t i = 0; point && i < tables.size(); ++i)
        RequireVersionOfViews(context, stream.view_ids, tables[i], stream.position.offsets[i], sees_commits);
      stream.position.has_initial_rows |= stream.show_initial_rows;
    }
    if (stream.pin) WarnIfPinStopsMaintenance(context, stream);
    const CatalogEntry entry{.id = RandomUuid(), .definition = stream};
    try {
      PinOffsets(context.transaction(), entry, stream.position.offsets);
      if (!Store(executor, creation_, entry)) ReleasePins(context.transaction(), entry);
    } catch (const Error&) {
      if (!IsOutcomeUnknown()) ReleasePins(context.transaction(), entry);
      throw;
    }
  }

  static void WarnIfPinStopsMaintenance(StatementContext& context, const Stream& stream) {
    const CatalogStatePtr state = context.transaction().state();
    for (const StreamTable& pinned : stream.tables) {
      const CatalogEntry* table = state->FindById(pinned.id);
      if (table != nullptr && table->is_attached() && state->attached->CatalogOwnsFilesOf(*table))
        context.Warn(fmt::format(
            "PIN keeps a tag on {}, and S3 Tables expires no version of a table that has a tag. To let versions "
            "expire, create the stream without PIN.",
            table->Text()));
    }
  }

  Creation creation_;
  CatalogEntry::Kind source_kind_ = CatalogEntry::Kind::kTable;  // A stream is cloned.
  Name source_;
  Stream options_;
  std::optional<NumberValue> max_commits_;
  TextValue comment_;
  std::optional<PointClause> point_;
  std::vector<std::string> key_;
};

// ALTER STREAM s SET OFFSET AT | BEFORE (...)
class SetStreamOffset final : public AlterEntry {
 public:
  SetStreamOffset(const AlteredName& stream, PointClause point) : AlterEntry(stream), point_(std::move(point)) {}

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& stream) const override {
    binder.Check(point_.value);
    std::vector<NamedTable> tables;
    for (const StreamTable& known : stream.stream().tables) {
      const CatalogEntry* table = binder.resolver().state()->FindById(known.id);
      if (table == nullptr || tables.emplace_back(binder.context().OpenTable(*table)).table->uuid() != known.uuid) {
        throw HistoryError(
            fmt::format("The table {} of stream {} was dropped or replaced. Use CREATE OR REPLACE STREAM.", known.name,
                        stream.name));
      }
    }
    return
        [this, stream, tables](const Executor& executor) { Move(executor, stream, tables, point_.Evaluate(executor)); };
  }

  static void Move(const Executor& executor, const CatalogEntry& stream, const std::vector<NamedTable>& tables,
                   const Point& point) {
    Transaction& transaction = executor.context().transaction();
    StreamPosition position = PositionAt(executor.context(), tables, point);
    PinOffsets(transaction, stream, position.offsets);
    executor.catalog().Transact([&] {
      Amend(executor, stream, [&](CatalogEntry& entry) {
        Stream& changed = entry.stream();
        if (changed.intent && transaction.lease().IsRunning(changed.intent->lease)) {
          throw ConflictError(
              fmt::format("Another transaction is consuming stream {}. Nothing was changed: retry.", stream.name));
        }
        // This is also how to recover when the intent's target is gone for good.
        BestEffort("settling an unfinished read of stream " + entry.Text(),
                   [&] { Offsets(transaction.warehouse(), transaction.lease()).Fenced(entry); });
        position.revision = (changed.intent ? changed.intent->position : changed.position).revision + 1;
        changed.position = position;
        changed.intent.reset();
        changed.consumed = Now();
        changed.was_stale = false;
      });
    });
    ReleasePins(transaction, stream, position.offsets);
  }

  PointClause point_;
};

}  // namespace

StatementPtr ParseCreateStream(TokenCursor& cursor) { return std::make_unique<CreateStream>(cursor); }

StatementPtr ParseAlterStream(TokenCursor& cursor, const AlteredName& stream) {
  if (!cursor.Accept("SET OFFSET")) cursor.Fail("SET OFFSET, SET COMMENT or UNSET COMMENT");
  std::optional<PointClause> point = AcceptPoint(cursor);
  if (!point) cursor.Fail("AT or BEFORE");
  cursor.ExpectEnd();
  return std::make_unique<SetStreamOffset>(stream, *std::move(point));
}

}  // namespace lakewake::sql
