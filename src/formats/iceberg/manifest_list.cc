#include <array>

#include "lakewake/files/avro/container.h"
#include "lakewake/formats/iceberg/avro_fields.h"
#include "lakewake/formats/iceberg/manifest.h"

namespace lakewake::iceberg {
namespace {

enum ListFieldId : int16_t {
  kManifestPath = 500,
  kLength = 501,
  kSpecId = 502,
  kAddedFiles = 504,
  kExistingFiles = 505,
  kDeletedFiles = 506,
  kManifestSequence = 515,
  kManifestContent = 517,
  kManifestKeyMetadata = 519,
  kManifestFirstRowId = 520,
};

constexpr auto kListFields = std::to_array<KnownField>({{kManifestPath, "manifest_path", true},
                                                        {kLength, "manifest_length"},
                                                        {kSpecId, "partition_spec_id", true},
                                                        {kManifestSequence, "sequence_number"},
                                                        {kManifestContent, "content"},
                                                        {kManifestKeyMetadata, "key_metadata"},
                                                        {kManifestFirstRowId, "first_row_id"}});

void ReadField(int32_t id, const avro::Type& type, avro::Decoder& decoder, ManifestRef& ref) {
  const auto number = [&] { return decoder.OptionalInteger(type).value_or(0); };
  switch (id) {
    case kManifestPath: ref.path = decoder.Bytes(decoder.Resolve(type)); break;
    case kLength: ref.listed_bytes = number(); break;
    case kSpecId: ref.spec_id = number(); break;
    case kAddedFiles:
    case kExistingFiles:
    case kDeletedFiles: ref.listed_entries += static_cast<int32_t>(number()); break;
    case kManifestSequence: ref.sequence = {number()}; break;
    case kManifestContent: ref.holds_deletes = number() != 0; break;
    case kManifestKeyMetadata: RefuseKeyMetadata(decoder, type); break;
    case kManifestFirstRowId: ref.first_row_id = decoder.OptionalInteger(type); break;
    default: decoder.Skip(type);
  }
}

}  // namespace

std::vector<ManifestRef> ReadManifestList(const TableFiles& table, const Snapshot& snapshot) {
  std::vector<ManifestRef> refs;
  for (const std::string& path : snapshot.manifests) refs.emplace_back().path = path;
  if (!snapshot.manifest_list) return refs;
  const std::string path = table.relocator.RealPath(*snapshot.manifest_list);
  Reading(path, [&] {
    const avro::Container file(table.storage.Open(path));
    const std::vector<int32_t> ids = ResolveFieldIds(file.schema(), kListFields);
    file.ForEachRecord([&](avro::Decoder& decoder) {
      ManifestRef& ref = refs.emplace_back();
      for (size_t i = 0; i < ids.size(); ++i) ReadField(ids[i], *file.schema().children[i].type, decoder, ref);
    });
    if (refs.empty() && snapshot.has_files) throw MalformedData("it lists no manifests, though its snapshot has files");
  });
  return refs;
}

}  // namespace lakewake::iceberg
