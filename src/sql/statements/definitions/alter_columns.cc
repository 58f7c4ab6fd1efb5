#include "lakewake/sql/statements/definitions/alter_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/statements/definitions/creation.h"
#include "lakewake/sql/statements/definitions/delta_uuids.h"
#include "lakewake/sql/statements/definitions/field_paths.h"
#include "lakewake/sql/statements/definitions/table_clauses.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

using Change = Alteration::Kind;

void SkipColumnWord(TokenCursor& cursor) {
  if (!cursor.Accept("COLUMN")) cursor.Accept("COLUMNS");
}

// A change to a table's columns or to its key, which a dynamic table takes only from its definition.
class AlterColumns : public AlterEntry {
 public:
  using AlterEntry::AlterEntry;

 private:
  bool changes_columns() const final { return true; }
};

// The columns of the table's keys and of its streams' keys. "a.b" is a field inside one.
std::vector<std::string> KeysOn(const CatalogState& state, const CatalogEntry& entry, const Table& table) {
  std::vector<std::string> key = KeyNames(entry.table().options.key, table);
  std::ranges::copy(table.SchemaOf(std::nullopt).key, std::back_inserter(key));
  for (const CatalogEntry& other : state.entries.all()) {
    if (other.is_stream() && !other.stream().key.empty() && other.stream().source_id() == entry.id)
      std::ranges::copy(KeyNames(other.stream().key, table), std::back_inserter(key));
  }
  return key;
}

void RequireNoKey(const std::vector<std::string>& keys, const std::string& name) {
  if (std::ranges::any_of(keys, [&name](const std::string& key) { return key == name || key.starts_with(name + '.'); }))
    throw StatementError(
        fmt::format("Column '{}' is part of the primary key, or of a stream's KEY. Drop that first.", name));
}

class RenameColumn final : public AlterColumns {
 public:
  RenameColumn(TokenCursor& cursor, const AlteredName& table) : AlterColumns(table), path_(ExpectFieldPath(cursor)) {
    cursor.Expect("TO");
    new_name_ = cursor.ExpectColumnName();
  }

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& entry) const override {
    return BindAlterations(binder, entry, [this, entry, state = binder.resolver().state()](const Table& table) {
      Schema schema = table.SchemaOf(std::nullopt);
      const FieldHolder holder = FindStruct(schema, ParentsOf(path_));
      Field& field = holder.Get(path_.back());
      // A key follows a whole column through a rename, but knows a nested field only by its name.
      if (!holder.path.empty()) RequireNoKey(KeysOn(*state, entry, table), holder.NameOf(field));
      const std::string exact = std::exchange(field.name, new_name_);
      RequireDistinctNames(*holder.fields);
      return Alterations{{.kind = Change::kRenameColumn, .name = exact, .column = field, .parents = holder.path}};
    });
  }

  FieldPath path_;
  std::string new_name_;
};

class AddColumns final : public AlterColumns {
 public:
  AddColumns(TokenCursor& cursor, const AlteredName& table)
      : AlterColumns(table), may_exist_(cursor.Accept("IF NOT EXISTS")) {
    const bool has_brackets = cursor.Accept("(");
    do {
      cursor.Accept("ADD COLUMN");
      FieldPath& parents = parents_.emplace_back();
      while (cursor.Peek().is_name() && cursor.Peek(1).Is(".")) {
        parents.push_back(cursor.Next().Unquoted());
        cursor.Next();
      }
      if (const ColumnClause& added = columns_.emplace_back(ExpectColumn(cursor));
          (added.is_required && added.default_value.value.empty()) || added.is_key) {
        throw StatementError(
            fmt::format("Column '{}' is NULL in the rows that exist, so it cannot be NOT NULL or a key.", added.name));
      }
      if (const Tokens value = columns_.back().default_value.value; !value.empty() && !parents.empty())
        cursor.script().Fail(value.front(), "A field inside a column cannot have a default.");
    } while (cursor.Accept(","));
    if (has_brackets) cursor.Expect(")");
  }

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& entry) const override {
    std::vector<Field> fields;
    fields.reserve(columns_.size());
    // Fields of different structs may share a name, which the columns of one query cannot.
    for (const ColumnClause& column : columns_) fields.push_back(ToFields(binder, {&column, 1}).at(0));
    Plan(fields, *binder.context().transaction().Open(entry));
    return [this, entry, fields](const Executor& executor) {
      std::vector<Field> added = fields;
      for (size_t i = 0; i < added.size(); ++i) {
        SetDefault(executor, columns_[i].default_value, added[i]);
        added[i].is_required = columns_[i].is_required;
      }
      CommitAlterations(entry, [&](const Table& table) {
        WarnOfUuidsAsText(executor.context(), table.format(), added);
        return Plan(added, table);
      })(executor);
    };
  }

  Alterations Plan(const std::vector<Field>& added, const Table& table) const {
    Schema schema = table.SchemaOf(std::nullopt);
    Alterations alterations;
    for (size_t i = 0; i < added.size(); ++i) {
      const FieldHolder holder = FindStruct(schema, parents_[i]);
      if (may_exist_ && FindColumn(*holder.fields, added[i].name) != nullptr) continue;
      holder.fields->push_back(added[i]);
      RequireDistinctNames(*holder.fields);
      alterations.push_back({.kind = Change::kAddColumn,
                             .name = added[i].name,
                             .column = WithDefaultInOldRows(added[i], table),
                             .parents = holder.path});
    }
    return alterations;
  }

  bool may_exist_;
  std::vector<ColumnClause> columns_;
  std::vector<FieldPath> parents_;  // One for each column.
};

class DropColumns final : public AlterColumns {
 public:
  DropColumns(TokenCursor& cursor, const AlteredName& table)
      : AlterColumns(table), may_be_absent_(cursor.Accept("IF EXISTS")) {
    const bool has_brackets = cursor.Accept("(");
    do {
      paths_.push_back(ExpectFieldPath(cursor));
    } while (cursor.Accept(","));
    if (has_brackets) cursor.Expect(")");
  }

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& entry) const override {
    return BindAlterations(binder, entry, [this, entry, state = binder.resolver().state()](const Table& table) {
      Schema schema = table.SchemaOf(std::nullopt);
      const std::vector<std::string> keys = KeysOn(*state, entry, table);
      Alterations alterations;
      for (const FieldPath& path : paths_) {
        const FieldHolder holder = FindStruct(schema, ParentsOf(path));
        if (may_be_absent_ && FindColumn(*holder.fields, path.back()) == nullptr) continue;
        const Field& field = holder.Get(path.back());
        RequireNoKey(keys, holder.NameOf(field));
        if (holder.fields->size() == 1) {
          throw StatementError(fmt::format("Column '{0}' is the {1}'s last. Drop the {1} instead.",
                                           holder.NameOf(field), holder.path.empty() ? "table" : "struct"));
        }
        alterations.push_back({.kind = Change::kDropColumn, .name = field.name, .parents = holder.path});
        holder.fields->erase(holder.fields->begin() + (&field - holder.fields->data()));
      }
      return alterations;
    });
  }

  bool may_be_absent_;
  std::vector<FieldPath> paths_;
};

class WidenColumn final : public AlterColumns {
 public:
  WidenColumn(TokenCursor& cursor, const AlteredName& table, FieldPath path)
      : AlterColumns(table), path_(std::move(path)), column_{path_.back()} {
    if (!cursor.Accept("TYPE")) cursor.Accept("SET DATA TYPE");
    if (cursor.Sees("SET") || cursor.Sees("DROP"))
      cursor.Fail("TYPE, COMMENT, SET DEFAULT or DROP DEFAULT, since nothing else about a column can be altered");
    column_.type = cursor.ExpectUntil({}, "a type");
  }

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& entry) const override {
    return BindAlterations(binder, entry, [this, wider = ToFields(binder, {&column_, 1}).at(0)](const Table& table) {
      Schema schema = table.SchemaOf(std::nullopt);
      const FieldHolder holder = FindHolder(schema, ParentsOf(path_));
      const Field& field = holder.Get(path_.back());
      if (auto steps = WideningSteps(holder.path, field, wider)) return *std::move(steps);
      throw StatementError(
          fmt::format("Column '{}' cannot change from {} to {}, which does not hold all its values{}. Add a new column "
                      "instead.",
                      holder.NameOf(field), SqlType(field), SqlType(wider),
                      field.children.empty() ? "" : " in fields of the same names and order"));
    });
  }

  FieldPath path_;
  ColumnClause column_;
};

class AddKey final : public AlterColumns {
 public:
  AddKey(TokenCursor& cursor, const AlteredName& table) : AlterColumns(table) {
    cursor.Expect("ADD");
    if (cursor.Accept("CONSTRAINT")) cursor.ExpectName();
    cursor.Expect("PRIMARY KEY");
    names_ = cursor.ExpectColumns();
  }

 private:
  RunStep BindTo(const Binder& binder, const CatalogEntry& entry) const override {
    const TablePtr table = binder.context().transaction().Open(entry);
    const Schema schema = table->SchemaOf(std::nullopt);
    const auto add = [has_own = entry.is_owned() && !schema.key.empty(),
                      key = MakeKey(schema, names_, table->uuid())](CatalogEntry& changed) {
      if (has_own || !changed.table().options.key.empty())
        throw StatementError(
            fmt::format("{0} has a primary key already. Run ALTER TABLE {0} DROP PRIMARY KEY first.", changed.name));
      changed.table().options.key = key;
    };
    CatalogEntry trial = entry;
    add(trial);
    return [entry, add](const Executor& executor) { AmendAndCommit(executor, entry, add); };
  }

  std::vector<std::string> names_;
};

class DropKey final : public AlterColumns {
 public:
  DropKey(TokenCursor& /*cursor*/, const AlteredName& table) : AlterColumns(table) {}

 private:
  RunStep BindTo(const Binder& /*binder*/, const CatalogEntry& entry) const override {
    const RunStep drop_from_format = CommitAlterations(entry, [](const Table& table) {
      return table.SchemaOf(std::nullopt).key.empty() ? Alterations() : Alterations{{Change::kSetKey}};
    });
    return [entry, drop_from_format](const Executor& executor) {
      if (entry.commits_in_catalog()) drop_from_format(executor);
      AmendAndCommit(executor, entry, [](CatalogEntry& changed) { changed.table().options.key.clear(); });
    };
  }
};

}  // namespace

StatementPtr ParseColumnChange(TokenCursor& cursor, const AlteredName& table) {
  if (cursor.SeesAny({"ADD PRIMARY KEY", "ADD CONSTRAINT"})) return std::make_unique<AddKey>(cursor, table);
  if (cursor.Accept("DROP PRIMARY KEY")) return std::make_unique<DropKey>(cursor, table);
  const Token verb = cursor.Next();
  SkipColumnWord(cursor);
  if (verb.Is("RENAME")) return std::make_unique<RenameColumn>(cursor, table);
  if (verb.Is("ADD")) return std::make_unique<AddColumns>(cursor, table);
  if (verb.Is("DROP")) return std::make_unique<DropColumns>(cursor, table);
  const Token first = cursor.Peek();
  const FieldPath path = ExpectFieldPath(cursor);
  if (path.size() > 1 && cursor.SeesAny({"COMMENT", "SET DEFAULT", "DROP DEFAULT"}))
    cursor.script().Fail(first, "Name a whole column here, not a field inside one.");
  const std::string& column = path.front();
  if (auto comment = AcceptComment(cursor)) return MakeSetComment(table, *std::move(comment), column);
  if (cursor.SeesAny({"SET DEFAULT", "DROP DEFAULT"})) return ParseChangeDefault(cursor, table, column);
  return std::make_unique<WidenColumn>(cursor, table, path);
}

}  // namespace lakewake::sql
