#include "lakewake/files/parquet/array_assembly.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <cstring>

#include "lakewake/base/bytes.h"
#include "lakewake/base/gather.h"

namespace lakewake::pages {
namespace {

using Stretches = std::span<const Stretch>;
__extension__ using Int128 = __int128;

template <typename Bit>
BufferPtr MakeBitmap(Stretches stretches, int64_t length, Bit bit) {
  BufferPtr bitmap = Unwrap(arrow::AllocateEmptyBitmap(length));
  int64_t done = 0;
  for (const Stretch& stretch : stretches) {
    const uint32_t* index = stretch.indices.data();
    arrow::internal::GenerateBitsUnrolled(bitmap->mutable_data(), done, std::ssize(stretch.indices),
                                          [&]() -> bool { return bit(*stretch.values, *index++); });
    done += std::ssize(stretch.indices);
  }
  return bitmap;
}

template <typename Stored, typename Result>
BufferPtr CopyNumbers(Stretches stretches, int64_t length) {
  BufferPtr buffer = Allocate(length * static_cast<int64_t>(sizeof(Result)));
  auto* out = buffer->mutable_data_as<Result>();
  for (const Stretch& stretch : stretches) {
    const auto load = [data = stretch.values->data](size_t index) {
      return LoadUnaligned<Stored>(data + index * sizeof(Stored));
    };
    if (stretch.has_nulls) {
      for (const uint32_t index : stretch.indices) *out++ = index == kNullRow ? 0 : load(index);
    } else {
      for (const uint32_t index : stretch.indices) *out++ = load(index);
    }
  }
  return buffer;
}

BufferPtr CopyFixedBytes(Stretches stretches, int64_t length, size_t width) {
  BufferPtr buffer = Allocate(length * static_cast<int64_t>(width));
  uint8_t* out = buffer->mutable_data();
  for (const Stretch& stretch : stretches) {
    for (const uint32_t index : stretch.indices) {
      out = index == kNullRow ? std::fill_n(out, width, 0)
                              : std::copy_n(stretch.values->data + index * width, width, out);
    }
  }
  return buffer;
}

BufferPtr CopyFixed(const arrow::DataType& type, size_t width, Stretches stretches, int64_t length) {
  const bool to_decimal = type.id() == arrow::Type::DECIMAL128;
  switch (width) {
    case 4: return (to_decimal ? CopyNumbers<int32_t, Int128> : CopyNumbers<int32_t, int32_t>)(stretches, length);
    case 8: return (to_decimal ? CopyNumbers<int64_t, Int128> : CopyNumbers<int64_t, int64_t>)(stretches, length);
    case 16: return CopyNumbers<Int128, Int128>(stretches, length);
    default: return CopyFixedBytes(stretches, length, width);
  }
}

BufferPtr MeasureStrings(Stretches stretches, int64_t length) {
  BufferPtr buffer = Allocate((length + 1) * static_cast<int64_t>(sizeof(int32_t)));
  auto* out = buffer->mutable_data_as<int32_t>();
  int64_t total = 0;
  for (const Stretch& stretch : stretches) {
    const uint32_t* offsets = stretch.values->offsets.data();
    for (const uint32_t index : stretch.indices) {
      *out++ = static_cast<int32_t>(total);
      if (index != kNullRow) total += offsets[index + 1] - offsets[index] - Values::kLengthBytes;
    }
  }
  *out = CheckedOffset(total);
  return buffer;
}

// Both sides are padded, so a short string is copied with one fixed-size move.
BufferPtr CopyStrings(Stretches stretches, const int32_t* bounds, int64_t length) {
  const int64_t total = bounds[length];
  const BufferPtr buffer = Allocate(total + static_cast<int64_t>(kPadding));
  uint8_t* out = buffer->mutable_data();
  for (const Stretch& stretch : stretches) {
    const uint8_t* data = stretch.values->data + Values::kLengthBytes;
    const uint32_t* offsets = stretch.values->offsets.data();
    for (const uint32_t index : stretch.indices) {
      const size_t size = bounds[1] - bounds[0];
      if (size > kPadding) {
        std::memcpy(out + bounds[0], data + offsets[index], size);
      } else if (index != kNullRow) {
        std::memcpy(out + bounds[0], data + offsets[index], kPadding);
      }
      ++bounds;
    }
  }
  return arrow::SliceBuffer(buffer, 0, total);
}

}  // namespace

ArrayPtr AssembleArray(const TypePtr& type, size_t width, Stretches stretches) {
  int64_t length = 0;
  for (const Stretch& stretch : stretches) length += std::ssize(stretch.indices);
  arrow::BufferVector buffers = {nullptr};
  if (std::ranges::any_of(stretches, &Stretch::has_nulls)) {
    buffers[0] = MakeBitmap(stretches, length, [](const Values&, uint32_t index) { return index != kNullRow; });
  }
  if (type->id() == arrow::Type::BOOL) {
    buffers.push_back(MakeBitmap(stretches, length, [](const Values& values, uint32_t index) {
      return index != kNullRow && values.data[index] != 0;
    }));
  } else if (width > 0) {
    buffers.push_back(CopyFixed(*type, width, stretches, length));
  } else {
    buffers.push_back(MeasureStrings(stretches, length));
    buffers.push_back(CopyStrings(stretches, buffers[1]->data_as<int32_t>(), length));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, std::move(buffers)));
}

}  // namespace lakewake::pages
