#include "lakewake/catalog/attachments.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/catalog_settings.h"
#include "lakewake/catalog/foreign/configuration.h"
#include "lakewake/catalog/foreign/glue_client.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

// The stored setting that lists the kinds of credentials that an attachment was given. Catalog format 1 lacks it.
constexpr const char* kCredentialKinds = "lakewake.credential-kinds";

// Both forms of a Postgres address may hold one.
void MovePasswordOutOfUri(Settings& settings) {
  if (CatalogTypeOf(Setting(settings, {"uri"})) != "sql") return;
  std::string& uri = settings["uri"];
  constexpr std::string_view kParameter = "password=";
  for (size_t at = uri.find(kParameter); at != std::string::npos; at = uri.find(kParameter)) {
    const size_t begin = uri.find_last_of("?&", at) + 1;
    const size_t end = std::min(uri.find('&', at), uri.size());
    if (begin == at)
      settings["password"] = PercentDecode(uri.substr(at + kParameter.size(), end - at - kParameter.size()));
    uri.erase(begin, end + 1 - begin);
  }
  while (uri.ends_with('?') || uri.ends_with('&')) uri.pop_back();
  const size_t colon = uri.find(':', uri.find("//"));
  if (const size_t at = uri.rfind('@'); at != std::string::npos && colon < at) {
    settings["password"] = PercentDecode(uri.substr(colon + 1, at - colon - 1));
    uri.erase(colon, at - colon);
  }
}

std::set<std::string> RecordedCredentialKinds(const Settings& stored) {
  const std::string record = Setting(stored, {kCredentialKinds});
  if (record.empty()) return {};
  const std::vector<std::string> kinds = Split(record, ',');
  return {kinds.begin(), kinds.end()};
}

// Adds what PyIceberg's configuration says about the catalog.
Settings WithConfiguration(const std::string& database, Settings settings) {
  const std::string named = Setting(settings, {"configuration"});
  Settings configured = named.empty() ? ConfiguredCatalog(database) : RequireConfiguredCatalog(named);
  MovePasswordOutOfUri(configured);
  // Secrets go only to the catalog that they were written down for.
  if (named.empty() && !IsSameCatalog(configured, settings)) return settings;
  return OverlaidCatalogSettings(std::move(settings), std::move(configured));
}

[[noreturn]] void ThrowMissingCredentials(const std::string& database, const std::string& kind) {
  throw ServiceError(
      fmt::format("The catalog '{0}' was attached with credentials in its '{1}.' options, and this connection lacks "
                  "them. Give them in the same ATTACH, or in .pyiceberg.yaml. To use this machine's own credentials, "
                  "DETACH {0} and attach it again.",
                  database, kind));
}

}  // namespace

bool RenewsAttachment(Settings stored, Settings offered) {
  const std::set<std::string> recorded = RecordedCredentialKinds(stored);
  const std::set<std::string> given = RecordedCredentialKinds(offered);
  stored.erase(kCredentialKinds);
  offered.erase(kCredentialKinds);
  return stored == offered && std::ranges::includes(given, recorded);
}

CatalogConnections CatalogConnections::Fork() const {
  CatalogConnections fork;
  fork.secrets_ = secrets_;
  return fork;
}

Settings CatalogConnections::Offer(const std::string& database, Settings given) {
  MovePasswordOutOfUri(given);
  Settings stored;
  Settings secrets;
  for (const auto& [name, value] : given) (IsSecretSetting(name) ? secrets : stored)[name] = value;
  const Settings whole = WithConfiguration(database, given);
  RequireUsedOptions(CatalogTypeIn(whole), given);
  // Each region has a Glue catalog with the same id, so a later process must not go by its own region.
  if (CatalogTypeIn(whole) == "glue" && Setting(whole, {"glue.region", "client.region"}).empty())
    stored["glue.region"] = GlueAddress::In(whole).region;
  // A named configuration is read in full by every process, and so may ask for another machine's own credentials.
  const std::set<std::string> kinds = CredentialKindsIn(given.contains("configuration") ? given : whole);
  if (!kinds.empty()) stored[kCredentialKinds] = Join({kinds.begin(), kinds.end()}, ",");
  const Key key(database, stored);
  CatalogConnections trial = Fork();
  if (!secrets.empty()) trial.secrets_[key] = secrets;
  trial.Connect(database, stored);
  secrets_ = trial.secrets_;
  open_[key] = trial.open_[key];
  return stored;
}

ForeignCatalog& CatalogConnections::Connect(const std::string& database, const Settings& stored) {
  const Key key(database, stored);
  if (open_.contains(key)) return *open_[key];
  Settings settings = secrets_[key];
  settings.insert(stored.begin(), stored.end());
  settings.erase(kCredentialKinds);
  settings = WithConfiguration(database, std::move(settings));
  if (const std::string kind = MissingCredentialKind(RecordedCredentialKinds(stored), settings); !kind.empty())
    ThrowMissingCredentials(database, kind);
  const std::string named = Setting(stored, {"configuration"});
  return *open_.emplace(key, ConnectCatalog(named.empty() ? database : named, settings)).first->second;
}

const Settings* Attachments::Find(const std::string& database) const {
  const auto found = stored_.find(database);
  return found == stored_.end() ? nullptr : &found->second;
}

const std::vector<std::string>& Attachments::Schemas(const std::string& database) {
  if (!schemas_.contains(database)) schemas_.emplace(database, CatalogOf(database).Schemas());
  return schemas_[database];
}

bool Attachments::HasSchema(const Namespace& schema) {
  if (!known_schemas_.contains(schema))
    known_schemas_.emplace(schema, CatalogOf(schema.database).HasSchema(schema.schema));
  return known_schemas_[schema];
}

const std::vector<std::string>& Attachments::Tables(const Namespace& schema) {
  if (!names_.contains(schema) && !schema.schema.empty())
    names_.emplace(schema, CatalogOf(schema.database).Tables(schema.schema));
  return names_[schema];
}

const CatalogEntry& Attachments::EntryFor(const Namespace& parent, const std::string& name) {
  const std::string id = fmt::format("{}{}/{}/{}", kAttachedIdPrefix, PercentEncode(parent.database),
                                     PercentEncode(parent.schema), PercentEncode(name));
  const CatalogEntry entry{parent, name, id, TableEntry{.location = id, .is_attached = true, .options = options_[id]}};
  return entries_.try_emplace(id, entry).first->second;
}

const CatalogEntry* Attachments::FindById(const std::string& id) {
  if (!id.starts_with(kAttachedIdPrefix)) return nullptr;
  const std::vector<std::string> parts = Split(id.substr(kAttachedIdPrefix.size()), '/');
  if (parts.size() != 3 || Find(PercentDecode(parts[0])) == nullptr) return nullptr;
  return &EntryFor({PercentDecode(parts[0]), PercentDecode(parts[1])}, PercentDecode(parts[2]));
}

TablePtr Attachments::Load(const CatalogEntry& table) {
  if (!tables_.contains(table.id))
    tables_.emplace(table.id, CatalogOf(table.parent.database).Load(ForeignNameOf(table)));
  return tables_[table.id];
}

void Attachments::Forget(const CatalogEntry& table) {
  tables_.erase(table.id);
  names_.erase(table.parent);
  options_[table.id] = table.table().options;
  entries_[table.id] = table;
}

}  // namespace lakewake
