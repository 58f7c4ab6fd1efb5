#include "lakewake/files/parquet/statistics.h"

#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>

#include "lakewake/base/bytes.h"

namespace lakewake::pages {
namespace {

Literal ToBound(const std::string& bytes, const parquet::ColumnDescriptor& column) {
  if (column.physical_type() == parquet::Type::BYTE_ARRAY) return {bytes};
  if (bytes.empty() || bytes.size() > sizeof(int64_t)) return {};
  return {column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY ? SignedBigEndian(bytes)
                                                                        : SignedLittleEndian(bytes)};
}

std::vector<BoundedRows> ReadPageIndex(const std::string& bounds_bytes, const std::string& offsets_bytes,
                                       const parquet::ColumnDescriptor& column, RowRange rows) {
  const auto properties = parquet::default_reader_properties();
  const auto index = parquet::ColumnIndex::Make(column, bounds_bytes.data(), std::ssize(bounds_bytes), properties);
  const auto offsets = parquet::OffsetIndex::Make(offsets_bytes.data(), std::ssize(offsets_bytes), properties);
  std::vector<BoundedRows> pages;
  for (const parquet::PageLocation& location : offsets->page_locations()) {
    const size_t page = pages.size();
    const int64_t begin = rows.begin + std::clamp<int64_t>(location.first_row_index, 0, std::ssize(rows));
    if (page > 0) pages.back().rows.end = begin;
    const bool has_nulls = !index->has_null_counts() || index->null_counts().at(page) != 0;
    pages.push_back(
        {{begin, rows.end},
         {ToBound(index->encoded_min_values().at(page), column), ToBound(index->encoded_max_values().at(page), column),
          has_nulls, !index->null_pages().at(page)}});
  }
  return pages;
}

}  // namespace

std::vector<BoundedRows> ReadBounds(const File& file, const parquet::ColumnChunkMetaData& chunk,
                                    const parquet::ColumnDescriptor& column, RowRange rows) {
  // This also rules out the writers whose statistics are known to be wrong.
  if (column.physical_type() == parquet::Type::INT96 || !chunk.is_stats_set()) return {};
  const auto bounds_at = chunk.GetColumnIndexLocation();
  const auto offsets_at = chunk.GetOffsetIndexLocation();
  if (bounds_at && offsets_at) {
    return ReadPageIndex(file.Read(bounds_at->offset, bounds_at->length),
                         file.Read(offsets_at->offset, offsets_at->length), column, rows);
  }
  const auto statistics = chunk.statistics();
  Bounds bounds;
  if (statistics->HasMinMax())
    bounds = {ToBound(statistics->EncodeMin(), column), ToBound(statistics->EncodeMax(), column)};
  if (statistics->HasNullCount()) {
    bounds.may_have_nulls = statistics->null_count() != 0;
    bounds.may_have_values = statistics->null_count() != std::ssize(rows);
  }
  return {{rows, std::move(bounds)}};
}

}  // namespace lakewake::pages
