#include "lakewake/files/avro/values.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lakewake/base/memory.h"
#include "lakewake/base/random.h"
#include "lakewake/files/avro/checksums.h"
#include "lakewake/files/compression.h"

namespace lakewake::avro {
namespace {

void WriteLong(int64_t number, std::string& out) {
  AppendVarint((static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63), out);
}

void WriteBytes(std::string_view bytes, std::string& out) {
  WriteLong(std::ssize(bytes), out);
  out += bytes;
}

void WriteValue(const Literal& value, const Type& type, std::string& out) {
  switch (type.kind) {
    case Kind::kUnion:
      WriteLong(value.is_null() ? 0 : 1, out);
      if (!value.is_null()) WriteValue(value, NonNull(type), out);
      break;
    case Kind::kRecord:
      for (size_t i = 0; i < type.children.size(); ++i) WriteValue(value.items().at(i), *type.children[i].type, out);
      break;
    case Kind::kArray:
      if (!value.items().empty()) WriteLong(std::ssize(value.items()), out);
      for (const Literal& item : value.items()) WriteValue(item, *type.children[0].type, out);
      WriteLong(0, out);
      break;
    case Kind::kBoolean: out += static_cast<char>(value.integer()); break;
    case Kind::kFloat: out += LittleEndianBytes(static_cast<float>(std::get<double>(value.value))); break;
    case Kind::kDouble: out += LittleEndianBytes(std::get<double>(value.value)); break;
    case Kind::kFixed: out += value.text(); break;
    case Kind::kBytes:
    case Kind::kString: WriteBytes(value.text(), out); break;
    default: WriteLong(value.is_null() ? 0 : value.integer(), out);
  }
}

}  // namespace

Literal ReadValue(Decoder& decoder, const Type& declared) {
  const Type& type = decoder.Resolve(declared);
  Literal::Items items;
  switch (type.kind) {
    case Kind::kNull: return {};
    case Kind::kFloat:
    case Kind::kDouble: return {decoder.Real(type)};
    case Kind::kBytes:
    case Kind::kString:
    case Kind::kFixed: return {std::string(decoder.Bytes(type))};
    case Kind::kRecord:
      for (const Child& field : type.children) items.push_back(ReadValue(decoder, *field.type));
      return {std::move(items)};
    case Kind::kArray:
    case Kind::kMap:
      decoder.ForEachItem([&] {
        if (type.kind == Kind::kMap) items.push_back({std::string(decoder.String())});
        items.push_back(ReadValue(decoder, *type.children[0].type));
      });
      return {std::move(items)};
    default: return {decoder.Integer(type)};
  }
}

const Type& NonNull(const Type& declared) {
  if (declared.kind != Kind::kUnion) return declared;
  const auto branch =
      std::ranges::find_if(declared.children, [](const Child& c) { return c.type->kind != Kind::kNull; });
  return branch == declared.children.end() ? declared : *branch->type;
}

std::string EncodeFile(const std::string& schema, const std::map<std::string, std::string>& metadata,
                       std::span<const Literal> records) {
  constexpr int64_t kBlockBytes = 256 * kKiB;
  Header header = metadata;
  header.insert({{"avro.schema", schema}, {"avro.codec", "deflate"}});
  const std::string sync_marker = LittleEndianBytes(RandomBits()) + LittleEndianBytes(RandomBits());

  std::string checksums = ChecksumOf(header);
  std::string blocks;
  const auto type = ParseSchema(schema);
  while (!records.empty()) {
    std::string block;
    size_t count = 0;
    while (count < records.size() && std::ssize(block) < kBlockBytes) WriteValue(records[count++], *type, block);
    const std::string stored = DeflateRaw(block);
    checksums += ChecksumOf(stored);
    WriteLong(static_cast<int64_t>(count), blocks);
    WriteBytes(stored, blocks);
    blocks += sync_marker;
    records = records.subspan(count);
  }
  header[ChecksumKey(sync_marker)] = checksums;

  std::string file = "Obj\1";
  WriteLong(std::ssize(header), file);
  for (const auto& [key, value] : header) {
    WriteBytes(key, file);
    WriteBytes(value, file);
  }
  WriteLong(0, file);
  return file + sync_marker + blocks;
}

}  // namespace lakewake::avro
