#include "lakewake/sinks/kafka/connect_schema.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/base/types.h"
#include "lakewake/base/variant.h"
#include "lakewake/sinks/kafka/json_buffer.h"

namespace lakewake::sinks::kafka {
namespace {

std::string PlainType(std::string_view type) { return fmt::format(R"("type":"{}")", type); }

std::string LogicalType(std::string_view type, std::string_view name) {
  return fmt::format(R"("type":"{}","name":"{}","version":1)", type, name);
}

bool IsInstant(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

// Empty for a unit that neither Iceberg nor Delta has.
std::string CountedTimeType(const arrow::DataType& type, std::string_view noun) {
  const int64_t units = UnitsPerSecond(type);
  if (units < kMicrosPerSecond) return "";
  return LogicalType("int64", fmt::format("io.debezium.time.{}{}", units == kMicrosPerSecond ? "Micro" : "Nano", noun));
}

std::string LeafType(const Field& field) {
  using arrow::Type;
  const arrow::DataType& type = *field.type;
  if (IsInstant(type)) return LogicalType("string", "io.debezium.time.ZonedTimestamp");
  switch (type.id()) {
    case Type::BOOL: return PlainType("boolean");
    case Type::INT8:  // Debezium has no single bytes either.
    case Type::INT16: return PlainType("int16");
    case Type::INT32: return PlainType("int32");
    case Type::INT64: return PlainType("int64");
    case Type::FLOAT: return PlainType("float");
    case Type::DOUBLE: return PlainType("double");
    case Type::DECIMAL128:
      return fmt::format(R"({},"parameters":{{"scale":"{}","connect.decimal.precision":"{}"}})",
                         LogicalType("bytes", "org.apache.kafka.connect.data.Decimal"), DecimalScale(type),
                         DecimalPrecision(type));
    case Type::DATE32: return LogicalType("int32", "io.debezium.time.Date");
    case Type::TIME64: return CountedTimeType(type, "Time");
    case Type::TIMESTAMP: return CountedTimeType(type, "Timestamp");
    case Type::NA:
    case Type::STRING:
      return field.role == Field::Role::kUuid ? LogicalType("string", "io.debezium.data.Uuid") : PlainType("string");
    case Type::BINARY:
    case Type::FIXED_SIZE_BINARY: return PlainType("bytes");
    default: return "";
  }
}

std::string PartSchema(const Field& column, size_t child, bool is_optional) {
  return fmt::format(R"({{{},"optional":{}}})", ConnectType(Named(column.name, column.children.at(child))),
                     is_optional);
}

}  // namespace

std::string ConnectType(const Field& column) {
  if (HasVariantShape(*column.type)) return LogicalType("string", "io.debezium.data.Json");
  switch (column.type->id()) {
    case arrow::Type::STRUCT: return ConnectStruct(column.children, "", true);
    case arrow::Type::LIST: return fmt::format(R"("type":"array","items":{})", PartSchema(column, 0, true));
    case arrow::Type::MAP:
      return fmt::format(R"("type":"map","keys":{},"values":{})", PartSchema(column, 0, false),
                         PartSchema(column, 1, true));
    default: break;
  }
  if (std::string type = LeafType(column); !type.empty()) return type;
  throw UnsupportedError(
      fmt::format("The column '{}' has the type {}, which a Kafka sink cannot send exactly. Cast it in "
                  "a view, and make that the source.",
                  column.name, column.type->ToString()));
}

std::string ConnectStruct(std::span<const Field> fields, std::string_view name, bool are_optional) {
  std::vector<std::string> schemas;
  for (const Field& field : fields) schemas.push_back(ConnectField(field.name, ConnectType(field), are_optional));
  return fmt::format(R"("type":"struct","fields":[{}]{})", Join(schemas, ","),
                     name.empty() ? "" : R"(,"name":)" + QuotedName(name));
}

std::string ConnectField(std::string_view name, std::string_view type, bool is_optional) {
  return fmt::format(R"({{{},"optional":{},"field":{}}})", type, is_optional, QuotedName(name));
}

bool IsConnectString(const Field& field) { return field.type->id() == arrow::Type::STRING || IsInstant(*field.type); }

}  // namespace lakewake::sinks::kafka
