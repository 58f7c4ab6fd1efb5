#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/rest_client.h"
#include "lakewake/catalog/foreign/vended_storage.h"
#include "lakewake/formats/delta/ratified_log.h"

namespace lakewake {

// What Unity Catalog records of a table or a view.
struct UnityTable {
  ForeignName name;
  std::string id;
  std::string location;
  bool manages_commits = false;
  std::string why_unreadable;  // Empty if lakewake can read it.
};

// The requests that a reader makes of one catalog in a Unity Catalog server. One thread uses it at a time, and a copy
// is independent. It throws as ForeignCatalog does.
class UnityApi {
 public:
  // Refuses the settings that it cannot honour, and checks that the catalog exists.
  UnityApi(std::string name, const Settings& settings);

  std::vector<std::string> Schemas();
  bool HasSchema(const std::string& schema);
  // Leaves out views, and tables of other formats.
  std::vector<std::string> DeltaTables(const std::string& schema);
  std::optional<UnityTable> Find(const ForeignName& name);

  delta::RatifiedCommits CommitsOf(const UnityTable& table);
  // Returns no credentials only if the catalog vends none and `has_own` says that the user has given some.
  VendedSettings CredentialsFor(const UnityTable& table, bool has_own);

 private:
  using JsonReader = std::function<void(const Json&)>;

  bool Get(const std::string& route, const JsonReader& read);
  void GetPages(const std::string& route, const char* member, const JsonReader& read_item);
  bool HasDeltaApi();
  std::optional<delta::RatifiedCommits> LoadCommits(const UnityTable& table);
  delta::RatifiedCommits PageThroughCommits(const UnityTable& table);

  std::string name_;
  std::string catalog_;
  std::string page_size_;
  RestClient client_;
  std::optional<bool> has_delta_api_;
};

}  // namespace lakewake
