// In these statements `s` is the source's side and `t` the target's.
#include "lakewake/sinks/postgres/row_statements.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"

namespace lakewake::sinks::postgres {
namespace {

// Both sides are read whole. With poor statistics the planner might read one of them once for each row of the other.
constexpr const char* kNoNestedLoops = "SET LOCAL enable_nestloop = off";

std::string ColumnList(std::string_view side, const RowTable& table) {
  return fmt::format("{}.{}", side, Join(table.columns, fmt::format(", {}.", side)));
}

std::string KeysMatch(const Layout& layout, const RowTable& source, const RowTable& target) {
  Texts conditions;
  for (const size_t place : layout.source.key)
    conditions.push_back(fmt::format("t.{} = s.{}", target.columns[place], source.columns[place]));
  return Join(conditions, " AND ");
}

std::string RowsDiffer(const RowTable& source, const RowTable& target) {
  return fmt::format("NOT record_image_eq(ROW({}), ROW({}))", ColumnList("t", target), ColumnList("s", source));
}

// Empty if rows with equal keys are equal. Values of a few types can be equal and yet differ, as 0.0 and -0.0 do.
std::string Assignments(const Layout& layout, const RowTable& source, const RowTable& target) {
  Texts assignments;
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    const std::string& type = layout.columns[i].type;
    const bool is_loose = type == "real" || type == "double precision" || type == "interval" || type == "jsonb";
    if (is_loose || std::ranges::count(layout.source.key, i) == 0)
      assignments.push_back(fmt::format("{} = s.{}", target.columns[i], source.columns[i]));
  }
  return Join(assignments, ", ");
}

std::string InsertAll(const RowTable& source, const RowTable& target) {
  return fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {} s", target.name,
                     Join(target.columns, ", "), ColumnList("s", source), source.name);
}

std::string IsAction(RowAction action) { return fmt::format("s.{} = {}", kActionColumn, static_cast<int>(action)); }

// The inserts and updates among the changes.
RowTable WrittenRows(const RowTable& changes) {
  return {fmt::format("(SELECT * FROM {} s WHERE NOT {})", changes.name, IsAction(RowAction::kDelete)),
          changes.columns};
}

// SQL for the key's values as text.
std::string ShownKeyValues(const Layout& layout, const RowTable& table) {
  Texts values;
  for (const size_t place : layout.source.key) {
    const std::string& type = layout.columns[place].type;
    const bool is_bare = type.ends_with("int") || type == "integer" || type.starts_with("numeric");
    values.push_back(fmt::format("coalesce(left({}({}::text), {}), 'NULL')", is_bare ? "" : "quote_literal",
                                 table.columns[place], kMostShownCharacters));
  }
  return Join(values, ", ");
}

// `row` starts with the ShownKeyValues.
std::string ShownKey(const Layout& layout, const Texts& row) {
  Texts parts = layout.KeyNames();
  for (size_t i = 0; i < parts.size(); ++i) parts[i] += " = " + row[i];
  return Printable(Join(parts, ", "));
}

void RequireCount(int64_t found, int64_t expected, std::string_view verb, const TableName& target) {
  if (found == expected) return;
  throw TargetDriftError(fmt::format("'{}' in PostgreSQL is not as the sink left it: {} could not be {}.",
                                     target.shown(), Count(expected - found, "row"), verb));
}

}  // namespace

RowTable TableWithLayout(const TableName& name, const Layout& layout) {
  RowTable table{name.sql()};
  for (const Column& column : layout.columns) table.columns.push_back(Quoted(column.name));
  return table;
}

std::string KeyList(const RowTable& table, const Layout& layout) {
  Texts names;
  for (const size_t place : layout.source.key) names.push_back(table.columns[place]);
  return Join(names, ", ");
}

void RequireValidKeys(Connection& connection, const Layout& layout, const RowTable& rows) {
  const Answer invalid = connection.Run(fmt::format(
      "SELECT {0}, num_nulls({1}) FROM {2} s GROUP BY {1} HAVING count(*) > 1 OR num_nulls({1}) > 0 LIMIT 1",
      ShownKeyValues(layout, rows), KeyList(rows, layout), rows.name));
  if (invalid.rows.empty()) return;
  throw DataError(fmt::format("'{}' has {}: {}. Correct the rows, or choose another key.", layout.source.source_name,
                              invalid.rows[0].back() == "0" ? "a key that is not unique" : "a row with NULL in its key",
                              ShownKey(layout, invalid.rows[0])));
}

void ApplyChanges(Connection& connection, const Layout& layout, const RowTable& changes, const ActionCounts& counts,
                  const TableName& target) {
  const RowTable table = TableWithLayout(target, layout);
  const std::string keys_match = KeysMatch(layout, changes, table);
  int64_t deleted = 0;
  int64_t updated = 0;
  int64_t inserted = 0;
  if (counts.deletes > 0) {
    deleted = connection
                  .Run(fmt::format("DELETE FROM {} t USING {} s WHERE {} AND {}", table.name, changes.name,
                                   IsAction(RowAction::kDelete), keys_match))
                  .count;
  }
  if (counts.updates > 0) {
    const std::string assignments = Assignments(layout, changes, table);
    const std::string sources =
        fmt::format("{} s WHERE {} AND {}", changes.name, IsAction(RowAction::kUpdate), keys_match);
    // An update of a table that is all key changes no value, but its row must still be there.
    updated =
        assignments.empty()
            ? ParseInteger(connection.Run(fmt::format("SELECT count(*) FROM {} t, {}", table.name, sources)).only())
                  .value()
            : connection.Run(fmt::format("UPDATE {} t SET {} FROM {}", table.name, assignments, sources)).count;
  }
  if (counts.inserts > 0) {
    inserted = connection
                   .Run(fmt::format("{} WHERE {} ON CONFLICT ({}) DO NOTHING", InsertAll(changes, table),
                                    IsAction(RowAction::kInsert), KeyList(table, layout)))
                   .count;
  }
  if (updated != counts.updates || inserted != counts.inserts)
    RequireValidKeys(connection, layout, WrittenRows(changes));
  RequireCount(deleted, counts.deletes, "deleted", target);
  RequireCount(updated, counts.updates, "updated", target);
  RequireCount(inserted, counts.inserts, "inserted", target);
}

void RepairRows(Connection& connection, const Layout& layout, const RowTable& rows, const TableName& target,
                bool is_target_unique) {
  const RowTable table = TableWithLayout(target, layout);
  const std::string keys_match = KeysMatch(layout, rows, table);
  connection.Run(fmt::format("{}; ANALYZE {} ({})", kNoNestedLoops, rows.name, KeyList(rows, layout)));
  connection.Run(
      fmt::format("DELETE FROM {} t WHERE NOT EXISTS (SELECT FROM {} s WHERE {})", table.name, rows.name, keys_match));
  if (!is_target_unique) {
    connection.Run(
        fmt::format("DELETE FROM {0} WHERE ctid IN (SELECT place FROM (SELECT ctid AS place, row_number() OVER "
                    "(PARTITION BY {1}) AS "
                    "number FROM {0}) numbered WHERE number > 1)",
                    table.name, KeyList(table, layout)));
  }
  if (const std::string assignments = Assignments(layout, rows, table); !assignments.empty()) {
    connection.Run(fmt::format("UPDATE {} t SET {} FROM {} s WHERE {} AND {}", table.name, assignments, rows.name,
                               keys_match, RowsDiffer(rows, table)));
  }
  connection.Run(
      fmt::format("{} WHERE NOT EXISTS (SELECT FROM {} t WHERE {})", InsertAll(rows, table), table.name, keys_match));
}

void RequireRowsAsWritten(Connection& connection, const Layout& layout, const RowTable& rows, const TableName& target,
                          bool are_changes) {
  const RowTable written = are_changes ? WrittenRows(rows) : rows;
  RowTable table = TableWithLayout(target, layout);
  if (are_changes) {
    table.name = fmt::format("(SELECT * FROM {} t WHERE EXISTS (SELECT FROM {} s WHERE {}))", table.name, rows.name,
                             KeysMatch(layout, rows, table));
  }
  if (const SinkDifferences left = CompareRows(connection, layout, written, table, false); !left.empty()) {
    throw Error(
        fmt::format("A trigger or a rule of '{}' in PostgreSQL changes what the sink writes, as where {}. Disable it.",
                    target.shown(), left.some.front().text));
  }
}

SinkDifferences CompareRows(Connection& connection, const Layout& layout, const RowTable& rows, const RowTable& target,
                            bool is_target_unique) {
  RowTable numbered;
  Texts selected;
  for (const std::string& value : target.columns) {
    numbered.columns.push_back(fmt::format("v{}", selected.size()));
    selected.push_back(fmt::format("{} AS {}", value, numbered.columns.back()));
  }
  Texts keys;
  for (const size_t place : layout.source.key)
    keys.push_back(fmt::format("coalesce(s.{0}, t.{1}) AS {1}", rows.columns[place], numbered.columns[place]));
  // Of the target's rows with one key, all but the first are extra.
  const std::string repeat =
      is_target_unique ? "1" : fmt::format("row_number() OVER (PARTITION BY {})", KeyList(target, layout));
  const std::string source_key = rows.columns[layout.source.key.front()];
  const std::string differing = fmt::format(
      "SELECT {0}, CASE WHEN t.repeat IS NULL THEN 0 WHEN s.{1} IS NULL OR t.repeat > 1 THEN 1 ELSE 2 END AS kind "
      "FROM {2} s FULL JOIN (SELECT {3}, {4} AS repeat FROM {5} t) t ON {6} "
      "WHERE t.repeat IS DISTINCT FROM 1 OR s.{1} IS NULL OR {7}",
      Join(keys, ", "), source_key, rows.name, Join(selected, ", "), repeat, target.name,
      KeysMatch(layout, rows, numbered), RowsDiffer(rows, numbered));
  const Answer answer = connection.Run(fmt::format(
      "SELECT {}, kind, count(*) FILTER (WHERE kind = 0) OVER (), count(*) FILTER (WHERE kind = 1) OVER (), "
      "count(*) FILTER (WHERE kind = 2) OVER () FROM ({}) differing ORDER BY {} LIMIT {}",
      ShownKeyValues(layout, numbered), differing, KeyList(numbered, layout), kMostShownKeys));
  SinkDifferences differences;
  for (const Texts& row : answer.rows) {
    const auto number = [&](size_t place) { return ParseInteger(row[keys.size() + place]).value(); };
    differences.some.push_back({static_cast<SinkDifferences::Key::Kind>(number(0)), ShownKey(layout, row)});
    differences.missing = number(1);
    differences.extra = number(2);
    differences.different = number(3);
  }
  return differences;
}

}  // namespace lakewake::sinks::postgres
