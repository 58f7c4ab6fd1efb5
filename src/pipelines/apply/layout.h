// Which columns one APPLY CHANGES works with, in which types and roles, and how its target must change to take them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/pipelines/apply/request.h"
#include "lakewake/pipelines/apply/source.h"
#include "lakewake/pipelines/apply/target_record.h"

namespace lakewake::pipelines {

// A target that exists, as the statement's transaction sees it.
struct KnownTarget {
  CatalogEntry entry;
  TablePtr table;
  std::vector<Field> columns;
  TargetRecord record;
  int64_t rules_number = 0;
  bool may_alter = false;  // The user owns it, and the transaction has not written to it.

  // Null if it has none: it is new, was emptied, or was filled in another way.
  const ApplyRules* rules() const { return record.FindRules(rules_number); }
};

// Nothing if the target has yet to be made. Throws unless the user may apply changes to it.
std::optional<KnownTarget> FindTarget(sql::StatementContext& context, const sql::Name& name);

struct Layout {
  // The columns that the source gives, and then those that it lacks and earlier sources gave. They have the names and
  // types that they will have in the target. Any other column of the target is its owner's, and is left alone.
  std::vector<Field> columns;
  std::vector<Field> given_columns;   // The first of those, as the source has them.
  std::vector<size_t> source_places;  // Their places among all the source's columns.
  std::vector<bool> is_tracked;       // For each of `columns`.

  // Places in `columns`.
  std::vector<size_t> all;
  std::vector<size_t> given;
  std::vector<size_t> keys;
  std::vector<size_t> values;  // All but the keys.

  // The given columns that are text, were of another type in an earlier run, and that the target holds as numbers.
  std::vector<size_t> became_text;

  // Of SEQUENCE BY or AS OF: the type in which its values are compared, and the one in which they come.
  std::optional<Field> sequence;
  std::optional<Field> given_sequence;
  bool has_sequence_terms = false;          // The sequence is a struct of several terms, which are matched by place.
  std::vector<size_t> sequence_columns;     // One for each term, if the target stores them all.
  std::vector<std::string> sequence_names;  // The source's columns that SEQUENCE BY names.

  std::vector<Field> history;  // For Type 2: valid_from, valid_to and is_current.
  // Whether the rows of each key must be ordered against what the target has. Otherwise the new row simply wins.
  bool needs_timeline = false;

  std::vector<Alteration> alterations;
  std::map<std::string, std::string> renamed;  // As in Evolution.
  bool has_put_off_widening = false;

  // `columns`, and then `history`.
  std::vector<Field> TargetColumns() const;
};

// Throws StatementError if the request does not fit the source, or contradicts the target's rules.
Layout MakeLayout(const sql::Binder& binder, const ApplyRequest& request, const Source& source,
                  const std::optional<KnownTarget>& target, const std::vector<std::string>& remembered_columns);

// Makes `layout.sequence` hold the values of the type `earlier` too. Throws StatementError if no type orders both.
void WidenSequence(const sql::Binder& binder, const ApplyRequest& request, const Field& earlier, Layout& layout);

}  // namespace lakewake::pipelines
