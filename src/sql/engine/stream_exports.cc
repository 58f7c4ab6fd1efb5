#include "lakewake/sql/engine/stream_exports.h"

#include <duckdb/common/file_system.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_copy_to_file.hpp>
#include <duckdb/planner/planner_extension.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <string>

#include "lakewake/base/interrupt.h"
#include "lakewake/sql/engine/engine.h"
#include "lakewake/storage/descriptor.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

// Keeps rival exports out of a local folder, from the look for an earlier batch until the query ends.
class ExportFolderLock : public duckdb::ClientContextState {
 public:
  void Take(const std::string& file) {
    folder_ = {};
    const std::string path = NormalizeLocation(file);
    const int number = IsRemote(path) ? -1 : open(std::string(ParentFolder(path)).c_str(), O_RDONLY | O_CLOEXEC);
    // A folder that cannot be opened is for the export itself to report.
    if (number < 0) return;
    folder_ = Descriptor(number);
    while (flock(folder_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      Sleep(std::chrono::milliseconds(10));
  }

  void QueryEnd() override { folder_ = {}; }

 private:
  Descriptor folder_;
};

bool MayReplaceFiles(duckdb::FileSystem& files, const duckdb::LogicalCopyToFile& copy) {
  using enum duckdb::CopyOverwriteMode;
  const std::string path = files.ExpandPath(copy.file_path);
  if (files.FileExists(path)) return true;
  const bool overwrites = copy.overwrite_mode == COPY_OVERWRITE ||
                          (copy.overwrite_mode == COPY_OVERWRITE_OR_IGNORE && !copy.filename_pattern.HasUUID());
  bool has_entries = false;
  if (overwrites && files.DirectoryExists(path))
    files.ListFiles(path, [&has_entries](const std::string&, bool) { has_entries = true; });
  return has_entries;
}

void RefuseReplacingBatch(duckdb::PlannerExtensionInput& input, duckdb::BoundStatement& statement) {
  const duckdb::LogicalOperator* step = statement.plan.get();
  while (step != nullptr && step->type != duckdb::LogicalOperatorType::LOGICAL_COPY_TO_FILE)
    step = step->children.empty() ? nullptr : step->children.back().get();
  if (step == nullptr) return;
  StatementContext& context = *Engine::Of(input.context).statement();
  const auto& copy = step->Cast<duckdb::LogicalCopyToFile>();
  if (context.streams().empty()) return;
  context.Guard([&] {
    input.context.registered_state->GetOrCreate<ExportFolderLock>("lakewake_export_folder")->Take(copy.file_path);
    if (!MayReplaceFiles(duckdb::FileSystem::GetFileSystem(input.context), copy)) return;
    throw FileError(copy.file_path,
                    fmt::format("'{}' exists, and an export of a stream never replaces an earlier batch. Move it away, "
                                "or use COPY INTO 'folder/', which names each file anew.",
                                copy.file_path));
  });
}

}  // namespace

void GuardStreamExports(duckdb::DBConfig& config) {
  duckdb::PlannerExtension guard;
  guard.post_bind_function = RefuseReplacingBatch;
  duckdb::PlannerExtension::Register(config, guard);
}

}  // namespace lakewake::sql
