#include "lakewake/sql/engine/snowflake_kernels.h"

#include <duckdb/common/vector/list_vector.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <duckdb/common/vector/vector_writer.hpp>
#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <duckdb/function/scalar_function.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/json_tree.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/snowflake/flattening.h"
#include "lakewake/sql/snowflake/time_format.h"

namespace lakewake::sql {
namespace {

using duckdb::DataChunk;
using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::string_t;

// One argument's values.
template <typename T>
class ArgumentColumn {
 public:
  explicit ArgumentColumn(const duckdb::Vector& vector) { vector.ToUnifiedFormat(format_); }

  // Null for NULL.
  const T* At(idx_t row) const {
    const idx_t place = format_.sel->get_index(row);
    return format_.validity.RowIsValid(place) ? &duckdb::UnifiedVectorFormat::GetData<T>(format_)[place] : nullptr;
  }

 private:
  duckdb::UnifiedVectorFormat format_;
};

std::string_view TextIn(const string_t& text) { return {text.GetData(), text.GetSize()}; }

string_t Borrowed(std::string_view text) { return {text.data(), static_cast<uint32_t>(text.size())}; }

// Follows each row's path into its document.
class PathFollower {
 public:
  PathFollower(const DataChunk& arguments, size_t first_step) : documents_(arguments.data[0]) {
    for (size_t i = first_step; i < arguments.data.size(); ++i) steps_.emplace_back(arguments.data[i]);
  }

  const JsonTree& tree() const { return tree_; }

  // A path gives a string without its quotes, so text that is no object or array is taken for one, which has no parts.
  bool HasParts(idx_t row) const {
    const std::string_view text = DocumentAt(row);
    return text.starts_with('{') || text.starts_with('[');
  }

  // The node at the path's end. `followed`, if it is not null, receives the path as text.
  std::optional<size_t> Follow(idx_t row, std::string* followed) {
    if (documents_.At(row) == nullptr) return std::nullopt;
    tree_.Parse(DocumentAt(row));
    std::optional<size_t> node = 0;
    for (const ArgumentColumn<string_t>& steps : steps_) {
      if (!node || steps.At(row) == nullptr) return std::nullopt;
      const std::string_view step = TextIn(*steps.At(row));
      if (step.starts_with(kKeyMark)) {
        node = tree_.FindMember(*node, step.substr(1));
        if (followed != nullptr) *followed = PathOfMember(*followed, step.substr(1));
        continue;
      }
      const int64_t index = ParseInteger(step).value_or(-1);
      if (index < 0) throw DataError(fmt::format("An array's elements count from 0, so it has no element {}.", step));
      node = tree_.FindElement(*node, index);
      if (followed != nullptr) *followed = PathOfElement(*followed, index);
    }
    return node;
  }

 private:
  std::string_view DocumentAt(idx_t row) const {
    return documents_.At(row) != nullptr ? Trim(WithoutByteOrderMark(TextIn(*documents_.At(row)))) : std::string_view();
  }

  ArgumentColumn<string_t> documents_;
  std::vector<ArgumentColumn<string_t>> steps_;
  JsonTree tree_;
};

void WriteJsonValue(const JsonTree& tree, std::optional<size_t> node, duckdb::VectorWriter<string_t>& values) {
  if (!node || tree[*node].kind == JsonTree::Kind::kNull) {
    values.WriteNull();
  } else if (tree[*node].kind == JsonTree::Kind::kArray || tree[*node].kind == JsonTree::Kind::kObject) {
    values.WriteValue(Borrowed(tree.Json(*node)));
  } else {
    values.WriteValue(Borrowed(tree[*node].text));
  }
}

void JsonValues(DataChunk& arguments, duckdb::Vector& result) {
  PathFollower paths(arguments, 1);
  auto values = FlatVector::Writer<string_t>(result, arguments.size());
  for (idx_t row = 0; row < arguments.size(); ++row) {
    const bool is_read = arguments.data.size() == 1 || paths.HasParts(row);
    WriteJsonValue(paths.tree(), is_read ? paths.Follow(row, nullptr) : std::nullopt, values);
  }
}

using FlattenedRow = duckdb::VectorStructType<string_t, string_t, int64_t, string_t, string_t>;

void WriteFlattened(const JsonTree& tree, const std::vector<FlattenedValue>& values,
                    duckdb::VectorWriter<FlattenedRow>& rows) {
  // The rows of one container share its text, or a long array would take the square of its size.
  std::vector<std::pair<size_t, string_t>> open_containers;
  for (const FlattenedValue& value : values) {
    rows.WriteValue([&](auto& keys, auto& paths, auto& indexes, auto& texts, auto& containers) {
      value.node && !value.index ? void(keys.WriteValue(Borrowed(tree[*value.node].key))) : keys.WriteNull();
      value.container ? void(paths.WriteValue(Borrowed(value.path))) : paths.WriteNull();
      value.index ? indexes.WriteValue(*value.index) : indexes.WriteNull();
      WriteJsonValue(tree, value.node, texts);
      while (!open_containers.empty() && open_containers.back().first > value.container) open_containers.pop_back();
      if (!value.container) {
        containers.WriteNull();
      } else if (!open_containers.empty() && open_containers.back().first == value.container) {
        containers.WriteStringRef(open_containers.back().second);
      } else {
        open_containers.emplace_back(*value.container, containers.WriteValue(Borrowed(tree.Json(*value.container))));
      }
    });
  }
}

void JsonRows(DataChunk& arguments, duckdb::Vector& result) {
  constexpr size_t kFirstStep = 5;
  PathFollower paths(arguments, kFirstStep);
  std::vector<ArgumentColumn<bool>> flags;
  for (size_t i = 1; i < kFirstStep; ++i) flags.emplace_back(arguments.data[i]);
  auto lists = FlatVector::Writer<duckdb::VectorListType<FlattenedRow>>(result, arguments.size());
  for (idx_t row = 0; row < arguments.size(); ++row) {
    const auto flag = [&](size_t i) { return flags[i].At(row) != nullptr && *flags[i].At(row); };
    std::string path;
    const std::optional<size_t> node = paths.HasParts(row) ? paths.Follow(row, &path) : std::nullopt;
    const std::vector<FlattenedValue> values =
        FlattenJson(paths.tree(), node, path, {flag(0), flag(1), flag(2), flag(3)});
    auto list = lists.WriteList(values.size());
    WriteFlattened(paths.tree(), values, list.child_writer);
  }
}

void ParseJsonTexts(DataChunk& arguments, duckdb::Vector& result) {
  const ArgumentColumn<string_t> texts(arguments.data[0]);
  auto documents = FlatVector::Writer<string_t>(result, arguments.size());
  JsonTree tree;
  for (idx_t row = 0; row < arguments.size(); ++row) {
    if (texts.At(row) == nullptr || Trim(TextIn(*texts.At(row))).empty()) {
      documents.WriteNull();
      continue;
    }
    tree.Parse(TextIn(*texts.At(row)));
    tree.RequireUniqueKeys();
    documents.WriteValue(Borrowed(tree.Json(0)));
  }
}

void KeepDocuments(DataChunk& arguments, duckdb::Vector& result) {
  const ArgumentColumn<string_t> texts(arguments.data[0]);
  PathFollower paths(arguments, 1);
  auto documents = FlatVector::Writer<string_t>(result, arguments.size());
  for (idx_t row = 0; row < arguments.size(); ++row) {
    const bool is_document = paths.HasParts(row) && Succeeds([&] { paths.Follow(row, nullptr); });
    is_document ? void(documents.WriteValue(*texts.At(row))) : documents.WriteNull();
  }
}

void ReadTimeTexts(DataChunk& arguments, duckdb::Vector& result) {
  const ArgumentColumn<string_t> texts(arguments.data[0]);
  const ArgumentColumn<string_t> models(arguments.data[1]);
  auto times = FlatVector::Writer<duckdb::VectorStructType<duckdb::timestamp_t, duckdb::timestamp_tz_t>>(
      result, arguments.size());
  std::optional<TimeFormat> format;
  for (idx_t row = 0; row < arguments.size(); ++row) {
    if (texts.At(row) == nullptr || models.At(row) == nullptr) {
      times.WriteNull();
      continue;
    }
    if (!format || format->model() != TextIn(*models.At(row))) format.emplace(TextIn(*models.At(row)));
    const WrittenTime time = format->Read(TextIn(*texts.At(row)));
    times.WriteValue([&time](auto& clocks, auto& instants) {
      clocks.WriteValue(duckdb::timestamp_t(time.microseconds));
      time.offset_seconds
          ? instants.WriteValue(duckdb::timestamp_tz_t(time.microseconds - *time.offset_seconds * 1'000'000))
          : instants.WriteNull();
    });
  }
}

void DivideOrZero(DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::BinaryExecutor::Execute<double, double, double>(
      arguments.data[0], arguments.data[1], result,
      [](double dividend, double divisor) { return divisor == 0 ? 0.0 : dividend / divisor; });
}

// Its errors are of the kind that TRY catches.
duckdb::ScalarFunction FallibleKernel(const char* name, duckdb::vector<duckdb::LogicalType> parameters,
                                      duckdb::LogicalType returned, void (*run)(DataChunk&, duckdb::Vector&)) {
  duckdb::ScalarFunction kernel(duckdb::Identifier(name), std::move(parameters), std::move(returned),
                                [run](DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
                                  try {
                                    run(arguments, result);
                                  } catch (const DataError& error) {
                                    throw duckdb::InvalidInputException(std::string(error.what()));
                                  }
                                });
  kernel.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  kernel.SetFallible();
  return kernel;
}

}  // namespace

duckdb::LogicalType FlattenedRowsType(const duckdb::LogicalType& value) {
  using duckdb::LogicalType;
  const LogicalType text = LogicalType::VARCHAR;
  return LogicalType::LIST(LogicalType::STRUCT(
      {{"key", text}, {"path", text}, {"index", LogicalType::BIGINT}, {"value", value}, {"this", value}}));
}

void RegisterSnowflakeKernels(duckdb::ExtensionLoader& loader) {
  using duckdb::LogicalType;
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType flag = LogicalType::BOOLEAN;
  for (duckdb::ScalarFunction kernel :
       {FallibleKernel(kJsonValueKernel, {text}, text, JsonValues),
        FallibleKernel(kJsonRowsKernel, {text, flag, flag, flag, flag}, FlattenedRowsType(text), JsonRows)}) {
    kernel.GetSignature().AddArgs("steps", text);
    loader.RegisterFunction(std::move(kernel));
  }
  loader.RegisterFunction(FallibleKernel(kDocumentKernel, {text}, text, KeepDocuments));
  loader.RegisterFunction(FallibleKernel(kParseJsonKernel, {text}, LogicalType::JSON(), ParseJsonTexts));
  const LogicalType time =
      LogicalType::STRUCT({{"clock", LogicalType::TIMESTAMP}, {"instant", LogicalType::TIMESTAMP_TZ}});
  loader.RegisterFunction(FallibleKernel(kReadTimeKernel, {text, text}, time, ReadTimeTexts));
  loader.RegisterFunction(duckdb::ScalarFunction(duckdb::Identifier(kDivideKernel),
                                                 {LogicalType::DOUBLE, LogicalType::DOUBLE}, LogicalType::DOUBLE,
                                                 DivideOrZero));
}

}  // namespace lakewake::sql
