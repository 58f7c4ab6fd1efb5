// COPY INTO 'folder' FROM, which writes a file of a new name each time. DuckDB's COPY ... TO does the writing.
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

#include "lakewake/base/text.h"
#include "lakewake/sql/relations/listing_columns.h"
#include "lakewake/sql/statements/parsers.h"
#include "lakewake/sql/statements/writes/copy/copy_options.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

// In the words of DuckDB's COPY ... TO, which refuses those that it does not know.
std::string WriterOptions(OptionTexts options, SourceFormat format) {
  if (auto nulls = options.extract("null_if"); nulls && !nulls.mapped().empty()) options["nullstr"] = nulls.mapped();
  options["format"] = {std::string(NameOf(format))};
  std::vector<std::string> parts;
  for (const auto& [name, values] : options) {
    if (values.empty() || (name == "header" && format != SourceFormat::kCsv)) continue;
    const std::string value = name.ends_with("format") && name != "format" ? AsStrptimeLayout(values[0]) : values[0];
    if (name.ends_with("format") && value.empty()) continue;
    parts.push_back(QuoteName(name) + ' ' + QuoteString(value));
  }
  return Join(parts, ", ");
}

void RequireLocalStep(const std::error_code& failure, const std::string& path) {
  if (failure) throw FileError(path, fmt::format("Cannot write '{}': {}.", path, failure.message()));
}

class ExportRows final : public WriteStatement {
 public:
  explicit ExportRows(TokenCursor& cursor) : origin_(cursor.Peek()) {
    cursor.Expect("COPY INTO");
    path_ = cursor.ExpectText("a table, or a path in quotes");
    cursor.Expect("FROM");
    const Tokens rest = cursor.rest();
    cursor.Accept("(") ? cursor.SkipToClosing() : void(cursor.ExpectName());
    source_ = rest.first(rest.size() - cursor.rest().size());
    while (!cursor.done()) {
      if (cursor.Accept("OVERWRITE")) {
        overwrites_ = cursor.ExpectFlag();
      } else if (cursor.Accept("HEADER")) {
        options_["header"] = {{cursor.ExpectFlag() ? "true" : "false"}};
      } else if (!AcceptFileFormat(cursor, options_)) {
        cursor.Fail("FILE_FORMAT, HEADER or OVERWRITE, each with = and its value");
      }
      cursor.Accept(",");
    }
  }

  BoundStatement Bind(const Binder& binder) const override {
    binder.access().RequireAdministrator("COPY");
    return {[this](const Executor& executor) { return Run(executor); }};
  }

  DataFlow Flow() const override { return {.from_items = {source_}}; }

 private:
  Outcome Run(const Executor& executor) const {
    const std::string location = NormalizeLocation(executor.Text(path_));
    const OptionTexts options = TextsOf(executor, options_);
    const auto text = [&options](const char* name) { return options.contains(name) ? options.at(name).at(0) : ""; };
    const auto info = executor.context().transaction().warehouse().storage()->Stat(location);
    const bool is_file = info ? !info->is_folder : FormatByEnding(location) && !executor.Text(path_).ends_with('/');
    if (is_file && info && !overwrites_)
      throw FileError(location, fmt::format("'{}' exists. Name a folder, or give OVERWRITE = TRUE.", location));
    if (!is_file && overwrites_)
      throw StatementError("OVERWRITE replaces one file. In a folder, each export gets a file of its own.");
    SourceFormat format = is_file ? LikelyFormat(location) : SourceFormat::kCsv;
    if (options.contains("format")) format = ParseSourceFormat(text("format"));
    const std::string path =
        is_file ? location : JoinPath(location, NewExportName(format, Lowercase(text("compression"))));

    std::error_code failure;
    if (!IsRemote(path)) std::filesystem::create_directories(ParentFolder(path), failure);
    RequireLocalStep(failure, path);
    // Whoever loads the folder passes over a hidden file, and so never sees half of one.
    const bool is_hidden = !is_file && !IsRemote(path);
    const std::string written = is_hidden ? JoinPath(location, '.' + std::string(FileName(path))) : path;
    Composer copy(origin_);
    copy << "COPY (FROM" << source_
         << fmt::format(") TO {} ({}, WRITE_EMPTY_FILE {})", QuoteString(written), WriterOptions(options, format),
                        is_file);
    const int64_t count = ValueAt(*executor.Run(copy.Finish())->Collect().at(0)->column(0), 0).integer();
    if (is_hidden && count > 0) std::filesystem::rename(written, path, failure);
    RequireLocalStep(failure, path);
    return {MakeBatch({TextColumn("file"), NumberColumn("rows_unloaded")},
                      is_file || count > 0 ? Rows{{{path}, {count}}} : Rows())};
  }

  Token origin_;
  TextValue path_;
  Tokens source_;
  GivenOptions options_;
  bool overwrites_ = false;
};

}  // namespace

StatementPtr ParseExport(TokenCursor& cursor) { return std::make_unique<ExportRows>(cursor); }

}  // namespace lakewake::sql
