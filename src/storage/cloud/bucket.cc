#include "lakewake/storage/cloud/bucket.h"

#include <fmt/format.h>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/storage/cloud/replies.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

[[noreturn]] void RefuseOwnWrite(const std::string& path) {
  throw UnsupportedError(fmt::format("Cannot write '{}' with these credentials.", path));
}

}  // namespace

void Bucket::Put(const std::string& path, std::string_view /*bytes*/) const { RefuseOwnWrite(path); }

std::string Bucket::BeginUpload(const std::string& path) const { RefuseOwnWrite(path); }

std::string Bucket::PutPart(const std::string& path, const std::string& /*upload*/, const Part& /*part*/) const {
  RefuseOwnWrite(path);
}

HttpResponse Bucket::SendIfAbsent(const std::string& path, std::string_view /*bytes*/) const { RefuseOwnWrite(path); }

void Bucket::RequireRemoved(const std::string& path, const HttpResponse& response) const {
  if (response.status == 404) return;
  // A folder that is not empty answers 409, but so does a file that has snapshots or is under a legal hold.
  if (response.status != 409) {
    RequireSuccess(path, response);
  } else if (const auto info = Stat(path); info && !info->is_folder) {
    throw ServiceError(fmt::format("The store did not remove '{}' ({}). Release what holds the file, and try again.",
                                   path, SummaryOfReply(response)));
  }
}

bool Bucket::PutIfAbsent(const std::string& path, std::string_view bytes) const {
  RequirePutIfAbsent(std::string(ParentFolder(path)));
  const HttpResponse response = SendIfAbsent(path, bytes);
  if (response.succeeded()) return true;
  if (!response.may_have_acted) {
    if (response.status == 412) return false;
    RequireSuccess(path, response);
  }
  // The object that exists may come from an earlier attempt of our own, whose reply was lost. A name that is still free
  // proves nothing, since that attempt may still be on its way.
  Tail stored;
  if (!Succeeds([&] { stored = ReadTail(path, std::ssize(bytes)); }))
    throw UnknownOutcomeError(fmt::format("The store did not confirm '{}' ({}).", path, SummaryOfReply(response)));
  return stored.file_size == std::ssize(bytes) && stored.bytes == bytes;
}

}  // namespace lakewake
