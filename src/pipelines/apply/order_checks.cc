#include "lakewake/pipelines/apply/order_checks.h"

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/pipelines/apply/timeline.h"
#include "lakewake/sql/binding/sql_types.h"

namespace lakewake::pipelines {
namespace {

// A query for the keys and the `seq` of what the target and its side table have for the batch's keys.
std::string EarlierSequences(const Destination& destination, const EventMemory& memory) {
  const Layout& layout = destination.layout();
  const std::string keys = Each(layout.keys);
  std::vector<std::string> parts = {fmt::format("SELECT {}, seq FROM lakewake$batch WHERE false", keys)};
  if (!layout.history.empty() || !layout.sequence_columns.empty()) {
    parts.push_back(fmt::format("SELECT {}, CAST({} AS {}) FROM {} t SEMI JOIN lakewake$batch b ON {}", keys,
                                layout.history.empty() ? StoredSequence(layout) : "unnest([valid_from, valid_to])",
                                sql::SqlType(layout.sequence.value()), destination.Rows(),
                                Same(layout.keys, "b", "t")));
  }
  if (!memory.empty()) parts.push_back(fmt::format("SELECT {}, seq FROM ({})", keys, memory.Newest("lakewake$batch")));
  return Join(parts, " UNION ALL ");
}

// The same, with the batch's own rows.
std::string AllSequences(const Destination& destination, const EventMemory& memory) {
  return fmt::format("{} UNION ALL SELECT {}, seq FROM lakewake$batch", EarlierSequences(destination, memory),
                     Each(destination.layout().keys));
}

// SQL for the number of digits before the point. It is NULL unless the text is a number. Digits that may be a date and
// a time, such as 20260131 and 202601311200, sort well whatever their lengths.
std::string WholeDigits(const std::string& text) {
  return fmt::format(
      "CASE WHEN regexp_full_match({0}, '(0|[1-9][0-9]*)([.][0-9]+)?') AND NOT regexp_matches({0}, "
      "'^(19|20)[0-9][0-9](0[1-9]|1[0-2])[0-3][0-9]') THEN length(split_part({0}, '.', 1)) END",
      text);
}

void RefuseNumbersOutOfOrder(const Batch& batch, const Destination& destination, const EventMemory& memory) {
  const Layout& layout = destination.layout();
  const Field& sequence = layout.sequence.value();
  const std::vector<Field> terms = layout.has_sequence_terms ? sequence.children : std::vector{sequence};
  // A term orders only the rows that the earlier terms leave equal.
  std::string equals = Each(layout.keys);
  for (const Field& term : terms) {
    const std::string value = layout.has_sequence_terms ? "seq." + sql::QuoteName(term.name) : "seq";
    const std::string digits = WholeDigits(value);
    if (sql::SqlType(term) == "VARCHAR" && batch.frames().HasRows("FROM lakewake$batch WHERE " + digits + " > 0")) {
      batch.RefuseAny(
          fmt::format(
              "SELECT b.* FROM lakewake$batch b SEMI JOIN (FROM ({0}) QUALIFY {1} < max({1}) OVER (PARTITION BY "
              "{2} ORDER BY {3})) w ON {4}",
              AllSequences(destination, memory), digits, equals, value, Same(layout.keys, "b", "w")),
          "The sequence values are numbers held as text, so that '9' would be newer than '10'. Cast them to a number. "
          "They are out of order for the key of the row");
    }
    equals += ", " + value;
  }
}

// A snapshot's read has the time at which it was made, which may be long after that of the changes around it. Some
// connectors give it the time 0, or one in the wrong zone.
void RefuseRestartedPositions(const Batch& batch, const Destination& destination, const EventMemory& memory,
                              const SourceClock& clock) {
  const Layout& layout = destination.layout();
  const std::string name = batch.request().target.Text();
  batch.RefuseAny(
      fmt::format(
          R"(SELECT b.* FROM lakewake$batch b JOIN (SELECT {0}, max(seq) AS newest FROM ({1}) GROUP BY ALL) n ON {2} )"
          R"(WHERE b.seq."position" < newest."position" AND b.seq."position"[-1] <> {3} AND epoch(newest."time") > 0 )"
          R"(AND epoch(b.seq."time") - epoch(newest."time") > if(newest."position"[-1] = {3}, {4}, {5}))",
          Each(layout.keys), AllSequences(destination, memory), Same(layout.keys, "b", "n"), clock.read_mark,
          clock.read_slack.count(), clock.slack.count()),
      fmt::format(
          "An event happened well after another of its key, yet has an earlier position in the log, so it would "
          "count as late. Positions can start again after a failover. Order the events with SEQUENCE BY, such as "
          "a Kafka offset, and apply them all again, {}. If the positions are right and the times are not, "
          "write FORMAT debezium ('trust.positions' = 'true'). The event is",
          layout.history.empty() ? fmt::format("after INSERT OVERWRITE {0} FROM {0}", name) : "into a new table"));
}

// SQL for whether `{0}` is what PostgreSQL's connector puts in a column whose value it was not told.
constexpr std::string_view kIsPlaceholder =
    "regexp_full_match(CAST({0} AS VARCHAR), '[0.:Z-]*|false|(1970-01-01|1969-12-31).*')";

// A zero or empty text may be a true part of a key, and then some other event has had that key. If none has, the delete
// is refused if its whole key is blank, or if the rest of its key is that of a row which it would miss.
void RefuseBlankDeletes(const Batch& batch, const Destination& destination, const EventMemory& memory) {
  const Layout& layout = destination.layout();
  const Frames& frames = batch.frames();
  const std::string keys = Each(layout.keys);
  const std::string rows = fmt::format("SELECT {0} FROM lakewake$batch WHERE NOT del UNION ALL SELECT {0} FROM {1}",
                                       keys, destination.Rows());
  std::string known = fmt::format(
      "SELECT {0} FROM lakewake$batch WHERE NOT del UNION ALL SELECT {0} FROM {1} t SEMI JOIN lakewake$batch b ON {2}",
      keys, destination.Rows(), Same(layout.keys, "b", "t"));
  if (!memory.empty()) known += fmt::format(" UNION ALL SELECT {} FROM ({})", keys, memory.Newest("lakewake$batch"));
  frames.Keep("lakewake$unknown",
              fmt::format("SELECT b.* FROM (FROM lakewake$batch WHERE del AND ({})) b ANTI JOIN ({}) k ON {}",
                          Each(layout.keys, kIsPlaceholder, " OR "), known, Same(layout.keys, "b", "k")));
  if (!frames.HasRows("FROM lakewake$unknown")) return;
  constexpr std::string_view kProblem =
      "A delete seems to have placeholders for the columns of KEYS, so it would miss its row. Use the "
      "captured table's primary key as KEYS. If it is the key, and the row has only not arrived, write FORMAT debezium "
      "('trust.keys' = 'true'). The event is";
  batch.RefuseAny("FROM lakewake$unknown WHERE " + Each(layout.keys, kIsPlaceholder, " AND "), kProblem);
  // There is a join for each column that may have a true value, so that each join has an equality to hash by.
  const std::string agrees = "(" + fmt::format(kIsPlaceholder, "u.{0}") + " OR u.{0} = r.{0})";
  for (const size_t i : layout.keys) {
    batch.RefuseAny(
        fmt::format("SELECT u.* FROM (FROM lakewake$unknown WHERE NOT {}) u SEMI JOIN ({}) r ON {} AND {}",
                    Each({&i, 1}, kIsPlaceholder), rows, Same({&i, 1}, "u", "r"), Each(layout.keys, agrees, " AND ")),
        kProblem);
  }
}

}  // namespace

void RequireSoundEvents(const Batch& batch, const Destination& destination, const EventMemory& memory) {
  const ApplyRequest& request = batch.request();
  if (request.decoded && request.decoded->has_blank_delete) RefuseBlankDeletes(batch, destination, memory);
  if (request.sequence.empty() || (batch.has_distinct_keys() && memory.empty() && destination.IsEmpty())) return;
  RefuseNumbersOutOfOrder(batch, destination, memory);
  if (request.decoded && request.decoded->clock)
    RefuseRestartedPositions(batch, destination, memory, request.decoded->clock.value());
}

}  // namespace lakewake::pipelines
