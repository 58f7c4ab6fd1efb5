// Avro's deflate codec, the only one that every reader has, carries no checksum. So the files that we write have
// their checksums in the header, where other readers pass over them: one for the rest of the header, then one for each
// block. The key holds the sync marker, so that a copy which another tool has encoded anew is not held to them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace lakewake::avro {

using Header = std::map<std::string, std::string>;

std::string ChecksumKey(std::string_view sync_marker);

// The value under that key is these, joined. A block's is of its bytes as they are stored.
constexpr size_t kChecksumLength = 8;
std::string ChecksumOf(const Header& header);
std::string ChecksumOf(std::string_view block);

}  // namespace lakewake::avro
