#include "lakewake/sql/statements/writes/copy/file_names.h"

#include <fmt/format.h>

#include <array>
#include <ranges>
#include <vector>

#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

constexpr auto kSourceFormatNames = std::to_array<std::string_view>({"csv", "json", "parquet"});

std::string ExtensionOf(std::string_view path) {
  const std::string_view name = FileName(path);
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : Lowercase(name.substr(dot + 1));
}

std::optional<SourceFormat> FormatOfExtension(std::string_view extension) {
  if (extension == "csv" || extension == "tsv") return SourceFormat::kCsv;
  if (extension == "json" || extension == "jsonl" || extension == "ndjson") return SourceFormat::kJson;
  if (extension == "parquet") return SourceFormat::kParquet;
  return std::nullopt;
}

}  // namespace

std::string_view NameOf(SourceFormat format) { return kSourceFormatNames.at(static_cast<size_t>(format)); }

SourceFormat ParseSourceFormat(std::string_view name) {
  for (size_t i = 0; i < kSourceFormatNames.size(); ++i) {
    if (EqualsIgnoringCase(name, kSourceFormatNames.at(i))) return static_cast<SourceFormat>(i);
  }
  throw StatementError(fmt::format("COPY has no format '{}'. Choose from: csv, json, parquet.", name));
}

std::optional<SourceFormat> FormatByEnding(std::string_view path) {
  if (const auto format = FormatOfExtension(ExtensionOf(path))) return format;
  if (CompressionByEnding(path) == "none") return std::nullopt;
  return FormatOfExtension(ExtensionOf(path.substr(0, path.rfind('.'))));
}

SourceFormat LikelyFormat(std::string_view path) {
  const std::vector<std::string> parts = Split(Lowercase(FileName(path)), '.');
  for (const std::string& extension : parts | std::views::drop(1) | std::views::reverse) {
    if (const auto format = FormatOfExtension(extension)) return *format;
  }
  return SourceFormat::kCsv;
}

std::string_view CompressionByEnding(std::string_view path) {
  const std::string extension = ExtensionOf(path);
  if (extension == "gz" || extension == "gzip") return "gzip";
  if (extension == "zst" || extension == "zstd") return "zstd";
  if (extension == "bz2") return "bz2";
  return extension == "lz4" ? "lz4" : "none";
}

std::string NewExportName(SourceFormat format, const std::string& compression) {
  const int64_t micros = Now().time_since_epoch().count();
  std::string time = FormatDateTime(micros / kMicrosPerSecond, 1, 'T');
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
  std::string name = fmt::format("data_{}_{:06}_{}.{}", time, micros % kMicrosPerSecond, RandomUuid(), NameOf(format));
  if (format != SourceFormat::kParquet && compression == "gzip") name += ".gz";
  if (format != SourceFormat::kParquet && compression == "zstd") name += ".zst";
  return name;
}

bool IsExportName(std::string_view path) {
  const std::string_view name = FileName(path);
  const std::vector<std::string> parts = Split(name.substr(0, name.find('.')), '_');
  return parts.size() == 4 && parts[0] == "data" && parts[1].size() == 15 && parts[2].size() == 6 && IsUuid(parts[3]);
}

}  // namespace lakewake::sql
