#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/catalog/commit_listing.h"
#include "lakewake/cli/commands.h"
#include "lakewake/cli/opening.h"
#include "lakewake/cli/terminal.h"
#include "lakewake/write/tally.h"

namespace lakewake::cli {
namespace {

// The versions that end with `last` and are one overwrite, newest first. PyIceberg and Trino commit its deletes and
// then its rows, and Hive the other way round. The versions in `taken` belong to earlier overwrites.
std::vector<Version> OverwriteEndingAt(const Table& table, const Version& last,
                                       const std::map<int64_t, Version>& taken) {
  std::vector<Version> parts = {last};
  while (parts.back().shares_write_with_parent && !parts.back().is_by_lakewake) {
    const std::optional<Version> parent = table.Find(parts.back().parent.value());
    if (!parent || parent->is_append == last.is_append || taken.contains(parent->id.value) ||
        std::ranges::count(parts, parent->id, &Version::id) > 0)
      break;
    if (!last.is_append && (parts.size() > 1 || !parent->parent || table.CountsOf(last.id).rows_added.value_or(0) > 0))
      break;
    parts.push_back(*parent);
  }
  return parts;
}

// Maps each version of a split overwrite to its last one, which is given the parent of the first.
std::map<int64_t, Version> JoinSplitOverwrites(const Table& table) {
  std::map<int64_t, Version> joined;
  for (Version last : table.History()) {
    const std::vector<Version> parts = OverwriteEndingAt(table, last, joined);
    if (parts.size() == 1 || !table.ChangesRows(last.id)) continue;
    last.parent = parts.back().parent;
    last.parent_lost = parts.back().parent_lost;
    for (const Version& part : parts) joined.emplace(part.id.value, last);
  }
  return joined;
}

// One commit whose files are gone should not hide the counts of the others.
std::optional<RowTally> TallyOrWarn(const OpenedTable& opened, const Version& version) {
  try {
    return TallyCommit(opened.table, version, opened.options.key);
  } catch (const HistoryError& error) {
    PrintWarning(fmt::format("The rows of {} were not counted. {}", Describe(version.id), error.what()));
    return std::nullopt;
  }
}

// People get the columns that tell commits apart, and the statement last, where its length shifts nothing.
BatchPtr HistoryForReading(const arrow::RecordBatch& history) {
  constexpr size_t kLongestStatement = 100;
  std::vector<std::string> names = {"version", "committed_at", "operation"};
  if (history.GetColumnByName("rows_inserted")->null_count() > 0)
    names.insert(names.end(), {"files_added", "files_removed", "delete_files", "rows_added", "rows_removed"});
  names.insert(names.end(),
               {"rows_inserted", "rows_updated", "rows_deleted", "refs", "user", "engine", "job", "statement"});
  std::erase_if(names, [&history](const std::string& name) {
    const ArrayPtr column = history.GetColumnByName(name);
    const Literal unremarkable = name == "engine" ? TextOrNull("lakewake") : Literal();
    for (int64_t row = 0; row < column->length(); ++row) {
      if (ValueAt(*column, row) != unremarkable) return false;
    }
    return true;
  });
  std::vector<Literal::Items> rows(history.num_rows());
  for (const std::string& name : names) {
    const ArrayPtr column = history.GetColumnByName(name);
    for (int64_t row = 0; row < history.num_rows(); ++row) {
      const Literal value = ValueAt(*column, row);
      rows[row].push_back(
          name == "statement" && !value.is_null() ? TextOrNull(Abridged(value.text(), kLongestStatement)) : value);
    }
  }
  return MakeBatch(CommitListing::Columns(names), rows);
}

}  // namespace

void ShowHistory(const Arguments& arguments) {
  const std::vector<std::string> names = {"version",       "committed_at", "operation",  "files_added",
                                          "files_removed", "delete_files", "rows_added", "rows_removed",
                                          "refs",          "user",         "statement",  "rows_inserted",
                                          "rows_updated",  "rows_deleted", "engine",     "job"};
  const OpenedTable opened = OpenAndWarn(arguments);
  CommitListing listing{opened.table, StatementsInWarehouse(arguments)};
  if (arguments.counts_exactly) {
    const Schema schema = opened.table->SchemaOf(std::nullopt);
    for (const std::string& column : opened.options.key) schema.Resolve(column);  // Throws for a wrong name.
    listing.tally = [&opened, joined = JoinSplitOverwrites(*opened.table)](const Version& version) {
      const auto whole = joined.find(version.id.value);
      if (whole == joined.end()) return TallyOrWarn(opened, version);
      return whole->second.id == version.id ? TallyOrWarn(opened, whole->second) : std::optional(RowTally());
    };
  }
  BatchPtr history = listing.Rows(names, std::vector<bool>(names.size(), true));
  if (history->num_rows() == 0) {
    PrintNote("The table has no commits yet.\n");
  } else if (arguments.format == Format::kTable) {
    history = HistoryForReading(*history);
  }
  OutputFile out;
  const auto writer = arguments.format == Format::kTable ? MakeListingWriter(history->schema(), out)
                                                         : MakeWriter(arguments.format, history->schema(), out);
  writer->Write(history);
  writer->Finish();
}

}  // namespace lakewake::cli
