// An APPLY CHANGES statement, as it was written.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/pipelines/apply/target_record.h"
#include "lakewake/sql/statements/definitions/table_clauses.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/token_cursor.h"

namespace lakewake::pipelines {

inline constexpr std::array kHistoryColumns = {"valid_from", "valid_to", "is_current"};

// `*`, `* EXCEPT (a, b)` or `(a, b)`
struct ColumnChoice {
  bool lists_exceptions = true;
  std::vector<std::string> names;

  // Both ignore letter case.
  bool Lists(const std::string& column) const;
  bool Chooses(const std::string& column) const { return Lists(column) != lists_exceptions; }
};

// How far the times of a connector's events can be held against their positions.
struct SourceClock {
  int64_t read_mark = 0;  // The last number in the position of a snapshot's read, and of no other event.
  // By how much an event's time may follow that of a later change of its key, and that of a later read.
  std::chrono::seconds slack{};
  std::chrono::seconds read_slack{};
};

// What is known about a source that lakewake has decoded from events. See `debezium/landing.h`.
struct DecodedSource {
  std::vector<std::string> sequence_names;  // What orders the events, in the user's words.
  std::string truncates;                    // A query for the sequence values at which all rows were deleted.
  bool is_ordered_by_position = false;
  Capture capture;
  std::optional<SourceClock> clock;  // Nothing if times are not to be held against positions.
  bool has_blank_delete = false;     // See `EventDecoder::has_blank_delete`.
};

struct ApplyRequest {
  sql::Name target;
  sql::Tokens source;
  bool is_snapshot = false;
  sql::Tokens as_of;
  std::vector<std::string> keys;
  std::optional<sql::PropertyClauses> debezium;  // The options of FORMAT debezium, if that is given.
  sql::Tokens delete_when;
  std::vector<sql::Tokens> sequence;
  ColumnChoice stored;
  bool keeps_history = false;
  std::optional<ColumnChoice> tracked;
  std::optional<DecodedSource> decoded;
};

ApplyRequest ExpectApplyRequest(sql::TokenCursor& cursor);

// Adds the value of SEQUENCE BY. Several terms make a struct, which is NULL if one of them is.
void ComposeSequence(sql::Composer& query, const std::vector<sql::Tokens>& terms);

// Those of `columns` that the expressions name, in the order in which they first do.
std::vector<std::string> MentionedColumns(const std::vector<sql::Tokens>& expressions,
                                          const std::vector<std::string>& columns);

}  // namespace lakewake::pipelines
