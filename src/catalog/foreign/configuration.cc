#include "lakewake/catalog/foreign/configuration.h"

#include <fmt/format.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/storage.h"

namespace lakewake {
namespace {

constexpr int64_t kLargestFile = 1 << 20;
constexpr int kDeepestSetting = 4;

void Flatten(const YAML::Node& node, const std::string& name, int depth, Settings& settings) {
  if (node.IsScalar()) settings[name] = node.Scalar();
  if (node.IsNull() && !name.empty()) settings[name] = "";
  if (!node.IsMap() || depth == kDeepestSetting) return;
  for (const auto& child : node) {
    // PyIceberg's parser has no merge keys either.
    if (child.first.Scalar() == "<<") throw YAML::Exception(child.first.Mark(), "a merge key");
    Flatten(child.second, name + (name.empty() ? "" : ".") + Lowercase(child.first.Scalar()), depth + 1, settings);
  }
}

Settings ReadFile(const std::string& path, const std::string& name) {
  Settings settings;
  try {
    const FilePtr file = LocalStorage()->Open(path);
    if (file->size() > kLargestFile)
      throw FileError(path, fmt::format("'{}' is larger than the limit of 1 MiB.", path));
    YAML::Node root = YAML::Load(file->ReadAll());
    for (const auto& catalog : root["catalog"]) {
      if (EqualsIgnoringCase(catalog.first.Scalar(), name)) Flatten(catalog.second, "", 0, settings);
    }
  } catch (const YAML::Exception& error) {
    // Its own message may quote a secret.
    throw FileError(path, fmt::format("'{}' is not a valid configuration, near line {}. Mend it.", path,
                                      std::max(error.mark.line, 0) + 1));
  }
  return settings;
}

// PYICEBERG_CATALOG__PROD__S3__ACCESS_KEY_ID is the setting s3.access-key-id of the catalog prod.
std::string Dotted(std::string_view variable) {
  std::string name = Lowercase(variable);
  for (size_t at = name.find("__"); at != std::string::npos; at = name.find("__")) name.replace(at, 2, ".");
  std::ranges::replace(name, '_', '-');
  return name;
}

}  // namespace

Settings ConfiguredCatalog(const std::string& name) {
  Settings settings;
  for (const std::string& folder : {Environment({"PYICEBERG_HOME"}), Environment({"HOME"}), std::string(".")}) {
    const std::string path = folder.empty() ? "" : JoinPath(NormalizeLocation(folder), ".pyiceberg.yaml");
    if (access(path.c_str(), F_OK) != 0) continue;
    settings = ReadFile(path, name);
    break;
  }
  const std::string prefix = Dotted("PYICEBERG_CATALOG__" + name + "__");
  for (char* const* variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text(*variable);
    const std::string key = Dotted(text.substr(0, text.find('=')));
    if (key.starts_with(prefix)) settings[key.substr(prefix.size())] = text.substr(text.find('=') + 1);
  }
  return settings;
}

Settings RequireConfiguredCatalog(const std::string& name) {
  if (Settings settings = ConfiguredCatalog(name); !settings.empty()) return settings;
  throw Error(
      fmt::format("There is no catalog '{}' in .pyiceberg.yaml. That file is looked for in $PYICEBERG_HOME, your home "
                  "folder and the working folder.",
                  name));
}

bool IsSecretSetting(std::string_view name) {
  if (name == "s3.sse-kms-key-id") return false;  // It only names a key.
  constexpr std::array kWords = {"secret", "token", "credential", "password", "key", "header.", "connection-string"};
  return std::ranges::any_of(kWords, [name](const char* word) { return name.find(word) != std::string_view::npos; });
}

}  // namespace lakewake
