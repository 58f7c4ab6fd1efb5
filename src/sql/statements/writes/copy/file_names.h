// What the name of a file says about its contents, in any letter case.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lakewake::sql {

enum class SourceFormat : uint8_t { kCsv, kJson, kParquet };

// "csv", "json" or "parquet". The second throws StatementError for any other name.
std::string_view NameOf(SourceFormat format);
SourceFormat ParseSourceFormat(std::string_view name);

// By its last extension, not counting that of a compression.
std::optional<SourceFormat> FormatByEnding(std::string_view path);
// By any of its extensions, or else CSV.
SourceFormat LikelyFormat(std::string_view path);

// "gzip", "zstd", "bz2", "lz4" or "none"
std::string_view CompressionByEnding(std::string_view path);

// A name that no other export has. Such names sort by time, so COPY INTO loads the files in the order of their writing.
std::string NewExportName(SourceFormat format, const std::string& compression);
bool IsExportName(std::string_view path);

}  // namespace lakewake::sql
