#include "lakewake/sql/statements/writes/copy/csv_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/statements/writes/copy/header_signs.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

constexpr size_t kRecordsLookedAt = 50;

int64_t FilledFields(const CsvRecord& record) {
  return std::ranges::count_if(record.fields, [](const CsvField& field) { return !Trim(field.text).empty(); });
}

// The file's first records, if it has a certain delimiter.
struct DelimiterTrial {
  CsvDialect dialect;
  std::vector<CsvRecord> records;  // Without blank ones.
  size_t first = 0;                // The header or the first row. Any before it are a title.
  int64_t names = 0;               // Of columns, in that record.
  int64_t fitting = 0;             // Records that have a field for each column.
  int64_t stray_quotes = 0;

  // Higher is better.
  auto Evidence() const { return std::tuple(names, fitting, -stray_quotes); }
  size_t width() const { return records.empty() ? 0 : records[first].fields.size(); }
};

class LayoutFinder {
 public:
  LayoutFinder(TextFile& file, const ColumnChoice& choice, const ReadOptions& options)
      : file_(file), choice_(choice), options_(options), layout_{options.dialect} {}

  CsvLayout Find(std::string_view path) {
    delimiters_ = {",", ";", "\t", "|"};
    if (options_.text_formats.has_decimal_commas) std::erase(delimiters_, ",");
    if (Lowercase(FileName(path)).find(".tsv") != std::string::npos) delimiters_ = {"\t"};
    if (!options_.dialect.delimiter.empty()) delimiters_ = {options_.dialect.delimiter};
    layout_.dialect.delimiter = delimiters_[0];

    for (int64_t line = 0; line < options_.skipped_lines && PeekRecord(); ++line) file_.Consume(record_.length);
    TakeHint();
    std::vector<DelimiterTrial> trials = TryDelimiters();
    while (trials[0].records.empty() && file_.Extend()) trials = TryDelimiters();
    if (trials[0].records.empty()) return layout_;
    if (trials.size() > 1 && trials[0].names == 0 && trials[0].fitting > 0 &&
        trials[1].Evidence() == trials[0].Evidence()) {
      throw DataError(
          fmt::format("Its lines fit the table whether they are split at '{}' or at '{}'. Give its DELIMITER.",
                      trials[0].dialect.delimiter, trials[1].dialect.delimiter));
    }
    Adopt(trials[0]);
    return layout_;
  }

 private:
  bool PeekRecord() {
    while (!ReadCsvRecord(file_.window(), file_.is_at_end(), layout_.dialect, record_)) {
      if (!file_.Extend()) return false;
    }
    return true;
  }

  // Excel reads a first line like `sep=;`.
  void TakeHint() {
    if (!PeekRecord() || record_.text.size() != 5 || !EqualsIgnoringCase(record_.text.substr(0, 4), "sep=")) return;
    if (delimiters_.size() > 1) delimiters_ = {std::string(record_.text.substr(4))};
    file_.Consume(record_.length);
    layout_.starts_plainly = false;
  }

  int64_t NamesIn(const CsvRecord& record) const {
    if (options_.has_header == false) return 0;
    return std::ranges::count_if(record.fields,
                                 [this](const CsvField& field) { return choice_.Find(field.text).has_value(); });
  }

  // A separator at the end of each line makes a last field that is empty. After a single value it may be part of that.
  std::optional<std::vector<size_t>> PlacesFor(const CsvRecord& record) const {
    auto places = choice_.ByPosition(record.fields.size());
    const bool has_spare = record.fields.size() > 2 && record.fields.back().text.empty();
    return places || !has_spare ? places : choice_.ByPosition(record.fields.size() - 1);
  }

  // A header below a title must be beyond doubt, and the lines above it must not look like rows.
  size_t FirstAfterTitle(const std::vector<CsvRecord>& records) const {
    int64_t most_filled = 0;
    size_t most_fields = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      const int64_t filled = FilledFields(records[i]);
      if (filled > 1 && NamesIn(records[i]) == filled)
        return std::cmp_less(most_fields, filled) || most_filled * 2 <= filled ? i : 0;
      most_filled = std::max(most_filled, filled);
      most_fields = std::max(most_fields, records[i].fields.size());
    }
    return 0;
  }

  DelimiterTrial Try(const std::string& delimiter) const {
    DelimiterTrial trial{options_.dialect};
    trial.dialect.delimiter = delimiter;
    CsvRecord record;
    for (std::string_view rest = file_.window();
         trial.records.size() < kRecordsLookedAt && ReadCsvRecord(rest, file_.is_at_end(), trial.dialect, record);
         rest.remove_prefix(record.length)) {
      if (record.is_blank()) continue;
      trial.records.push_back(record);
      // A first line of nothing but names needs no further evidence.
      if (trial.records.size() == 1 && record.fields.size() > 1 && NamesIn(record) == std::ssize(record.fields)) break;
    }
    if (trial.records.empty()) return trial;
    trial.first = FirstAfterTitle(trial.records);
    trial.names = NamesIn(trial.records[trial.first]);
    // A delimiter that does not occur would fit any file to a table of one column.
    if (trial.width() > 1)
      trial.fitting =
          std::ranges::count_if(trial.records, [this](const CsvRecord& one) { return PlacesFor(one).has_value(); });
    for (const CsvField& field : trial.records[trial.first].fields)
      trial.stray_quotes += std::ranges::count(field.text, '"');
    if (trial.records[trial.first].flaw != CsvRecord::Flaw::kNone) ++trial.stray_quotes;
    return trial;
  }

  // The best comes first.
  std::vector<DelimiterTrial> TryDelimiters() const {
    std::vector<DelimiterTrial> trials;
    for (const std::string& delimiter : delimiters_) {
      const DelimiterTrial& trial = trials.emplace_back(Try(delimiter));
      if (trial.names > 1 && std::cmp_equal(trial.names, trial.width())) return {trial};
    }
    std::ranges::stable_sort(trials, std::greater(),
                             [](const DelimiterTrial& trial) { return std::pair(trial.Evidence(), trial.width()); });
    return trials;
  }

  std::vector<size_t> PlacesOfHeader(const CsvRecord& header) const {
    if (!IsValidText(header.text)) throw DataError(kInvalidTextProblem);
    std::vector<std::string> names;
    for (const CsvField& field : header.fields) names.push_back(field.text);
    while (Trim(names.back()).empty()) names.pop_back();
    if (Trim(names[0]).empty())
      return choice_.ByName(names, "If that is the index of a data frame, write the file with index=False.");
    if (NamesIn(header) * 2 > std::ssize(names)) return choice_.ByName(names, kExtraColumnAdvice);
    return choice_.ByName(names,
                          fmt::format("{} If its first line is no header, give HEADER false.", kExtraColumnAdvice));
  }

  int64_t LineOf(const CsvRecord& record) const {
    return file_.line() + std::count(file_.window().data(), record.text.data(), '\n');
  }

  // A line of names below lines that look like rows.
  void RefuseLateHeader(const std::vector<CsvRecord>& records) const {
    const auto header = std::ranges::find_if(records, [this](const CsvRecord& record) {
      return record.fields.size() > 1 && NamesIn(record) == std::ssize(record.fields);
    });
    if (header == records.end()) return;
    const int64_t above = LineOf(*header) - 1;
    throw DataError(fmt::format(
        "Line {} has the names of the columns. If it is the header, give SKIP {}. If it is a row, give HEADER false.",
        above + 1, above));
  }

  // Lines with a single value may be a title, and then the first fuller line may be the header.
  void DoubtRowBelowTitle(std::span<const CsvRecord> records) {
    const auto full = std::ranges::find_if(records, [](const CsvRecord& record) { return FilledFields(record) > 1; });
    if (full == records.begin() || full == records.end()) return;
    const FirstLine line = JudgeFirstLine({full, records.end()}, choice_.columns, layout_.places);
    if (line == FirstLine::kLikeHeader)
      throw DataError(fmt::format(
          "Line {0} looks like a header, but names no column of the table. Give SKIP {0} to start below it and fill "
          "the columns by position, or HEADER false to load every line as a row.",
          LineOf(*full)));
    if (line == FirstLine::kUnknown)
      layout_.doubt += fmt::format("If line {0} is a header below a title, give SKIP {0}. ", LineOf(*full));
  }

  void DoubtFirstRow(std::span<const CsvRecord> records) {
    const FirstLine first = JudgeFirstLine(records, choice_.columns, layout_.places);
    if (first == FirstLine::kLikeHeader)
      throw DataError(
          "Its first line looks like a header, but names no column of the table. Give HEADER true to leave that line "
          "out and fill the columns by position, or HEADER false to load it as a row. If the file has its columns in "
          "another order than the table, also list the table's columns in the file's order.");
    if (first == FirstLine::kUnknown) layout_.doubt = "If the first line is a header, give HEADER true. ";
    DoubtRowBelowTitle(records);
    if (!layout_.doubt.empty()) layout_.doubt += "Otherwise, give HEADER false.";
  }

  std::vector<size_t> PlacesOfRow(const CsvRecord& row) const {
    if (const auto places = PlacesFor(row)) return *places;
    if (!IsValidText(row.text)) throw DataError(kInvalidTextProblem);
    const bool is_short = row.fields.size() < choice_.listed.size();
    const bool is_allowed = is_short ? options_.pads_short_lines : !options_.dialect.is_strict;
    return is_allowed ? choice_.listed : choice_.RequireByPosition(row.fields.size());
  }

  void Adopt(const DelimiterTrial& trial) {
    // A first row that does not fit is only one bad row, if most of the others do.
    const CsvRecord& first = trial.records[trial.first];
    const auto fits = [this](const CsvRecord& record) { return PlacesFor(record).has_value(); };
    const bool mostly_fits = std::ranges::count_if(trial.records, fits) * 2 > std::ssize(trial.records);
    layout_.dialect = trial.dialect;
    layout_.has_header = options_.has_header.value_or(trial.names > 0);
    if (trial.names > 0) {
      layout_.places = PlacesOfHeader(first);
      layout_.dialect.has_spaced_delimiter =
          first.fields.size() > 1 && std::ranges::all_of(first.fields | std::views::drop(1), [](const CsvField& name) {
            return name.text.starts_with(' ');
          });
    } else {
      layout_.places = PlacesOfRow(mostly_fits ? *std::ranges::find_if(trial.records, fits) : first);
      RefuseLateHeader(trial.records);
      if (!options_.has_header && options_.skipped_lines == 0) DoubtFirstRow(trial.records);
    }
    layout_.line_end = std::string_view(first.text.data(), first.length).substr(first.text.size());
    for (size_t i = 0; i < trial.first && layout_.title.empty(); ++i) {
      if (FilledFields(trial.records[i]) > 0) layout_.title = trial.records[i].text;
    }
    const size_t above = first.text.data() - file_.window().data();
    layout_.starts_plainly &= above == 0;
    if (layout_.has_header) file_.Consume(above + first.length);
  }

  TextFile& file_;
  const ColumnChoice& choice_;
  const ReadOptions& options_;
  std::vector<std::string> delimiters_;  // The likeliest first.
  CsvLayout layout_;
  CsvRecord record_;
};

}  // namespace

CsvLayout FindLayout(TextFile& file, std::string_view path, const ColumnChoice& choice, const ReadOptions& options) {
  return LayoutFinder(file, choice, options).Find(path);
}

}  // namespace lakewake::sql
