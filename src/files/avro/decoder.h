#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lakewake/base/bytes.h"
#include "lakewake/files/avro/schema.h"

namespace lakewake::avro {

// Reads Avro's binary encoding from bytes that it does not own. Throws MalformedData.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : reader_(bytes) {}

  std::string_view rest() const { return reader_.rest(); }

  // The type of the value that comes next: `declared`, unless that is a union.
  const Type& Resolve(const Type& declared);

  // Each takes a resolved type, and throws if it is of another kind.
  int64_t Integer(const Type& type);  // A boolean, int, long or enum.
  double Real(const Type& type);
  std::string_view Bytes(const Type& type);  // Bytes, a string or a fixed.

  // These take a type that may be a union with null.
  std::optional<int64_t> OptionalInteger(const Type& declared);
  std::optional<std::string_view> OptionalBytes(const Type& declared);
  void Skip(const Type& declared);

  std::string_view String() { return reader_.Take(reader_.ZigZag()); }

  // Calls `read_item` at the start of each item of an array or map.
  template <typename ReadItem>
  void ForEachItem(ReadItem read_item) {
    while (const uint64_t count = StartBlock().items) {
      for (uint64_t i = 0; i < count; ++i) read_item();
    }
  }

 private:
  struct Block {
    uint64_t items = 0;
    std::optional<int64_t> bytes;
  };
  Block StartBlock();
  void SkipItems(const Type& type);

  ByteReader reader_;
};

// The text of a decimal that is stored as a big-endian two's complement integer.
std::string DecimalText(std::string_view unscaled, int32_t scale);

}  // namespace lakewake::avro
