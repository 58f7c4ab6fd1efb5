#include <algorithm>
#include <cmath>
#include <limits>

#include "lakewake/base/bytes.h"
#include "lakewake/base/variant.h"
#include "lakewake/base/variant_codes.h"

namespace lakewake {
namespace {

// The fewest bytes that hold a count, an offset or a key's number.
size_t WidthOfUnsigned(size_t number) {
  if (number > UINT32_MAX) throw MalformedData("it is larger than 4 GiB");
  return std::max<size_t>(1, (std::bit_width(number) + 7) / 8);
}

void AppendLowBytes(__int128 number, size_t width, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), width);
}

void CollectVariantKeys(const VariantValue& value, std::vector<std::string_view>& keys) {
  for (const VariantValue& child : value.children) {
    if (value.kind == VariantValue::Kind::kObject) keys.push_back(child.key);
    CollectVariantKeys(child, keys);
  }
}

void WriteVariantMetadata(const std::vector<std::string_view>& keys, std::string& out) {
  constexpr size_t kSortedFlag = 16;
  size_t total = 0;
  for (const std::string_view key : keys) total += key.size();
  const size_t width = WidthOfUnsigned(std::max(total, keys.size()));
  out += static_cast<char>(variant_codes::kVersion | (keys.empty() ? 0 : kSortedFlag) | (width - 1) << 6);
  AppendLowBytes(keys.size(), width, out);
  AppendLowBytes(0, width, out);
  for (size_t end = 0; const std::string_view key : keys) AppendLowBytes(end += key.size(), width, out);
  for (const std::string_view key : keys) out += key;
}

class VariantEncoder {
 public:
  VariantEncoder(const std::vector<std::string_view>& keys, std::string& out) : keys_(keys), out_(out) {}

  void Write(const VariantValue& value) {
    switch (value.kind) {
      case Kind::kNull: WritePrimitive(Code::kNull); break;
      case Kind::kBoolean: WritePrimitive(value.number != 0 ? Code::kTrue : Code::kFalse); break;
      case Kind::kExactNumber: WriteExact(value.number, value.scale); break;
      case Kind::kFloat: WriteReal(Code::kFloat, static_cast<float>(value.real)); break;
      case Kind::kDouble: WriteReal(Code::kDouble, value.real); break;
      case Kind::kDate: WritePrimitive(Code::kDate, value.number, 4); break;
      case Kind::kTime: WritePrimitive(Code::kTimeMicros, value.number, 8); break;
      case Kind::kInstant: WriteTimestamp(value, Code::kInstantMicros, Code::kInstantNanos); break;
      case Kind::kLocalTimestamp: WriteTimestamp(value, Code::kLocalMicros, Code::kLocalNanos); break;
      case Kind::kBinary:
      case Kind::kString:
      case Kind::kUuid: WriteBytes(value); break;
      case Kind::kArray:
      case Kind::kObject: WriteContainer(value); break;
    }
  }

 private:
  using Kind = VariantValue::Kind;
  using Code = variant_codes::Primitive;

  void WritePrimitive(Code code, __int128 number = 0, size_t width = 0) {
    out_ += static_cast<char>(code << 2);
    AppendLowBytes(number, width, out_);
  }

  template <typename Real>
  void WriteReal(Code code, Real real) {
    WritePrimitive(code);
    out_ += LittleEndianBytes(std::isnan(real) ? std::numeric_limits<Real>::quiet_NaN() : real);
  }

  void WriteExact(__int128 number, int scale) {
    for (; scale > 0 && number % 10 == 0; --scale) number /= 10;
    for (int step = 0; scale == 0 && step < 4; ++step) {
      const __int128 limit = __int128{1} << ((8 << step) - 1);
      if (number < -limit || number >= limit) continue;
      WritePrimitive(static_cast<Code>(Code::kInt8 + step), number, size_t{1} << step);
      return;
    }
    const __int128 magnitude = number < 0 ? -number : number;
    int step = 2;
    if (scale <= 18 && magnitude < 1'000'000'000'000'000'000) step = 1;
    if (scale <= 9 && magnitude < 1'000'000'000) step = 0;
    WritePrimitive(static_cast<Code>(Code::kDecimal4 + step), scale, 1);
    AppendLowBytes(number, size_t{4} << step, out_);
  }

  void WriteTimestamp(const VariantValue& value, Code micros, Code nanos) {
    if (value.scale == 9 && value.number % 1000 != 0) {
      WritePrimitive(nanos, value.number, 8);
    } else {
      WritePrimitive(micros, value.scale == 9 ? value.number / 1000 : value.number, 8);
    }
  }

  void WriteBytes(const VariantValue& value) {
    constexpr size_t kLongestShortString = 63;
    if (value.kind == Kind::kUuid) {
      WritePrimitive(Code::kUuid);
    } else if (value.kind == Kind::kString && value.bytes.size() <= kLongestShortString) {
      out_ += static_cast<char>(variant_codes::kShortString | value.bytes.size() << 2);
    } else {
      WritePrimitive(value.kind == Kind::kString ? Code::kString : Code::kBinary, value.bytes.size(), 4);
    }
    out_ += value.bytes;
  }

  size_t IdOf(const VariantValue& field) const { return std::ranges::lower_bound(keys_, field.key) - keys_.begin(); }

  // The header's widths depend on the children's size, so it is put in front of them afterwards.
  void WriteContainer(const VariantValue& container) {
    const size_t start = out_.size();
    const size_t first_end = ends_.size();
    for (const VariantValue& child : container.children) {
      Write(child);
      ends_.push_back(out_.size() - start);
    }
    const size_t count = container.children.size();
    const size_t is_large = count > UINT8_MAX ? 1 : 0;
    const size_t offset_width = WidthOfUnsigned(out_.size() - start);
    const bool is_object = container.kind == Kind::kObject;
    const size_t id_width = is_object && count > 0 ? WidthOfUnsigned(IdOf(container.children.back())) : 1;
    const size_t widths = (offset_width - 1) | (is_object ? (id_width - 1) << 2 | is_large << 4 : is_large << 2);
    header_.assign(1, static_cast<char>((is_object ? variant_codes::kObject : variant_codes::kArray) | widths << 2));
    AppendLowBytes(count, is_large != 0 ? 4 : 1, header_);
    for (size_t i = 0; is_object && i < count; ++i) AppendLowBytes(IdOf(container.children[i]), id_width, header_);
    AppendLowBytes(0, offset_width, header_);
    for (size_t i = 0; i < count; ++i) AppendLowBytes(ends_[first_end + i], offset_width, header_);
    ends_.resize(first_end);
    out_.insert(start, header_);
  }

  const std::vector<std::string_view>& keys_;
  std::string& out_;
  std::vector<size_t> ends_;  // Of the children so far, in all the containers that are open.
  std::string header_;
};

}  // namespace

void EncodeCanonically(const VariantValue& value, EncodedVariant& out) {
  std::vector<std::string_view> keys;
  CollectVariantKeys(value, keys);
  for (size_t total = 0; const std::string_view key : keys) variant_codes::CountKeyBytes(key, total);
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  out.metadata.clear();
  out.value.clear();
  WriteVariantMetadata(keys, out.metadata);
  VariantEncoder(keys, out.value).Write(value);
}

}  // namespace lakewake
