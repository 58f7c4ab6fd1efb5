#include "lakewake/sql/statements/writes/copy/source_files.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "lakewake/base/text.h"
#include "lakewake/sql/relations/listing_columns.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

void KeepMatching(const Executor& executor, const Token& origin, const std::string& pattern, FileListing& listing) {
  arrow::StringBuilder names;
  for (const ListedFile& file : listing.files) Check(names.Append(listing.Below(file.path)));
  const BatchPtr frame = arrow::RecordBatch::Make(arrow::schema({TextColumn("name")}), std::ssize(listing.files),
                                                  {Unwrap(names.Finish())});
  executor.context().AddFrame("lakewake$names", std::make_shared<const BatchStore>(std::vector{frame}));
  Composer query(origin);
  query << fmt::format("SELECT regexp_full_match(name, {}) FROM lakewake$names",
                       QuoteString(WithSingleBackslashes(pattern)));
  std::vector<bool> matches;
  for (const auto rows = executor.Run(query.Finish()); const BatchPtr batch = rows->Next();) {
    for (const auto is_match : static_cast<const arrow::BooleanArray&>(*batch->columns()[0]))
      matches.push_back(is_match.value_or(false));
  }
  std::vector<ListedFile> kept;
  for (size_t i = 0; i < listing.files.size(); ++i) {
    if (matches.at(i)) kept.push_back(std::move(listing.files[i]));
  }
  if (kept.empty() && !listing.files.empty()) {
    executor.context().Warn(fmt::format("PATTERN matches no file. It must match the whole of a path such as '{}'.",
                                        listing.Below(listing.files[0].path)));
  }
  listing.files = std::move(kept);
}

// A folder of CSV files often has a JSON file that describes them.
SourceFormat FormatOfFolder(const FileListing& listing) {
  std::set<SourceFormat> formats;
  for (const ListedFile& file : listing.files) {
    if (const auto format = FormatByEnding(file.path)) formats.insert(*format);
    if (formats.contains(SourceFormat::kCsv)) return SourceFormat::kCsv;
  }
  if (formats.size() > 1)
    throw StatementError(
        fmt::format("'{}' holds both JSON and Parquet files. Give the FORMAT to load.", listing.folder));
  return formats.empty() ? SourceFormat::kCsv : *formats.begin();
}

// A link such as `latest.csv` would give the rows of its file a second time.
void LeaveOutSecondNames(SourceFiles& source) {
  std::vector<ListedFile>& files = source.listing.files;
  if (std::ranges::none_of(files, [](const ListedFile& file) { return file.info.is_link; })) return;
  std::set<std::string> chosen;
  for (const ListedFile& file : files) {
    if (!file.info.is_link) chosen.insert(file.path);
  }
  std::erase_if(files, [&](const ListedFile& file) {
    if (!file.info.is_link || !chosen.contains(OneSpellingOf(file.path))) return false;
    source.left_out.push_back({file.path, "It is a link to another of the files."});
    return true;
  });
}

void WarnOfLeftOut(StatementContext& context, const SourceFiles& source) {
  if (source.left_out.empty()) return;
  const LeftOutFile& first = source.left_out.front();
  const int64_t others = std::ssize(source.left_out) - 1;
  context.Warn(fmt::format("Left out '{}'{}. {}", first.path, others > 0 ? " and " + Count(others, "other file") : "",
                           first.reason));
}

}  // namespace

SourceFiles FindSourceFiles(const Executor& executor, const Token& origin, const std::string& path,
                            const ReadOptions& options, const std::optional<std::string>& pattern) {
  const StoragePtr storage = executor.context().transaction().warehouse().storage();
  std::string location = NormalizeLocation(path);
  // An object store can have a file and a folder of one name, and then the slash tells which is meant.
  if (IsRemote(location) && path.ends_with('/') && storage->Stat(location + '/')) location += '/';
  SourceFiles source{ListFiles(*storage, location), options.format};
  FileListing& listing = source.listing;
  try {
    if (pattern) KeepMatching(executor, origin, *pattern, listing);
  } catch (const DataError& error) {
    throw StatementError(fmt::format("PATTERN takes a regular expression, such as '.*[.]csv': {}", error.what()));
  }
  if (listing.kind == FileListing::Kind::kFolder && !pattern) {
    if (!source.format) source.format = FormatOfFolder(listing);
    std::erase_if(listing.files, [&source](const ListedFile& file) {
      if (FormatByEnding(file.path) == source.format) return false;
      source.left_out.push_back(
          {file.path,
           fmt::format("It is not named as a {} file. To load it, name it or give a pattern that matches it.",
                       Uppercase(NameOf(source.format.value())))});
      return true;
    });
  }
  LeaveOutSecondNames(source);
  for (const std::string& link : listing.linked_folders)
    source.left_out.push_back({link, "It is a link to a folder. To load that folder, name it."});
  WarnOfLeftOut(executor.context(), source);
  return source;
}

std::map<std::string, std::optional<std::string>> ValuesInFolders(std::string_view path) {
  std::map<std::string, std::optional<std::string>> values;
  if (path.find('=') == std::string_view::npos) return values;
  std::vector<std::string> folders = Split(path, '/');
  folders.pop_back();
  for (const std::string& folder : folders) {
    const size_t sign = folder.find('=');
    if (sign == std::string::npos) continue;
    const std::string value = folder.substr(sign + 1);
    const bool is_null = value == "__HIVE_DEFAULT_PARTITION__";
    values[PercentDecode(folder.substr(0, sign))] = is_null ? std::nullopt : std::optional(PercentDecode(value));
  }
  return values;
}

}  // namespace lakewake::sql
