#include "lakewake/files/parquet/column_summary.h"

#include <arrow/type.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "lakewake/base/bytes.h"
#include "lakewake/base/text.h"
#include "lakewake/base/types.h"
#include "lakewake/files/avro/decoder.h"

namespace lakewake {
namespace {

// `plain` is in Parquet's plain encoding.
Literal DecodeStatistic(std::string plain, parquet::Type::type physical, const Field& field) {
  if (field.type->id() == arrow::Type::DECIMAL128) {
    if (physical != parquet::Type::FIXED_LEN_BYTE_ARRAY) std::ranges::reverse(plain);
    return {avro::DecimalText(plain, DecimalScale(*field.type))};
  }
  switch (physical) {
    case parquet::Type::FLOAT: return {double{LoadUnaligned<float>(plain.data())}};
    case parquet::Type::DOUBLE: return {LoadUnaligned<double>(plain.data())};
    case parquet::Type::BYTE_ARRAY:
    case parquet::Type::FIXED_LEN_BYTE_ARRAY: return {field.role == Field::Role::kUuid ? FormatUuid(plain) : plain};
    default: return {SignedLittleEndian(plain)};
  }
}

template <typename Physical>
void MergeAs(parquet::Statistics& sum, const parquet::Statistics& other) {
  using Typed = parquet::TypedStatistics<Physical>;
  static_cast<Typed&>(sum).Merge(static_cast<const Typed&>(other));
}

void MergeStatistics(parquet::Statistics& sum, const parquet::Statistics& other) {
  switch (sum.physical_type()) {
    case parquet::Type::BOOLEAN: MergeAs<parquet::BooleanType>(sum, other); break;
    case parquet::Type::INT32: MergeAs<parquet::Int32Type>(sum, other); break;
    case parquet::Type::INT64: MergeAs<parquet::Int64Type>(sum, other); break;
    case parquet::Type::FLOAT: MergeAs<parquet::FloatType>(sum, other); break;
    case parquet::Type::DOUBLE: MergeAs<parquet::DoubleType>(sum, other); break;
    case parquet::Type::BYTE_ARRAY: MergeAs<parquet::ByteArrayType>(sum, other); break;
    default: MergeAs<parquet::FLBAType>(sum, other);
  }
}

std::optional<ColumnSummary> Summarise(const parquet::FileMetaData& footer, int leaf, const Field& field) {
  ColumnSummary summary;
  std::shared_ptr<parquet::Statistics> sum;
  bool is_bounded = true;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
    const auto statistics = chunk->statistics();
    if (!statistics || !statistics->HasNullCount()) return std::nullopt;
    summary.bytes += chunk->total_compressed_size();
    summary.nulls += statistics->null_count();
    // Parquet leaves out the bounds of very long values.
    is_bounded = is_bounded && (statistics->HasMinMax() || statistics->num_values() == 0);
    if (sum) MergeStatistics(*sum, *statistics);
    if (!sum) sum = statistics;
  }
  if (sum && is_bounded && sum->HasMinMax()) {
    summary.low = DecodeStatistic(sum->EncodeMin(), sum->physical_type(), field);
    summary.high = DecodeStatistic(sum->EncodeMax(), sum->physical_type(), field);
  }
  return summary;
}

}  // namespace

std::vector<ColumnSummary> SummariseColumns(const parquet::FileMetaData& footer, const std::vector<Field>& fields) {
  std::vector<ColumnSummary> summaries;
  for (size_t column = 0; column < fields.size(); ++column) {
    if (!fields[column].children.empty()) continue;
    const int leaf = footer.schema()->ColumnIndex(*footer.schema()->group_node()->field(static_cast<int>(column)));
    if (auto summary = Summarise(footer, leaf, fields[column])) {
      summary->column = column;
      summaries.push_back(*std::move(summary));
    }
  }
  return summaries;
}

}  // namespace lakewake
