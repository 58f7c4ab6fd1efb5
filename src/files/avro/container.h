#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lakewake/files/avro/decoder.h"
#include "lakewake/storage/storage.h"

namespace lakewake::avro {

// An Avro file of records. Safe to read from many threads. Throws MalformedData, or UnsupportedError for a codec.
class Container {
 public:
  struct Block {
    int64_t offset = 0;
    int64_t size = 0;
    int64_t records = 0;
    std::string checksum;  // Empty unless we wrote the file.
  };

  // Reads the header and finds the blocks.
  explicit Container(FilePtr file);

  const Type& schema() const { return *schema_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const std::vector<Block>& blocks() const { return blocks_; }

  // `read_record` must consume exactly one record.
  void ForEachRecord(const Block& block, const std::function<void(Decoder&)>& read_record) const;
  void ForEachRecord(const std::function<void(Decoder&)>& read_record) const;

 private:
  int64_t ReadHeader();
  void TakeChecksums();
  std::string Decompress(std::string_view bytes) const;

  FilePtr file_;
  std::map<std::string, std::string> metadata_;
  std::shared_ptr<const Type> schema_;
  std::string sync_marker_;
  std::vector<Block> blocks_;
};

}  // namespace lakewake::avro
