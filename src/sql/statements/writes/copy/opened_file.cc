#include "lakewake/sql/statements/writes/copy/opened_file.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <map>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/files/arrow_file.h"
#include "lakewake/files/calendar/legacy_values.h"
#include "lakewake/sql/statements/writes/copy/csv_rows.h"
#include "lakewake/sql/statements/writes/copy/json_rows.h"
#include "lakewake/sql/statements/writes/copy/pandas_index.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

std::string CharacterSql(char character) { return QuoteString(std::string(character == '\0' ? 0 : 1, character)); }

std::string AsArguments(const std::map<std::string, std::string>& options) {
  std::string arguments;
  for (const auto& [name, value] : options) arguments += fmt::format(", {} = {}", QuoteName(name), QuoteString(value));
  return arguments;
}

class SourceFileOpener {
 public:
  SourceFileOpener(const LoadRequest& request, size_t number)
      : request_(request), options_(request.options), path_(request.file(number).path), choice_(request.columns) {
    opened_.number = number;
    opened_.shape.format = request.source.format ? *request.source.format : LikelyFormat(path_);
    FindPathValues();
  }

  OpenedFile Open(bool must_parse) {
    if (opened_.shape.format != SourceFormat::kCsv && !options_.csv_option.empty()) {
      throw StatementError(fmt::format("The option {} is for CSV files, and '{}' is read as {}.",
                                       Uppercase(options_.csv_option), path_, NameOf(opened_.shape.format)));
    }
    if (opened_.shape.format != SourceFormat::kJson && options_.keeps_json_whole) {
      throw StatementError(fmt::format("The option RECORDS is for JSON files, and '{}' is read as {}.", path_,
                                       NameOf(opened_.shape.format)));
    }
    const FilePtr file = request_.storage.Open(path_);
    if (file->size() == 0) {
      opened_.has_rows = false;
    } else if (opened_.shape.format == SourceFormat::kParquet) {
      OpenParquet(file);
    } else {
      const std::string compression(options_.compression.empty() ? CompressionByEnding(path_) : options_.compression);
      TextFile text(file, compression, options_.encoding);
      opened_.shape.format == SourceFormat::kJson ? ParseJson(text) : OpenCsv(text, compression, must_parse);
    }
    for (const auto& [place, value] : path_values_) {
      if (std::ranges::count(opened_.shape.places, place) > std::ranges::count(opened_.shape.gap_places, place))
        continue;
      opened_.shape.path_places.push_back(place);
      opened_.path_values.push_back(value);
    }
    return std::move(opened_);
  }

 private:
  void FindPathValues() {
    if (options_.reads_folder_names != false) {
      const std::string_view part = options_.reads_folder_names ? path_ : request_.source.listing.Below(path_);
      for (const auto& [key, value] : ValuesInFolders(part)) {
        const std::optional<size_t> place = choice_.Find(key);
        if (!place || !choice_.IsListed(*place)) continue;
        // Some writers name the folder of missing values NULL, but in a text column that is a value like any other.
        const bool is_null = value == "NULL" && choice_.columns[*place].type->id() != arrow::Type::STRING;
        path_values_[*place] = is_null ? std::nullopt : value;
      }
    }
    if (!options_.file_name_column.empty()) path_values_[choice_.Find(options_.file_name_column).value()] = path_;
    for (const auto& [place, value] : path_values_) choice_.in_path.push_back(place);
  }

  void OpenParquet(const FilePtr& file) {
    const auto footer = parquet::ParquetFileReader::Open(AsArrowFile(file))->metadata();
    const parquet::schema::GroupNode& root = *footer->schema()->group_node();
    const PandasIndex index = PandasIndexOf(*footer);
    const auto is_read = [&](const std::string& name) { return !index.nameless.contains(name) || choice_.Find(name); };
    std::vector<std::string> names;
    for (int i = 0; i < root.field_count(); ++i) {
      if (is_read(root.field(i)->name())) names.push_back(root.field(i)->name());
    }
    opened_.shape.places = choice_.ByName(names, kExtraColumnAdvice);
    auto place = opened_.shape.places.begin();
    for (int i = 0; i < root.field_count(); ++i) {
      opened_.shape.stored_names.push_back(is_read(root.field(i)->name()) ? fmt::format("c{}", *place++)
                                                                          : fmt::format("unread{}", i));
    }
    if (index.range) FillFromRange(*index.range, footer->num_rows());
    opened_.shape.stored_layout = footer->schema()->ToString();
    opened_.shape.reader_arguments = AsArguments(options_.passed_on);
    opened_.has_rows = footer->num_rows() > 0;
    RefuseJulianDates(*footer);
  }

  void FillFromRange(const PandasIndex::Range& range, int64_t rows) {
    const auto place = choice_.Find(range.name);
    if (!place || !choice_.IsListed(*place) || opened_.shape.Fills(*place) || path_values_.contains(*place)) return;
    if (!range.HasLength(rows)) {
      throw DataError(
          fmt::format("It describes the index '{}' of a data frame with other rows than its own. Write it "
                      "after reset_index(), or list the columns that it has.",
                      range.name));
    }
    opened_.shape.places.push_back(*place);
    opened_.shape.index_sql = fmt::format("{} + {} * file_row_number", range.start, range.step);
  }

  // DuckDB's reader ignores the calendar that Spark and Hive declare.
  void RefuseJulianDates(const parquet::FileMetaData& footer) const {
    const auto is_about_calendar = [](const std::string& key) {
      return key.starts_with("org.apache.spark") || key.starts_with("writer.date");
    };
    const auto& notes = footer.key_value_metadata();
    if (!notes || std::ranges::none_of(notes->keys(), is_about_calendar)) return;
    if (const auto column = FindRebasedColumn(request_.storage, path_)) {
      throw UnsupportedError(fmt::format(
          "Column '{}' of '{}' has old dates or timestamps in the legacy Julian calendar, which COPY would shift. "
          "Rewrite the file with Spark's rebase modes set to CORRECTED, or read it as part of its table.",
          *column, path_));
    }
  }

  void OpenCsv(TextFile& text, const std::string& compression, bool must_parse) {
    const CsvLayout layout = FindLayout(text, path_, choice_, options_);
    opened_.shape.places = layout.places;
    opened_.title = layout.title;
    opened_.doubt = layout.doubt;
    opened_.has_rows = !layout.places.empty() && !(text.window().empty() && text.is_at_end());
    if (!opened_.has_rows) return;
    const bool escapes_null = std::ranges::any_of(options_.nulls, [&layout](const std::string& null) {
      return null.find(layout.dialect.escape) != std::string::npos;
    });
    // DuckDB loses some of the rows that end in a comment, and refuses MySQL's \N beside its escape character.
    const bool suits_duckdb = text.is_utf8() && layout.starts_plainly && !options_.nulls.empty() && !escapes_null &&
                              layout.dialect.comment == '\0' && !layout.dialect.has_spaced_delimiter &&
                              (compression == "none" || compression == "gzip");
    if (suits_duckdb && !must_parse) {
      opened_.shape.reader_arguments = CsvArguments(layout, compression);
      opened_.shape.stored_layout = layout.line_end;
      for (const size_t place : layout.places) opened_.shape.stored_names.push_back(fmt::format("c{}", place));
      // Only parsing shows whether the file's dates agree on their order.
      if (options_.passed_on.empty()) opened_.shape.day_order = DayOrder::kInDoubt;
      return;
    }
    TextRows rows = StartParsing(layout.places, /*keeps_nesting=*/false);
    opened_.empty_lines = ReadCsvRows(text, layout, choice_.columns, options_, rows);
    FinishParsing(rows);
  }

  std::string CsvArguments(const CsvLayout& layout, const std::string& compression) const {
    std::vector<std::string> columns;
    for (const size_t place : layout.places)
      columns.push_back(QuoteString(choice_.columns[place].name) + ": 'VARCHAR'");
    std::vector<std::string> nulls;
    for (const std::string& text : options_.nulls) nulls.push_back(QuoteString(text));
    std::map<std::string, std::string> others = options_.passed_on;
    for (const char* name : {"buffer_size", "max_line_size", "maximum_line_size", "parallel"}) {
      if (options_.tuning.contains(name)) others[name] = options_.tuning.at(name);
    }
    const CsvDialect& dialect = layout.dialect;
    return fmt::format(
        ", auto_detect = false, columns = {{{}}}, compression = {}, delim = {}, quote = {}, escape = {}, comment = '', "
        "strict_mode = {}, skip = {}, header = {}, nullstr = [{}], allow_quoted_nulls = {}, null_padding = {}{}",
        Join(columns, ", "), QuoteString(compression), QuoteString(dialect.delimiter), CharacterSql(dialect.quote),
        CharacterSql(dialect.escape), dialect.is_strict, options_.skipped_lines, layout.has_header, Join(nulls, ", "),
        options_.has_quoted_nulls, options_.pads_short_lines, AsArguments(others));
  }

  void ParseJson(TextFile& text) {
    TextRows rows = StartParsing(choice_.listed, /*keeps_nesting=*/true);
    opened_.shape.places = ReadJsonRows(text, choice_, options_.keeps_json_whole, rows);
    // Rows that are all `{}` still need a column to be counted by.
    if (opened_.shape.places.empty() && path_values_.empty()) opened_.shape.places = {choice_.listed.at(0)};
    for (const size_t place : opened_.shape.places) {
      if (rows.WasLacking(place)) opened_.shape.gap_places.push_back(place);
    }
    FinishParsing(rows);
  }

  TextRows StartParsing(const std::vector<size_t>& places, bool keeps_nesting) const {
    if (!options_.passed_on.empty()) {
      throw UnsupportedError(fmt::format("COPY cannot read '{}' with the option {}. Check its name, or leave it out.",
                                         path_, Uppercase(options_.passed_on.begin()->first)));
    }
    return {choice_.columns, places, keeps_nesting, opened_.number, options_.on_error};
  }

  void FinishParsing(TextRows& rows) {
    opened_.frame = rows.Finish();
    opened_.has_rows = opened_.frame->size() > 0;
    opened_.shape.is_parsed = true;
    opened_.shape.day_order = rows.day_order();
  }

  const LoadRequest& request_;
  const ReadOptions& options_;
  const std::string& path_;
  ColumnChoice choice_;
  std::map<size_t, std::optional<std::string>> path_values_;
  OpenedFile opened_;
};

}  // namespace

bool FileShape::Fills(size_t place) const {
  return std::ranges::count(places, place) + std::ranges::count(path_places, place) > 0;
}

OpenedFile OpenSourceFile(const LoadRequest& request, size_t number, bool must_parse) {
  return lakewake::Reading(request.file(number).path,
                           [&] { return SourceFileOpener(request, number).Open(must_parse); });
}

}  // namespace lakewake::sql
