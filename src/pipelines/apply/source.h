#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/pipelines/apply/request.h"
#include "lakewake/sql/binding/binder.h"

namespace lakewake::pipelines {

// What follows FROM in APPLY CHANGES, once it is bound.
class Source {
 public:
  // Throws StatementError if the request's clauses do not suit this kind of source.
  Source(const sql::Binder& binder, const ApplyRequest& request);

  // Of all its columns.
  const std::vector<std::string>& names() const { return names_; }
  bool Gives(std::string_view column) const;
  // Whether it is anything but the name of a table, a view or a stream.
  bool is_query() const { return is_query_; }
  // What it names, if it is no query.
  const CatalogEntry& entry() const { return entry_.value(); }
  // Whether it is a stream that brings its own deletes and order, and whether it then gives each commit apart.
  bool is_ordered() const { return is_ordered_; }
  bool has_commits() const { return is_ordered_ && entry_.value().stream().every_commit; }

  // The table or view that it is, or that the one stream in it is on.
  std::optional<CatalogEntry> Origin() const;
  // Null unless that is a table.
  TablePtr OriginTable() const;
  // How far it is read, if it is the name of a stream.
  std::optional<StreamMove> MoveOfStream() const;
  // Of its last commit, or else the present.
  Timestamp CommitTime() const;
  // Of an ordered source. Within a transaction, it is equal for equal rows.
  std::string Identity(const sql::Executor& executor) const;
  // Whether it is a stream whose table had rows before the offset.
  bool SkipsEarlierRows() const;

 private:
  void FindEntry();
  void RequireSuitableOrder() const;

  sql::StatementContext& context_;
  const ApplyRequest& request_;
  std::vector<std::string> names_;
  std::optional<CatalogEntry> entry_;
  bool is_query_ = false;
  bool is_ordered_ = false;
};

}  // namespace lakewake::pipelines
