// Values in Parquet's Variant encoding, which Iceberg and Delta share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/arrow.h"

namespace lakewake {

// Spark parses JSON up to this depth. The limit keeps recursion within the stack.
constexpr int kDeepestVariant = 1000;

// A decoded value. Its text and its keys point into the bytes that it came from.
struct VariantValue {
  // One kind for each of the specification's equivalence classes, and the two containers.
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kExactNumber,
    kFloat,
    kDouble,
    kDate,
    kTime,
    kInstant,
    kLocalTimestamp,
    kBinary,
    kString,
    kUuid,
    kArray,
    kObject,
  };

  Kind kind = Kind::kNull;
  uint8_t scale = 0;       // The digits of `number` that follow the point. Times count seconds, with a scale of 6 or 9.
  __int128 number = 0;     // Of a boolean, an exact number, a date or a time.
  double real = 0;         // Of a float or a double.
  std::string_view bytes;  // Of a binary value, a string or a UUID.
  std::string_view key;    // If the parent is an object.
  std::vector<VariantValue> children;  // An object's children are sorted by key.
};

// Throws MalformedData if the primitive is out of its type's range, or is text that is not UTF-8.
void RequireValidPrimitive(const VariantValue& value);

// Sorts an object's children. Throws MalformedData if two of them have the same key.
void SortFields(VariantValue& object);

// A variant's metadata, which lists the keys that its objects use. Both methods throw MalformedData for damaged bytes.
class VariantDictionary {
 public:
  // `metadata` must outlive the dictionary and the decoded values. Loading the same bytes again is cheap.
  void Load(std::string_view metadata);
  // `depth` is the number of containers around the value.
  VariantValue Decode(std::string_view value, int depth = 0) const;

 private:
  std::string_view metadata_;
  std::vector<std::string_view> keys_;
};

struct EncodedVariant {
  std::string metadata;
  std::string value;
};

// Two values get the same bytes if and only if the specification calls them equivalent. The dictionary is sorted and
// has only the keys in use, every size and number takes its narrowest form, and fractions have no trailing zeros.
void EncodeCanonically(const VariantValue& value, EncodedVariant& out);

// Whether this is the struct of binary `metadata` and `value` in which variants are read. SQL, and the tables that it
// makes, know a variant only by this shape.
bool HasVariantShape(const arrow::DataType& type);

// Returns nothing if the array has another shape, or if the row's bytes are not a variant. The row must not be null.
std::optional<VariantValue> FindVariant(const arrow::Array& array, int64_t row);

// How a destination wants the values that are special to it.
struct VariantJsonRules {
  void (*append_string)(std::string_view text, std::string& out) = nullptr;  // AppendJsonString, if null.
  bool quotes_negative_zero = false;
};

// Numbers keep all their digits. Dates, times, UUIDs, NaN and the infinities become strings, and binary values Base64.
void AppendVariantJson(const VariantValue& value, std::string& out, const VariantJsonRules& rules = {});

}  // namespace lakewake
