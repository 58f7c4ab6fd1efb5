#include "lakewake/sql/engine/view_reader.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/files/conform.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/engine/execution.h"
#include "lakewake/sql/engine/stored_types.h"
#include "lakewake/sql/engine/traced_query.h"
#include "lakewake/sql/engine/view_terms.h"
#include "lakewake/sql/engine/views.h"
#include "lakewake/sql/incremental/table_workspace.h"
#include "lakewake/sql/relations/view_changes.h"
#include "lakewake/sql/syntax/script.h"

namespace lakewake::sql {
namespace {

void RequireRowsFollowFromTables(const CatalogEntry& view, const TracedQuery& traced) {
  std::optional<std::string> construct = traced.other_rows ? traced.other_rows : traced.obstacle;
  if (const auto& function = traced.volatile_function ? traced.volatile_function : traced.clock)
    construct = *function + "(), whose result differs from one read to the next";
  if (!construct && traced.found.uses.empty()) construct = "no table";
  if (!construct) return;
  throw UnsupportedError(
      fmt::format("The changes of view {} cannot be worked out, because it has {}. Keep its rows in a dynamic table, "
                  "and use that.",
                  view.name, *construct));
}

// A column that is dropped and added again has other values, although no row has changed.
std::string SpellColumn(const Field& column) {
  // Delta knows a nested field only by the name under which files store it.
  const bool is_stored_name = column.stable_name.empty() && !column.stored_names.empty();
  std::string text = QuoteName(column.name) + QuoteName(is_stored_name ? column.stored_names[0] : column.stable_name);
  for (const Field& child : column.children) text += SpellColumn(child);
  return text + SqlType(column) + ';';
}

// The plan's own text is left out, since another release may plan the same view differently.
std::string SpellDefinition(const TracedQuery& traced, const std::vector<Field>& columns) {
  std::set<std::pair<size_t, size_t>> read;
  for (const incremental::Node* node : NodesBelow(*traced.plan->root)) {
    if (node->kind != incremental::Node::Kind::kScan) continue;
    for (const incremental::Column* column : node->columns) read.emplace(node->use, column->origin.value().place);
  }
  std::string text = traced.found.texts;
  for (const Field& column : columns) text += SpellColumn(column);
  for (const auto& [use, place] : read)
    text += std::to_string(use) + SpellColumn(traced.found.uses[use].table->SchemaOf(std::nullopt).columns.at(place));
  return text;
}

// Moves a first row of an update from the end of a batch to the start of the next.
ViewReader::Batches WithWholeUpdates(ViewReader::Batches changes) {
  return [changes = std::move(changes), held = BatchPtr()]() mutable {
    const Literal preimage{std::string(kChangeTypeNames.at(static_cast<size_t>(ChangeType::kUpdatePreimage)))};
    while (BatchPtr batch = changes()) {
      if (held) batch = Unwrap(arrow::ConcatenateRecordBatches({std::exchange(held, nullptr), batch}));
      const int64_t last = batch->num_rows() - 1;
      if (ValueAt(*batch->columns().back(), last) != preimage) return batch;
      held = batch->Slice(last);
      if (last > 0) return batch->Slice(0, last);
    }
    return BatchPtr();
  };
}

}  // namespace

class ViewReader::Work {
 public:
  Work(const Dialect& dialect, const std::shared_ptr<Transaction>& reader, const CatalogEntry& view)
      : reader_(reader), view_(view), engine_(dialect, std::nullopt) {
    engine_.UpdateResources();
    engine_.set_statement(
        std::make_shared<StatementContext>(reader, view.parent, SessionNames(), Access(*reader, std::nullopt)));
    context().name_context().sees_session = false;
    TracedQuery traced;
    engine_.InTransaction([&] {
      traced = Trace(engine_, [&](duckdb::Binder& binder) { return BindViewQuery(engine_, &binder, view); }, {});
    });
    RequireRowsFollowFromTables(view, traced);
    sources_ = {.columns = traced.names, .found = traced.found, .plan = traced.plan};
    Describe(traced);
  }

  const ViewTraits& traits() const { return traits_; }
  StatementContext& context() const { return *engine_.statement(); }

  // Rows that share a key, or have none, are ordered by their values.
  std::string OrderBy(const std::vector<size_t>& key) const {
    return fmt::format("ORDER BY {}hash({})", KeyTerms(key), Join(names_, ", "));
  }

  Batches RowsAt(const std::vector<Bound>& versions, const std::string& order) {
    const std::string rows = Difference(std::vector<Bound>(versions.size()), versions, true);
    return Run(fmt::format("SELECT {} FROM {} {}", StoredColumns(), rows, order), traits_.columns);
  }

  Batches Changes(const std::vector<Bound>& from, const std::vector<Bound>& to, const std::vector<size_t>& key) {
    const std::string terms = KeyTerms(key);
    const std::string is_update =
        key.empty() ? "false"
                    : fmt::format("sum(abs(_n)) OVER (PARTITION BY {0}) = 2 AND sum(_n) OVER (PARTITION BY {0}) = 0",
                                  terms.substr(0, terms.rfind(',')));
    const std::string query = fmt::format(R"(
        SELECT {}, if(_n > 0, if(_is_update, 'update_postimage', 'insert'), if(_is_update, 'update_preimage', 'delete'))
        FROM (SELECT *, unnest(range(abs(_n))) FROM (SELECT *, {} AS _is_update FROM {}))
        ORDER BY {}_n)",
                                          StoredColumns(), is_update, Difference(from, to, false), terms);
    std::vector<Field> columns = traits_.columns;
    columns.push_back(MakeLeaf(ChangeColumns(Mode::kNet).at(0)->name(), arrow::utf8()));
    return WithWholeUpdates(Run(query, std::move(columns)));
  }

 private:
  void Describe(const TracedQuery& traced) {
    for (size_t i = 0; i < traced.names.size(); ++i) {
      Field& column = traits_.columns.emplace_back(StoredField(traced.names[i], traced.types[i]));
      column.stable_name = column.name;
      names_.push_back(incremental::TableColumnName(i));
    }
    traits_.key = NaturalKeyOf(sources_);
    traits_.sources = DistinctTables(traced.found.uses);
    traits_.used_ids = traced.found.view_ids;
    traits_.used_ids.insert(traits_.used_ids.end(), traced.found.macro_ids.begin(), traced.found.macro_ids.end());
    for (const NamedTable& source : traits_.sources) traits_.used_ids.push_back(source.id);
    traits_.definition = SpellDefinition(traced, traits_.columns);
  }

  // A FROM item with the columns `names_`, and a weight.
  std::string Difference(const std::vector<Bound>& from, const std::vector<Bound>& to, bool is_initial) {
    result_.reset();
    context().ForgetFailure();
    std::vector<Range> ranges;
    for (size_t i = 0; i < traits_.sources.size(); ++i) ranges.push_back({from.at(i), to.at(i)});
    return fmt::format("{}({}) AS _view({}, _n)", kViewChangesFunction,
                       QuoteString(PlanViewDifference(context(), view_, sources_, ranges, is_initial)),
                       Join(names_, ", "));
  }

  std::string StoredColumns() const {
    std::vector<std::string> casts;
    for (size_t i = 0; i < names_.size(); ++i)
      casts.push_back(fmt::format("CAST({} AS {})", names_[i], SqlType(traits_.columns[i])));
    return Join(casts, ", ");
  }

  // "a, b, ". Keys that only SQL takes as equal stay apart.
  std::string KeyTerms(const std::vector<size_t>& key) const {
    std::string terms;
    for (const size_t place : key) {
      const incremental::Column& column = *sources_.plan->outputs.at(place);
      terms += names_[place] + ", ";
      if (!column.type.distinguisher.empty()) terms += column.Distinguished(names_[place]) + ", ";
    }
    return terms;
  }

  Batches Run(const std::string& query, std::vector<Field> columns) {
    result_ = Submit(engine_, engine_.Parse(query), {});
    return [running = std::weak_ptr(result_), columns = std::move(columns)]() -> BatchPtr {
      const std::shared_ptr<Result> result = running.lock();
      if (!result) throw UsageError("The view's rows have been given up for others.");
      const BatchPtr batch = NextOf(*result);
      if (!batch) return nullptr;
      arrow::ArrayVector arrays;
      for (const Field& column : columns) arrays.push_back(Conform(batch->columns().at(arrays.size()), column, {}));
      return arrow::RecordBatch::Make(ToArrowSchema(columns), batch->num_rows(), std::move(arrays));
    };
  }

  static BatchPtr NextOf(Result& result) {
    try {
      BatchPtr batch = result.Next();
      while (batch && batch->num_rows() == 0) batch = result.Next();
      return batch;
    } catch (const DataError& error) {
      // The rest points into our own query.
      const std::string_view message = error.what();
      throw DataError(std::string(message.substr(0, message.find('\n'))));
    }
  }

  std::shared_ptr<Transaction> reader_;
  CatalogEntry view_;
  Engine engine_;
  ViewSources sources_;
  ViewTraits traits_;
  std::vector<std::string> names_;  // Of the view's columns, in our queries.
  std::shared_ptr<Result> result_;
};

ViewReader::ViewReader(const Dialect& dialect, const std::shared_ptr<Transaction>& reader, const CatalogEntry& view)
    : work_(std::make_unique<Work>(dialect, reader, view)) {}

ViewReader::~ViewReader() = default;

const ViewTraits& ViewReader::traits() const { return work_->traits(); }

ViewReader::Batches ViewReader::RowsAt(const std::vector<Bound>& versions, const std::vector<size_t>& key) {
  return work_->RowsAt(versions, work_->OrderBy(key));
}

ViewReader::Batches ViewReader::UnsortedRowsAt(const std::vector<Bound>& versions) {
  return work_->RowsAt(versions, "");
}

ViewReader::Batches ViewReader::Changes(const std::vector<Bound>& from, const std::vector<Bound>& to,
                                        const std::vector<size_t>& key) {
  return work_->Changes(from, to, key);
}

std::vector<std::string> ViewReader::TakeWarnings() { return work_->context().TakeWarnings(); }

}  // namespace lakewake::sql
