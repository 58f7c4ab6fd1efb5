#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/catalog/foreign/foreign_catalog.h"
#include "lakewake/catalog/foreign/unity_api.h"
#include "lakewake/catalog/foreign/vended_storage.h"
#include "lakewake/formats/delta/delta_table.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

constexpr size_t kRememberedUnityTables = 16;

class UnityCatalog : public ForeignCatalog {
 public:
  UnityCatalog(const std::string& name, const Settings& settings)
      : name_(name), settings_(settings), api_(name, settings) {}

  std::vector<std::string> Schemas() override { return api_.Schemas(); }
  bool HasSchema(const std::string& schema) override { return api_.HasSchema(schema); }
  std::vector<std::string> Tables(const std::string& schema) override { return api_.DeltaTables(schema); }

  TablePtr Load(const ForeignName& name) override {
    const std::optional<UnityTable> found = api_.Find(name);
    if (!found) return nullptr;
    if (!found->why_unreadable.empty())
      throw UnsupportedError(fmt::format("Cannot read {}.{}: {}.", name_, name.Text(), found->why_unreadable));
    Remembered& known = Recall(*found);
    delta::AttachedTable attached{name_ + '.' + name.Text(), found->location, known.storage};
    if (!found->manages_commits) {
      try {
        return known.table = delta::OpenAttached(attached, known.table);
      } catch (const delta::CatalogManagedError&) {  // NOLINT(bugprone-empty-catch): older servers do not say so.
      }
    }
    attached.ratified = api_.CommitsOf(*found);
    return known.table = delta::OpenAttached(attached, known.table);
  }

  void CreateSchema(const std::string& schema) override { Refuse("create the schema", schema); }
  void DropSchema(const std::string& schema) override { Refuse("drop the schema", schema); }
  StagedTable Stage(const ForeignName& name, const std::string& /*location*/,
                    const TableDefinition& /*definition*/) override {
    Refuse("create", name.Text());
  }
  bool Create(const ForeignName& name, const PreparedCommit& /*first*/, UncommittedFiles& /*uncommitted*/) override {
    Refuse("create", name.Text());
  }
  void Rename(const ForeignName& name, const ForeignName& /*new_name*/) override { Refuse("rename", name.Text()); }
  void Drop(const ForeignName& name) override { Refuse("drop", name.Text()); }
  bool Commit(const ForeignName& name, const Table& /*base*/, const PreparedCommit& /*commit*/,
              UncommittedFiles& /*uncommitted*/) override {
    Refuse("change", name.Text());
  }

 private:
  // The next Load of a table needs no new credentials, and reads only the new commits.
  struct Remembered {
    UnityTable info;
    StoragePtr storage;
    TablePtr table;
  };

  Remembered& Recall(const UnityTable& info) {
    const auto found = std::ranges::find_if(recent_, [&info](const Remembered& known) {
      return known.info.id == info.id && known.info.location == info.location &&
             known.info.name.Text() == info.name.Text();
    });
    if (found != recent_.end()) {
      std::rotate(recent_.begin(), found, found + 1);
    } else {
      recent_.push_front({info, StorageOf(info), nullptr});
      if (recent_.size() > kRememberedUnityTables) recent_.pop_back();
    }
    return recent_.front();
  }

  StoragePtr StorageOf(const UnityTable& info) {
    if (!IsRemote(WithoutFileScheme(info.location))) return LocalStorage();
    const VendedSettings vended = api_.CredentialsFor(info, HasCredentialsOf(StoreOfPath(info.location), settings_));
    // The storage has a client of its own, since it is used from other threads and may outlive the catalog.
    return VendedStorage(name_ + '.' + info.name.Text(), vended, settings_,
                         [api = std::make_shared<UnityApi>(api_), info] { return api->CredentialsFor(info, false); });
  }

  [[noreturn]] void Refuse(const char* action, const std::string& object) const {
    throw UnsupportedError(fmt::format(
        "Cannot {} {}.{}: lakewake only reads a Unity catalog. Use an engine that writes to it, such as Spark.", action,
        name_, object));
  }

  std::string name_;
  Settings settings_;
  UnityApi api_;
  std::deque<Remembered> recent_;  // The latest to be used comes first.
};

}  // namespace

std::unique_ptr<ForeignCatalog> ConnectUnityCatalog(const std::string& name, const Settings& settings) {
  return std::make_unique<UnityCatalog>(name, settings);
}

}  // namespace lakewake
