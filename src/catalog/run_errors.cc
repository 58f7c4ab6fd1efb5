#include "lakewake/catalog/run_errors.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <string>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/catalog/version_codec.h"

namespace lakewake {
namespace {

constexpr std::string_view kErasedError = "The message was erased by VACUUM RETAIN 1 VERSIONS.";

// A column of JSON that describes a run, or that has the "last" one.
struct RunColumn {
  std::string_view table;
  std::string_view column;
  std::string_view key;
};

constexpr auto kRunColumns = std::to_array<RunColumn>({{"lakewake_task_runs", "run", "id"},
                                                       {"lakewake_refreshes", "refresh", "record_id"},
                                                       {"lakewake_refresh_records", "record", "id"},
                                                       {"lakewake_sink_runs", "run", "sink_id"},
                                                       {"lakewake_sink_definitions", "definition", "id"}});

// Returns whether there was one.
bool EraseErrorIn(Json& stored) {
  Json& run = FindMember(stored, "last") != nullptr ? stored.at("last") : stored;
  const std::string error = TextMember(run, "error");
  if (error.empty() || error == kErasedError) return false;
  run["error"] = kErasedError;
  return true;
}

}  // namespace

void EraseRunErrors(Catalog& catalog) {
  Database& database = catalog.database();
  catalog.Transact([&database] {
    for (const RunColumn& runs : kRunColumns) {
      const std::string select = fmt::format(R"(SELECT {0}, {1} FROM {2} WHERE {1} NOT LIKE '%"error":""%')", runs.key,
                                             runs.column, runs.table);
      const std::string update =
          fmt::format("UPDATE {2} SET {1} = ? WHERE {0} = ? AND {1} = ?", runs.key, runs.column, runs.table);
      for (const Database::Row& row : database.Run(select)) {
        Json stored = Reading(database.name(), [&row] { return ParseJson(row[1]); });
        if (EraseErrorIn(stored)) database.Run(update, {LenientText(stored), row[0], row[1]});
      }
    }
  });
}

}  // namespace lakewake
