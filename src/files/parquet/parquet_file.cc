#include <arrow/record_batch.h>
#include <fmt/core.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <span>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/files/arrow_file.h"
#include "lakewake/files/calendar/rebasing.h"
#include "lakewake/files/parquet/bloom_probe.h"
#include "lakewake/files/parquet/paged_column.h"
#include "lakewake/files/parquet/statistics.h"
#include "lakewake/files/sequential_columns.h"
#include "lakewake/files/variant_columns.h"

namespace lakewake {
namespace {

using parquet::arrow::SchemaField;

parquet::ReaderProperties FileProperties() {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 * kKiB);
  return properties;
}

parquet::ArrowReaderProperties ArrowProperties() {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(false);
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return properties;
}

std::shared_ptr<parquet::FileMetaData> ReadFooter(const FilePtr& file) {
  if (file->size() >= 4 && file->Read(file->size() - 4, 4) == "PARE") {
    throw UnsupportedError("It uses Parquet encryption, which is not supported.");
  }
  auto footer = parquet::ParquetFileReader::Open(AsArrowFile(file), FileProperties())->metadata();
  if (footer->is_encryption_algorithm_set())
    throw UnsupportedError("It uses Parquet encryption, which is not supported.");
  return footer;
}

void AddAllLeaves(const SchemaField& stored, std::vector<int>& leaves) {
  if (stored.is_leaf()) leaves.push_back(stored.column_index);
  for (const SchemaField& child : stored.children) AddAllLeaves(child, leaves);
}

// Leaves out the fields of structs that nobody asked for. A struct keeps at least one, which tells where it is null.
void AddNeededLeaves(const SchemaField& stored, const Field& wanted, std::vector<int>& leaves) {
  const size_t before = leaves.size();
  if (stored.field->type()->id() == arrow::Type::STRUCT && wanted.role != Field::Role::kVariant) {
    const arrow::FieldVector& fields = stored.field->type()->fields();
    for (const Field& child : wanted.children) {
      if (const auto index = FindStored(fields, child, {})) AddNeededLeaves(stored.children.at(*index), child, leaves);
    }
  }
  if (leaves.size() == before) AddAllLeaves(stored, leaves);
}

// In the order in which Arrow's reader gives them.
std::vector<int> NeededLeaves(const SchemaField& stored, const Field& wanted) {
  std::vector<int> leaves;
  AddNeededLeaves(stored, wanted, leaves);
  std::ranges::sort(leaves);
  leaves.erase(std::unique(leaves.begin(), leaves.end()), leaves.end());
  return leaves;
}

// Old writers compared the bytes of a decimal in place of its value: those that declare no order, and Arrow before 4.0.
bool MisordersDecimals(const parquet::FileMetaData& footer, const parquet::ColumnDescriptor& column) {
  return column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY && column.logical_type()->is_decimal() &&
         (column.column_order().get_order() != parquet::ColumnOrder::TYPE_DEFINED_ORDER ||
          footer.writer_version().application_ == "parquet-cpp");
}

class ParquetFile : public StoredFile {
 public:
  explicit ParquetFile(FilePtr file)
      : file_(std::move(file)),
        footer_(ReadFooter(file_)),
        calendar_(ParquetCalendar(ToFileMetadata(footer_->key_value_metadata().get()), footer_->created_by())) {
    Check(parquet::arrow::SchemaManifest::Make(footer_->schema(), nullptr, ArrowProperties(), &manifest_));
    int64_t rows = 0;
    for (int index = 0; index < footer_->num_row_groups(); ++index) {
      const auto group = footer_->RowGroup(index);
      if (group->num_rows() < 0 || group->num_rows() > footer_->num_rows() - rows) break;
      groups_.push_back({{rows, rows + group->num_rows()}, std::max<int64_t>(group->total_byte_size(), 0)});
      rows += group->num_rows();
    }
    if (std::ssize(groups_) != footer_->num_row_groups() || rows != footer_->num_rows()) {
      throw MalformedData("its row groups do not add up to its row count");
    }
  }

  arrow::FieldVector fields() const override {
    arrow::FieldVector fields;
    for (const SchemaField& stored : manifest_.schema_fields) fields.push_back(stored.field);
    return fields;
  }

  std::vector<RowGroup> groups() const override { return groups_; }

  std::vector<BoundedRows> BoundsOf(size_t group, const Binding& binding) const override {
    const SchemaField& stored = manifest_.schema_fields[binding.stored_index];
    const TypePtr type = ComparableType(binding);
    if (!type) return {};
    const parquet::ColumnDescriptor& column = *footer_->schema()->Column(stored.column_index);
    if (MisordersDecimals(*footer_, column)) return {};
    const auto row_group = footer_->RowGroup(static_cast<int>(group));
    auto known = pages::ReadBounds(*file_, *row_group->ColumnChunk(stored.column_index), column, *binding.wanted,
                                   groups_[group].rows);
    if (RebaseOf(binding, {stored.column_index})) {
      for (BoundedRows& rows : known) rows.bounds = InEitherCalendar(std::move(rows.bounds), *type);
    }
    return known;
  }

  bool MayHoldKeys(size_t group, const Binding& binding, const KeySet& keys, const Bounds& bounds) const override {
    const int leaf = manifest_.schema_fields[binding.stored_index].column_index;
    if (!ComparableType(binding) || RebaseOf(binding, {leaf})) return true;
    const auto row_group = footer_->RowGroup(static_cast<int>(group));
    return pages::BloomFilterMayHold(file_, *row_group->ColumnChunk(leaf), *footer_->schema()->Column(leaf),
                                     *binding.wanted, keys, bounds);
  }

  void AddExtents(size_t group, const Binding& binding, std::span<const RowRange> rows,
                  std::vector<ByteRange>& extents) const override {
    const SchemaField& stored = manifest_.schema_fields[binding.stored_index];
    const bool is_paged =
        stored.is_leaf() && pages::PagedType(*footer_->schema()->Column(stored.column_index), stored.field->type());
    const auto row_group = footer_->RowGroup(static_cast<int>(group));
    for (const int leaf : NeededLeaves(stored, *binding.wanted)) {
      const auto chunk = row_group->ColumnChunk(leaf);
      const int64_t start = pages::StartOf(*chunk);
      const auto index = chunk->GetOffsetIndexLocation();
      if (!is_paged || !index) {
        extents.push_back({start, chunk->total_compressed_size()});
        continue;
      }
      const std::vector<parquet::PageLocation> places =
          pages::ReadPageLocations(*file_, {index->offset, index->length});
      if (places.empty()) continue;
      if (start >= 0 && places.front().offset > start) extents.push_back({start, places.front().offset - start});
      for (const RowRange range : rows) {
        const auto page_of = [&](int64_t row) {
          const auto after = std::ranges::upper_bound(places, row - groups_[group].rows.begin, {},
                                                      &parquet::PageLocation::first_row_index);
          return after == places.begin() ? after : std::prev(after);
        };
        for (auto page = page_of(range.begin); page <= page_of(range.end - 1); ++page)
          extents.push_back({page->offset, page->compressed_page_size});
      }
    }
  }

  ColumnReaders OpenColumns(size_t group, std::span<const Binding> bindings, MemoryMeter& meter) const override {
    ColumnReaders readers;
    for (const Binding& binding : bindings) readers.push_back(OpenColumn(static_cast<int>(group), binding, meter));
    return readers;
  }

 private:
  // The stored type, if its values compare as those of the wanted one do, and otherwise null.
  TypePtr ComparableType(const Binding& binding) const {
    const SchemaField& stored = manifest_.schema_fields[binding.stored_index];
    if (!stored.is_leaf() || !HasBounds(*binding.wanted)) return nullptr;
    const TypePtr type = pages::PagedType(*footer_->schema()->Column(stored.column_index), stored.field->type());
    if (!type) return nullptr;
    const bool is_alike = binding.wanted->role == Field::Role::kUuid ? type->Equals(arrow::fixed_size_binary(16))
                                                                     : HashesAlike(*type, *binding.wanted->type);
    return is_alike ? type : nullptr;
  }

  Rebase RebaseOf(const Binding& binding, const std::vector<int>& leaves) const {
    std::vector<size_t> int96_leaves;
    for (size_t i = 0; i < leaves.size(); ++i) {
      const parquet::ColumnDescriptor& column = *footer_->schema()->Column(leaves[i]);
      if (column.physical_type() != parquet::Type::INT96) continue;
      if (column.name() == "typed_value" && HoldsVariant(*binding.wanted)) {
        throw UnsupportedError(
            fmt::format("It shreds a variant in '{}' as INT96, which does not say whether the times are instants.",
                        binding.wanted->name));
      }
      int96_leaves.push_back(i);
    }
    return RebaseFor(calendar_, *manifest_.schema_fields[binding.stored_index].field, binding.wanted->name,
                     int96_leaves);
  }

  std::shared_ptr<ColumnReader> OpenColumn(int group, Binding binding, MemoryMeter& meter) const {
    const SchemaField& stored = manifest_.schema_fields[binding.stored_index];
    const RowRange rows = groups_[group].rows;
    const std::vector<int> leaves = NeededLeaves(stored, *binding.wanted);
    binding.rebase = RebaseOf(binding, leaves);
    if (stored.is_leaf()) {
      if (TypePtr type = pages::PagedType(*footer_->schema()->Column(stored.column_index), stored.field->type())) {
        auto chunk = std::make_unique<pages::ColumnChunk>(file_, footer_, group, stored.column_index, rows, meter);
        return pages::OpenPagedColumn(std::move(chunk), std::move(type), binding);
      }
    }
    auto open = [file = file_, footer = footer_, group, leaves,
                 batch_rows = groups_[group].BlockRows()]() -> NextBatch {
      auto properties = ArrowProperties();
      properties.set_batch_size(batch_rows);
      const std::shared_ptr reader = Unwrap(parquet::arrow::FileReader::Make(
          arrow::default_memory_pool(), parquet::ParquetFileReader::Open(AsArrowFile(file), FileProperties(), footer),
          properties));
      const std::shared_ptr batches = Unwrap(reader->GetRecordBatchReader({group}, leaves));
      return [reader, batches] { return Unwrap(batches->Next()); };
    };
    binding.stored_index = 0;
    return OpenSequentialColumns(std::move(open), rows.begin, {&binding, 1}, meter).front();
  }

  FilePtr file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  DeclaredCalendar calendar_;
  parquet::arrow::SchemaManifest manifest_;
  std::vector<RowGroup> groups_;
};

}  // namespace

std::shared_ptr<StoredFile> OpenParquet(const FilePtr& file) { return std::make_shared<ParquetFile>(file); }

}  // namespace lakewake
