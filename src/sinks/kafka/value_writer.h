// Values as JSON, with nothing lost. With schemas they are encoded as Debezium does by default: decimals as the Base64
// of their digits, and dates and times as counts. Without schemas nothing would tell the scale or the unit, so those
// are written as text.
#pragma once

#include <arrow/array/data.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/schema.h"
#include "lakewake/sinks/kafka/json_buffer.h"
#include "lakewake/sinks/kafka/settings.h"

namespace lakewake::sinks::kafka {

// Writes the values of one column, or of a part of one. ConnectType must know its type.
class ValueWriter {
 public:
  // `column` is the name for errors. A float field may be given as double, which widens its values.
  ValueWriter(const Field& field, const RecordFormat& format, std::string column);

  // Chooses the array that Write reads.
  void Bind(const std::shared_ptr<arrow::ArrayData>& array);
  bool IsNull(int64_t row) const;
  // Throws DataError for a value that the format cannot hold.
  void Write(int64_t row, JsonBuffer& out) const;

  // Writes an object with one member for each writer.
  static void WriteObject(std::span<const ValueWriter> members, int64_t row, JsonBuffer& out);

 private:
  template <typename T>
  const T& At(int64_t row) const;
  std::string_view BytesAt(int64_t row) const;
  template <typename Real>
  void WriteReal(Real value, JsonBuffer& out) const;
  void WriteTimestamp(int64_t units, JsonBuffer& out) const;
  void RequireDistinctKeys(int64_t begin, int64_t end) const;
  void WriteItems(int64_t row, JsonBuffer& out) const;
  void WriteVariant(int64_t row, JsonBuffer& out) const;

  std::string column_;
  std::string label_;  // The field's name as an object has it, with a comma before it.
  RecordFormat format_;
  arrow::Type::type declared_type_;
  bool is_string_;
  std::vector<ValueWriter> children_;

  std::shared_ptr<arrow::ArrayData> array_;
  ArrayPtr variants_;  // The same array, if it holds variants.
  arrow::Type::type type_ = arrow::Type::NA;
  int64_t offset_ = 0;
  const uint8_t* validity_ = nullptr;
  const uint8_t* values_ = nullptr;
  const char* bytes_ = nullptr;
  int32_t scale_ = 0;
};

}  // namespace lakewake::sinks::kafka
