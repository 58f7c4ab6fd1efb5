// A view's rows at any versions of its tables, and the changes between two such sets. This header knows nothing of
// DuckDB.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lakewake/sql/binding/statement_context.h"

namespace lakewake::sql {

struct Dialect;

struct ViewTraits {
  std::vector<Field> columns;         // As a table would store them.
  std::vector<size_t> key;            // The places of the columns that identify a row. May be empty.
  std::vector<NamedTable> sources;    // Each table once.
  std::vector<std::string> used_ids;  // Of those tables, and of the views and macros.
  // The texts of the views and macros, and the columns that they read and give. While this stays the same, so does
  // the view's result on the same versions.
  std::string definition;
};

// It has an engine of its own, in UTC, so that nothing of a session can change the rows. One thread uses it at a time.
class ViewReader {
 public:
  // Gives batches of the view's columns, and then null. It ends the result of an earlier call, and must not outlive the
  // reader.
  using Batches = std::function<BatchPtr()>;

  // Binds the view under its owner's rights, and reads no row. Throws StatementError or AccessError, and
  // UnsupportedError for a view whose rows do not follow from its tables' rows alone.
  ViewReader(const Dialect& dialect, const std::shared_ptr<Transaction>& reader, const CatalogEntry& view);
  ~ViewReader();
  ViewReader(const ViewReader&) = delete;
  ViewReader& operator=(const ViewReader&) = delete;

  const ViewTraits& traits() const;

  // The rows in the order of `key`, which is the same order at each call. Versions go with the traits' sources. These
  // methods throw HistoryError.
  Batches RowsAt(const std::vector<Bound>& versions, const std::vector<size_t>& key);
  Batches UnsortedRowsAt(const std::vector<Bound>& versions);
  // The net changes, followed by `_change_type`. A key that loses one row and gains one is updated, and those two rows
  // are neighbours in one batch.
  Batches Changes(const std::vector<Bound>& from, const std::vector<Bound>& to, const std::vector<size_t>& key);

  std::vector<std::string> TakeWarnings();

 private:
  class Work;
  std::unique_ptr<Work> work_;
};

}  // namespace lakewake::sql
