#include "lakewake/files/avro/checksums.h"

#include <fmt/format.h>

#include "lakewake/base/text.h"
#include "lakewake/files/compression.h"

namespace lakewake::avro {

std::string ChecksumKey(std::string_view sync_marker) { return "lakewake.crc32." + ToHex(sync_marker); }

std::string ChecksumOf(const Header& header) {
  std::string entries;
  for (const auto& [key, value] : header) entries.append(key).append(1, '\0').append(value).append(1, '\0');
  return ChecksumOf(entries);
}

std::string ChecksumOf(std::string_view block) { return fmt::format("{:08x}", Crc32(block)); }

}  // namespace lakewake::avro
