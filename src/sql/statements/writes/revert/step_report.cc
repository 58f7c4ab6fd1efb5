#include "lakewake/sql/statements/writes/revert/step_report.h"

#include <arrow/array.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/base/variant.h"
#include "lakewake/write/author.h"

namespace lakewake::sql {
namespace {

std::string CellText(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return "NULL";
  std::vector<std::string> parts;
  switch (array.type_id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY: return QuoteString(Printable(static_cast<const arrow::BinaryArray&>(array).GetView(row)));
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      const ArrayPtr items = static_cast<const arrow::ListArray&>(array).value_slice(row);
      for (int64_t item = 0; item < items->length(); ++item) parts.push_back(CellText(*items, item));
      return '[' + Join(parts, ", ") + ']';
    }
    case arrow::Type::STRUCT:
      if (const auto variant = FindVariant(array, row)) {
        std::string json;
        AppendVariantJson(*variant, json);
        return json;
      }
      for (int i = 0; i < array.num_fields(); ++i) {
        parts.push_back(Printable(array.type()->field(i)->name()) + ": " +
                        CellText(*static_cast<const arrow::StructArray&>(array).field(i), row));
      }
      return '{' + Join(parts, ", ") + '}';
    default: return Printable(Unwrap(array.GetScalar(row))->ToString());
  }
}

// Empty if there is no row.
std::string CellsText(std::span<const Field> columns, const HeldRow& row, std::span<const size_t> places) {
  if (!row) return "";
  std::vector<std::string> cells;
  for (const size_t place : places)
    cells.push_back(Printable(columns[place].name) + " = " + CellText(*row.batch->columns[place], row.row));
  return Join(cells, ", ");
}

const HeldRow& AnyRowOf(const RevertStep& step) { return step.after ? step.after : step.before; }

}  // namespace

std::string ShowBriefly(std::span<const Field> columns, const HeldRow& row, std::span<const size_t> places) {
  constexpr size_t kLongest = 120;
  return Abridged(CellsText(columns, row, places), kLongest);
}

std::string DescribeConflict(std::span<const Field> columns, std::span<const size_t> key, const RevertStep& step) {
  const std::vector<size_t> all = CountingTo<size_t>(columns.size());
  const auto show = [&](const HeldRow& row) {
    return row ? '(' + ShowBriefly(columns, row, step.disputed.empty() ? all : step.disputed) + ')' : "no row";
  };
  return fmt::format("({}): {}. Before: {}, after: {}, today: {}.",
                     ShowBriefly(columns, AnyRowOf(step), key.empty() ? std::span<const size_t>(all) : key),
                     step.conflict, show(step.before), show(step.after), show(step.today));
}

arrow::FieldVector DryRunReport::Columns() {
  return {arrow::field("action", arrow::utf8()), arrow::field("conflict", arrow::utf8()),
          arrow::field("key", arrow::utf8()),    arrow::field("columns", arrow::list(arrow::utf8())),
          arrow::field("before", arrow::utf8()), arrow::field("after", arrow::utf8()),
          arrow::field("today", arrow::utf8())};
}

DryRunReport::DryRunReport(const RevertedCommit& commit, std::vector<size_t> key, int64_t most_bytes)
    : commit_(commit), key_(std::move(key)), most_bytes_(std::min<int64_t>(most_bytes, INT32_MAX)) {}

void DryRunReport::Add(const RevertStep& step, std::string_view action) {
  const std::vector<Field>& columns = commit_.columns();
  // With a key to name the row, an update needs only the columns that the commit changed.
  const std::vector<size_t> shown = !key_.empty() && step.before && step.after ? step.before.DifferencesFrom(step.after)
                                                                               : CountingTo<size_t>(columns.size());
  Literal::Items names;
  for (const size_t place : step.disputed.empty() ? step.restored : step.disputed)
    names.push_back({columns[place].name});
  bytes_ += std::ssize(names) * static_cast<int64_t>(sizeof(Literal));
  rows_.push_back({{std::string(action)},
                   TextOrNull(std::string(step.conflict)),
                   TextOrNull(CellsText(columns, AnyRowOf(step), key_)),
                   {std::move(names)},
                   TextOrNull(CellsText(columns, step.before, shown)),
                   TextOrNull(CellsText(columns, step.after, shown)),
                   TextOrNull(CellsText(columns, step.today, shown))});
  for (const Literal& cell : rows_.back()) {
    const auto* text = std::get_if<std::string>(&cell.value);
    // The batch will hold a copy of each text.
    bytes_ += static_cast<int64_t>(sizeof(Literal) + (text != nullptr ? 2 * text->size() : 0));
  }
  if (bytes_ <= most_bytes_ && memory_.TryResize(bytes_)) return;
  throw Error(
      fmt::format("The DRY RUN for {} has more rows than fit in memory. Raise the memory limit, or read the commit's "
                  "rows with changes().",
                  commit_.Label()));
}

BatchPtr DryRunReport::Finish() {
  // The steps come in the order of their hashes, which differs from run to run.
  const auto text_of = [](const Literal& cell) {
    return cell.is_null() ? std::string_view() : std::string_view(cell.text());
  };
  std::ranges::sort(rows_, {}, [&](const Literal::Items& row) {
    const std::string_view key = text_of(row[2]);
    return std::tuple(row[1].is_null(), key.size(), key, text_of(row[4]), text_of(row[5]), text_of(row[6]));
  });
  return MakeBatch(Columns(), rows_);
}

}  // namespace lakewake::sql
