#include "lakewake/sql/relations/clause.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/core.h>

#include <charconv>
#include <span>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/relations/reshaping.h"
#include "lakewake/sql/relations/stream_relation.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/put_back.h"

namespace lakewake::sql {
namespace {

Timestamp TimeOf(const Point& point) {
  constexpr double kLongestOffset = 1e11;
  if (point.unit == "timestamp") {
    if (const auto time = ParseMoment(point.value, Now())) return *time;
    throw StatementError(fmt::format("'{}' is not a time. Write it like '2026-01-31 12:00:00'.", point.value));
  }
  double seconds = 1;
  const char* end = point.value.data() + point.value.size();
  if (std::from_chars(point.value.data(), end, seconds).ptr != end || !(seconds <= 0)) {
    throw StatementError(
        fmt::format("OFFSET is {}, but counts seconds back from now. Write it like -60*60.", point.value));
  }
  return Now() + std::chrono::microseconds(static_cast<int64_t>(std::max(seconds, -kLongestOffset) * kMicrosPerSecond));
}

Bound OffsetOfStream(StatementContext& context, const NamedTable& source, const std::string& name) {
  const Stream& stream = context.transaction().OpenStream(StreamNamed(context, name));
  const auto found = std::ranges::find(stream.tables, source.table->uuid(), &StreamTable::uuid);
  if (found == stream.tables.end())
    throw StatementError(fmt::format("Stream {} does not read {}, so it has no offset there.", name, source.name));
  const auto place = static_cast<size_t>(found - stream.tables.begin());
  const Bound offset = stream.position.offsets[place];
  if (const auto& first_files = stream.position.first_files;
      EndsBefore(*source.table, offset) ||
      (place < first_files.size() && WasPutBack(*source.table, offset, first_files[place]))) {
    throw HistoryError(fmt::format(
        "The offset of stream {} is no longer in the history of {}, which seems to have been put back from a copy. "
        "Create the stream again with SHOW_INITIAL_ROWS = TRUE, and bring its target up to those rows.",
        name, source.name));
  }
  return offset ? Bound(source.table->Get(*offset).id) : offset;
}

// Only this form sees the transaction's own writes, which are no version yet.
Relation BindCurrentRows(StatementContext& context, const std::string& name) {
  if (const auto frame = context.FindFrame(Name::Parse(name).value_or(Name{{{}}}))) {
    return {.description = name, .frame = frame, .own_columns = frame->schema()->fields()};
  }
  if (const auto entry = context.FindEntry(name); entry && entry->is_stream()) return BindStream(context, *entry);
  const NamedTable source = context.OpenTable(name);
  if (ViewProbe* probe = context.probe()) {
    probe->uses.push_back(source);
    return {.description = source.name, .query = PrepareRange(context, source, {}, {}), .use = probe->uses.size() - 1};
  }
  Draft* draft = context.transaction().FindDraft(source.id);
  Query query = draft != nullptr ? draft->Scan() : PrepareScan(source.table, {});
  if (source.id != context.target()) query.note_read = nullptr;
  // It is refused only when it is read, so that it can be described, and views can be made over it.
  if (const CatalogEntry* entry = context.resolver().state()->entries.FindById(source.id);
      entry != nullptr && entry->is_dynamic() && !entry->dynamic().is_initialized) {
    query.note_read = [name = SqlName(entry->name)](const Predicate&) {
      throw StatementError(fmt::format(
          "The dynamic table {0} has not been filled yet. Wait for its first refresh, or run ALTER DYNAMIC TABLE {0} "
          "REFRESH.",
          name));
    };
  }
  return {.description = source.name, .query = std::move(query)};
}

}  // namespace

Bound Resolve(StatementContext& context, const NamedTable& source, const Point& point) {
  const Table& table = *source.table;
  if (point.unit == "timestamp" || point.unit == "offset") {
    return ResolveVersion(table, FormatTimestamp(TimeOf(point) - std::chrono::microseconds(point.is_before ? 1 : 0)));
  }
  const Bound version =
      point.unit == "stream" ? OffsetOfStream(context, source, point.value) : ResolveVersion(table, point.value);
  if (!point.is_before || !version) return version;
  return ParentOf(table, CommitMeantBy(table, point.value, version).value());
}

void RequireCommonPoint(const Point& point, size_t tables) {
  if (tables > 1 && point.unit == "version" && point.value != "beginning" && point.value != "latest") {
    throw StatementError(
        "A VERSION belongs to one table, and this view reads several. Use a TIMESTAMP, an OFFSET or a STREAM.");
  }
}

Clause::Clause(const std::vector<Argument>& arguments) {
  if (arguments.empty() || !arguments[0].text || (arguments.size() > 1 && arguments.size() % 3 != 2)) {
    throw StatementError("This function stands for a version clause, and is not meant to be called.");
  }
  name = arguments[0].text.value();
  if (arguments.size() > 1) form = arguments[1].text.value_or("");
  for (size_t at = 2; at < arguments.size(); at += 3) {
    const std::string unit = Lowercase(arguments[at + 1].text.value_or(""));
    const std::optional<std::string>& value = arguments[at + 2].text;
    if (!value) throw StatementError(fmt::format("The {} of a version clause must be one value, and not NULL.", unit));
    points.push_back({EqualsIgnoringCase(arguments[at].text.value_or(""), "BEFORE"), unit, *value});
  }
}

std::optional<Mode> Clause::changes_mode() const {
  if (points.empty() || (form != "CHANGES" && form != "APPEND_ONLY")) return std::nullopt;
  return form == "CHANGES" ? Mode::kNet : Mode::kAppends;
}

Range Clause::RangeIn(StatementContext& context, const NamedTable& source) const {
  return {Resolve(context, source, points.front()),
          points.size() > 1 ? Resolve(context, source, points.back()) : source.table->Newest()};
}

Relation BindClause(StatementContext& context, const std::vector<Argument>& arguments) {
  const Clause clause(arguments);
  if (clause.form.empty()) return BindCurrentRows(context, clause.name);
  const NamedTable source = context.OpenTable(clause.name);
  if (clause.points.empty()) return BindMetadataTable(context, source, clause.form);
  if (clause.form == "INCREMENTAL")
    return BindIncremental(context, source, clause.points.front().value, clause.points.back().value);
  const Range range = clause.RangeIn(context, source);
  if (const auto mode = clause.changes_mode())
    return WithMetadataColumns(source.name + " CHANGES", PrepareRange(context, source, range, {.mode = *mode}));
  return {.description = source.name, .query = PrepareScan(source.table, {.version = VersionText(range.from)})};
}

Relation BindTarget(StatementContext& context, const std::string& name) {
  const auto entry = context.FindEntry(name);
  Draft* draft = entry && entry->id == context.target() ? context.transaction().FindDraft(entry->id) : nullptr;
  if (draft == nullptr)
    throw StatementError("This function stands for the target of a statement, and is not meant to be called.");
  if (!context.access().Holds(Privilege::kUpdate, *entry) && !context.access().Holds(Privilege::kDelete, *entry))
    context.access().Require(Privilege::kSelect, *entry);
  Relation rows = AddressedRows(name, *draft);
  if (context.access().Holds(Privilege::kSelect, *entry)) return rows;
  // A condition or a new value would show what the columns hold. Which of them are read is known only now.
  rows.prepare = [access = context.access(), table = *entry, prepare = rows.prepare](Query& query,
                                                                                     const std::vector<bool>& wanted) {
    if (!query.names.output.value().empty()) access.Require(Privilege::kSelect, table);
    return prepare(query, wanted);
  };
  return rows;
}

}  // namespace lakewake::sql
