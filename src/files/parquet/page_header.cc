#include "lakewake/files/parquet/page_header.h"

#include "lakewake/base/bytes.h"

namespace lakewake::pages {
namespace {

// The value types of Thrift's compact protocol.
enum Wire : uint8_t { kTrue = 1, kFalse, kByte, kI16, kI32, kI64, kDouble, kBinary, kList, kSet, kMap, kStruct };

class Thrift {
 public:
  explicit Thrift(std::string_view bytes) : reader_(bytes) {}
  size_t left() const { return reader_.rest().size(); }

  // Calls `read(id, wire)` for each field of a struct, and skips those for which it returns false.
  template <typename Read>
  void Struct(Read read) {
    constexpr int kMaxDepth = 16;
    if (++depth_ > kMaxDepth) throw MalformedData("a page header nests too deep");
    int64_t id = 0;
    while (const auto head = reader_.LittleEndian<uint8_t>()) {
      id = head >> 4 != 0 ? id + (head >> 4) : static_cast<int16_t>(reader_.ZigZag());
      const auto wire = static_cast<Wire>(head & 15);
      if (!read(id, wire)) Skip(wire);
    }
    --depth_;
  }

  bool Int32(Wire wire, int32_t& into) {
    if (wire != kI32) throw MalformedData("a page header has a field of the wrong type");
    into = static_cast<int32_t>(reader_.ZigZag());
    return true;
  }

 private:
  void Skip(Wire wire) {
    switch (wire) {
      case kTrue:
      case kFalse: break;
      case kByte: reader_.Take(1); break;
      case kI16:
      case kI32:
      case kI64: reader_.Varint(); break;
      case kDouble: reader_.Take(8); break;
      case kBinary: reader_.Take(reader_.Varint()); break;
      case kStruct: Struct([](int64_t, Wire) { return false; }); break;
      default: throw MalformedData("a page header has a field of an unknown type");
    }
  }

  ByteReader reader_;
  int depth_ = 0;
};

// Reads a DataPageHeader, DictionaryPageHeader or DataPageHeaderV2.
void ParseDetails(Thrift& thrift, bool is_v2, PageHeader& header) {
  thrift.Struct([&](int64_t id, Wire wire) {
    if (id == 1) return thrift.Int32(wire, header.values);
    if (id == (is_v2 ? 4 : 2)) return thrift.Int32(wire, header.encoding);
    if (!is_v2) return id == 3 && wire == kI32 && thrift.Int32(wire, header.level_encoding);
    if (id == 5) return thrift.Int32(wire, header.definition_bytes);
    if (id == 6) return thrift.Int32(wire, header.repetition_bytes);
    if (id == 7) header.is_compressed = wire == kTrue;
    return false;
  });
}

}  // namespace

PageHeader ParsePageHeader(std::string_view bytes) {
  PageHeader header;
  Thrift thrift(bytes);
  int32_t type = -1;
  thrift.Struct([&](int64_t id, Wire wire) {
    if (id == 1) return thrift.Int32(wire, type);
    if (id == 2) return thrift.Int32(wire, header.plain_size);
    if (id == 3) return thrift.Int32(wire, header.stored_size);
    if (int32_t crc = 0; id == 4 && thrift.Int32(wire, crc)) {
      header.crc = static_cast<uint32_t>(crc);
      return true;
    }
    if (wire != kStruct || (id != 5 && id != 7 && id != 8)) return false;
    ParseDetails(thrift, id == 8, header);
    return true;
  });
  if ((type | header.plain_size | header.stored_size | header.values | header.definition_bytes |
       header.repetition_bytes) < 0) {
    throw MalformedData("a page header is not valid");
  }
  header.type = static_cast<PageType>(type);
  header.header_size = static_cast<int64_t>(bytes.size() - thrift.left());
  return header;
}

}  // namespace lakewake::pages
