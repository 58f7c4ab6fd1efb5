#include "lakewake/pipelines/apply/batch.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "lakewake/base/text.h"
#include "lakewake/pipelines/apply/conversion.h"
#include "lakewake/pipelines/apply/key_census.h"
#include "lakewake/pipelines/apply/remaining_rows.h"
#include "lakewake/sql/binding/sql_types.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::pipelines {
namespace {

// `number` is SQL that reads the source's text column `given` as the target's column `own`.
std::string RefusingLeadingZeros(const std::string& number, const Field& given, const Field& own) {
  const std::string problem =
      fmt::format("The source's '{}' is now text, and the target's {} would drop the leading zeros of ", given.name,
                  sql::SqlType(own));
  constexpr const char* kRemedy =
      ". Copy the target's column into a new text column that then takes its name. To keep the type, cast the column "
      "in "
      "the source's query.";
  return fmt::format("CASE WHEN regexp_matches({0}, '^ *[+-]?0[0-9]') THEN error({1} || {0} || {2}) ELSE {3} END",
                     sql::QuoteName(given.name), sql::QuoteString(problem), sql::QuoteString(kRemedy), number);
}

}  // namespace

Batch::Batch(const Frames& frames, const ApplyRequest& request, const Source& source, const Layout& layout)
    : frames_(frames), request_(request), source_(source), layout_(layout), time_(source.CommitTime()) {
  if (!request.as_of.empty()) KeepDate();
  KeepRows();
  if (source.is_ordered() && !has_distinct_keys_) {
    // Whether it was updated, or deleted and inserted again, a key that a step leaves a row for has that row.
    KeepAsBatch(*frames.Run(fmt::format(
        "FROM lakewake$batch QUALIFY is_new OR NOT bool_or(is_new) OVER (PARTITION BY {}, seq)", Each(layout.keys))));
  }
  if (has_stream_deletes_ && KeepRemainingRows(*this)) ReplaceDeletes();
  if (!has_distinct_keys_) Check();
}

std::string Batch::Lacks() const {
  if (request_.decoded) return "lacks";
  if (layout_.given.size() == layout_.all.size()) return "CAST(NULL AS VARCHAR)";
  std::string marks(layout_.given.size(), kGivenMark);
  marks.resize(layout_.all.size(), kAbsentMark);
  return sql::QuoteString(marks);
}

std::string Batch::RowTime() const {
  return source_.has_commits() ? "made" : fmt::format("TIMESTAMPTZ '{}'", FormatTimestamp(time_));
}

std::string Batch::AsSequence(const std::string& value) const {
  return ConvertedSql(value, layout_.given_sequence.value(), layout_.sequence.value(),
                      layout_.has_sequence_terms ? MatchByPlace : MatchByName);
}

void Batch::KeepDate() const {
  sql::Composer query(request_.as_of.front());
  query << fmt::format("SELECT {} AS seq FROM (SELECT (", AsSequence("given")) << request_.as_of << ") AS given)";
  frames_.Keep("lakewake$as_of", *frames_.executor().Run(query.Finish()));
  if (frames_.HasRows("FROM lakewake$as_of WHERE seq IS NULL"))
    throw sql::StatementError("The value of AS OF is NULL.");
}

// All the source's columns, with `lakewake$del` and `lakewake$seq`.
void Batch::ComposeSourceRows(sql::Composer& query, sql::Tokens source) const {
  const bool has_condition = !request_.delete_when.empty();
  query << "SELECT *, coalesce((" << request_.delete_when << (has_condition ? "" : "FALSE") << ")::BOOLEAN, FALSE)";
  if (request_.decoded) query << "OR METADATA$IS_DELETE";
  if (source_.is_ordered()) {
    query << "OR METADATA$ACTION = 'DELETE'";
  } else if (!has_condition && source_.Gives("METADATA$ACTION")) {
    query << "OR if(METADATA$ACTION = 'DELETE', error('The source has rows whose METADATA$ACTION is DELETE. Say what "
             "to do with them: filter them, or APPLY AS DELETE WHEN.'), FALSE)";
  }
  query << "AS lakewake$del,";
  if (!request_.sequence.empty()) {
    ComposeSequence(query, request_.sequence);
  } else {
    query << (source_.has_commits() ? "METADATA$ORDINAL" : "0");
  }
  query << "AS lakewake$seq FROM" << source;
}

std::string Batch::DecodedLacks() const {
  std::vector<std::string> marks;
  marks.reserve(layout_.source_places.size());
  for (const size_t place : layout_.source_places) marks.push_back(fmt::format("METADATA$MARKS[{}]", place + 1));
  return fmt::format("CASE WHEN NOT lakewake$del THEN nullif(concat({}, '{}'), '{}') END", Join(marks, ", "),
                     std::string(layout_.all.size() - layout_.given.size(), kAbsentMark),
                     std::string(layout_.all.size(), kGivenMark));
}

// A query for the rows of `source`, with the columns of the batch.
void Batch::ComposeRows(sql::Composer& query, sql::Tokens source) const {
  std::vector<std::string> values;
  std::string names = Each(layout_.all) + ", seq, del";
  for (const size_t i : layout_.all) {
    if (i >= layout_.given.size()) {
      values.push_back(fmt::format("CAST(NULL AS {})", sql::SqlType(layout_.columns[i])));
      continue;
    }
    const Field& given = layout_.given_columns[i];
    std::string value = ConvertedSql(sql::QuoteName(given.name), given, layout_.columns[i]);
    if (std::ranges::count(layout_.became_text, i) > 0) value = RefusingLeadingZeros(value, given, layout_.columns[i]);
    const bool is_key = std::ranges::count(layout_.keys, i) > 0;
    values.push_back(is_key ? value : "CASE WHEN NOT lakewake$del THEN " + value + " END");
  }
  if (!request_.as_of.empty()) {
    values.emplace_back("(SELECT seq FROM lakewake$as_of)");
  } else {
    values.push_back(layout_.sequence ? AsSequence("lakewake$seq") : "lakewake$seq");
  }
  values.emplace_back("lakewake$del");
  const auto add = [&](const std::string& name, const std::string& value) {
    names += ", " + name;
    values.push_back(value);
  };
  if (request_.decoded) add("lacks", DecodedLacks());
  if (source_.has_commits()) add("made", "METADATA$COMMIT_TIMESTAMP");
  if (source_.is_ordered()) add("is_new", "METADATA$ACTION = 'INSERT'");
  query << fmt::format("FROM (SELECT {} FROM (", Join(values, ", "));
  ComposeSourceRows(query, source);
  query << fmt::format(")) AS batch({})", names);
}

void Batch::KeepRows() {
  sql::Composer query(request_.source.front());
  ComposeRows(query, request_.source);
  KeepAsBatch(*frames_.executor().Run(query.Finish()));
}

// The rows that remain of a key take the place of its delete. They are read as if the stream had inserted them.
void Batch::ReplaceDeletes() {
  sql::Composer inserts(request_.source.front());
  inserts << "(SELECT *, 'INSERT' AS METADATA$ACTION, false AS METADATA$ISUPDATE, NULL::VARCHAR AS METADATA$ROW_ID, "
             "NULL::BIGINT AS METADATA$COMMIT_VERSION, NULL::TIMESTAMPTZ AS METADATA$COMMIT_TIMESTAMP, 0 AS "
             "METADATA$ORDINAL FROM lakewake$remaining) AS"
          << request_.source.last(1);
  const sql::Tokens source = inserts.Finish();
  sql::Composer query(request_.source.front());
  query << fmt::format("SELECT DISTINCT r.* REPLACE (e.seq AS seq{}) FROM (",
                       source_.has_commits() ? ", e.made AS made" : "");
  ComposeRows(query, source.first(source.size() - 1));
  query << ") r JOIN lakewake$ended e ON " + Same(layout_.keys, "r", "e");
  frames_.Keep("lakewake$kept", *frames_.executor().Run(query.Finish()));
  RefuseAny(fmt::format("FROM lakewake$kept QUALIFY count(*) OVER (PARTITION BY {}) > 1", Each(layout_.keys)),
            "Two different rows have one key in the stream's table or view, after a third was deleted. Delete the "
            "extra rows there. One is");
  KeepAsBatch(*frames_.Run(fmt::format(
      "SELECT b.* FROM lakewake$batch b ANTI JOIN lakewake$kept k ON {} AND b.seq = k.seq UNION ALL FROM lakewake$kept",
      Same(layout_.keys, "b", "k"))));
}

void Batch::KeepAsBatch(sql::Result& result) {
  KeyCensus census(layout_.columns, layout_.keys);
  bool has_null_sequence = false;
  has_stream_deletes_ = false;
  is_narrow_ = layout_.given.size() < layout_.all.size();
  frames_.Keep("lakewake$batch", result, [&](const arrow::RecordBatch& rows) {
    census.Add(rows);
    has_null_sequence |= rows.GetColumnByName("seq")->null_count() > 0;
    if (source_.is_ordered())
      has_stream_deletes_ |= static_cast<const arrow::BooleanArray&>(*rows.GetColumnByName("is_new")).false_count() > 0;
    if (request_.decoded) is_narrow_ |= rows.GetColumnByName("lacks")->null_count() < rows.num_rows();
  });
  has_distinct_keys_ = !has_null_sequence && census.AreDistinct();
}

void Batch::Check() const {
  RefuseAny("FROM lakewake$batch WHERE seq IS NULL OR " + Each(layout_.keys, "{0} IS NULL", " OR "),
            layout_.sequence ? "A key or the sequence value is NULL in the row" : "A key is NULL in the row");
  RefuseAny(fmt::format("FROM (SELECT DISTINCT b.* FROM lakewake$batch b SEMI JOIN (SELECT {0}, seq FROM "
                        "lakewake$batch GROUP BY ALL HAVING count(*) > 1) USING ({0}, seq)) "
                        "QUALIFY count(*) OVER (PARTITION BY {0}, seq) > 1",
                        Each(layout_.keys)),
            RivalsProblem());
}

std::string_view Batch::RivalsProblem() const {
  return layout_.sequence ? "Two different rows have one key and one sequence value. One is"
                          : "Two different rows have one key, and nothing orders them. One is";
}

void Batch::RefuseAny(const std::string& rows, std::string_view problem) const {
  const auto show = [](const std::string& label, const std::string& column) {
    return fmt::format("{} || coalesce(left({}::VARCHAR, 90), 'NULL')", sql::QuoteString(label + " = "), column);
  };
  std::vector<std::string> parts;
  parts.reserve(layout_.given.size() + 1);
  for (const size_t i : layout_.given) parts.push_back(show(layout_.columns[i].name, fmt::format("c{}", i)));
  if (layout_.sequence && layout_.sequence_columns.empty()) parts.push_back(show("sequence", "seq"));
  const std::string query =
      fmt::format("SELECT concat_ws(', ', {}, if(del, 'a delete', NULL)) FROM ({}) LIMIT 1", Join(parts, ", "), rows);
  if (const BatchPtr found = frames_.Run(query)->Next(); found && found->num_rows() > 0)
    throw DataError(fmt::format("{} ({}). Nothing was written.", problem, ValueAt(*found->column(0), 0).text()));
}

}  // namespace lakewake::pipelines
