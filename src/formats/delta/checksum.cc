#include "lakewake/formats/delta/checksum.h"

#include "lakewake/base/error.h"
#include "lakewake/formats/delta/log_state.h"

namespace lakewake::delta {

std::optional<Totals> ReadChecksum(Storage& storage, const std::string& path) {
  try {
    return Reading(path, [&] {
      const Json json = ParseJson(storage.Open(path)->ReadAll());
      const auto number = [&json](const char* key) {
        if (!Member(json, key).is_number_unsigned()) throw MalformedData("a total is no whole number");
        return Member(json, key).get<uint64_t>();
      };
      return Totals{number("numFiles"), number("tableSizeBytes")};
    });
  } catch (const FileError&) {
    return std::nullopt;
  }
}

std::string ChecksumText(const LogState& state, Totals totals) {
  Json json = {{"tableSizeBytes", totals.bytes}, {"numFiles", totals.files},  {"numMetadata", 1}, {"numProtocol", 1},
               {"metadata", state.metadata},     {"protocol", state.protocol}};
  if (state.timestamp_millis) json["inCommitTimestampOpt"] = *state.timestamp_millis;
  return DumpJson(json) + '\n';
}

}  // namespace lakewake::delta
