#include "lakewake/storage/net/aws.h"

#include <arrow/filesystem/s3fs.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <utility>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/fork.h"
#include "lakewake/base/lazy.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/cloud/arrow_library.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

std::string CanonicalQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& pair : Split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (!pair.empty()) pairs.emplace_back(pair.substr(0, equals), pair.substr(std::min(equals + 1, pair.size())));
  }
  std::ranges::sort(pairs);
  std::string canonical;
  for (const auto& [name, value] : pairs)
    canonical += fmt::format("{}{}={}", canonical.empty() ? "" : "&", name, value);
  return canonical;
}

}  // namespace

AwsCredentials AmbientAwsCredentials() {
  using arrow::fs::S3Options;
  const ArrowLibrary library("s3");
  static PerProcess<Lazy<const S3Options*>> defaults;
  const S3Options* options = defaults.Get().Get([&library] {
    // Opening a file system starts the SDK. This file system is never used.
    ArrowLibrary::OpenFileSystem("s3", "s3://?region=us-east-1");
    return new S3Options(library.Function<S3Options()>("_ZN5arrow2fs9S3Options8DefaultsEv")());
  });
  const auto get = [&library, options](const char* symbol) {
    return library.Function<std::string(const S3Options*)>(symbol)(options);
  };
  for (AwsCredentials found;;) {
    // The credentials may be refreshed between these calls, so read them until the access key stays the same.
    const std::string access_key = get("_ZNK5arrow2fs9S3Options12GetAccessKeyB5cxx11Ev");
    if (access_key == found.access_key) return found;
    found = {access_key, get("_ZNK5arrow2fs9S3Options12GetSecretKeyB5cxx11Ev"),
             get("_ZNK5arrow2fs9S3Options15GetSessionTokenB5cxx11Ev")};
  }
}

AwsCredentialsSource AwsCredentialsFor(const Settings& settings, const std::string& group) {
  for (const std::string& prefix : {group, std::string("client")}) {
    const AwsCredentials given{Setting(settings, {prefix + ".access-key-id"}),
                               Setting(settings, {prefix + ".secret-access-key"}),
                               Setting(settings, {prefix + ".session-token"})};
    if (!given.access_key.empty()) return [given] { return given; };
  }
  return AmbientAwsCredentials;
}

std::string AwsProfileSetting(std::string_view name) {
  const std::string path = Environment({"AWS_CONFIG_FILE"});
  const std::string profile = Environment({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  const std::string wanted = profile.empty() || profile == "default" ? "[default]" : "[profile " + profile + ']';
  std::ifstream file(NormalizeLocation(path.empty() ? "~/.aws/config" : path));
  std::string section;
  for (std::string line; std::getline(file, line);) {
    const std::string_view text = Trim(line);
    const size_t equals = text.find('=');
    if (text.starts_with('[')) section = text;
    if (section == wanted && equals != std::string_view::npos && Trim(text.substr(0, equals)) == name)
      return std::string(Trim(text.substr(equals + 1)));
  }
  return "";
}

std::string AwsRegion(const Settings& settings) {
  std::string region = Setting(settings, {"s3.region", "client.region"});
  if (region.empty()) region = Environment({"AWS_REGION", "AWS_DEFAULT_REGION"});
  return region.empty() ? AwsProfileSetting("region") : region;
}

void SignForAws(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                const std::string& service) {
  if (credentials.access_key.empty()) return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()).time_since_epoch();
  std::string time = FormatDateTime(seconds.count(), 1, 'T') + 'Z';
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
  const std::string content = ToHex(Sha256(request.body));
  const UriParts url = SplitUri(request.url);
  request.headers["host"] = url.host;
  request.headers["x-amz-date"] = time;
  request.headers["x-amz-content-sha256"] = content;
  if (!credentials.session_token.empty()) request.headers["x-amz-security-token"] = credentials.session_token;

  std::string headers;
  std::vector<std::string> names;
  for (const auto& [name, value] : request.headers) {
    headers += fmt::format("{}:{}\n", name, Trim(value));
    names.push_back(name);
  }
  const size_t question = std::min(url.path.find('?'), url.path.size());
  const std::string path(url.path.substr(0, question));
  const std::string canonical = Join(
      {request.method, service == "s3" ? path : PercentEncode(path, "/"),
       CanonicalQuery(url.path.substr(std::min(question + 1, url.path.size()))), headers, Join(names, ";"), content},
      "\n");

  const std::vector<std::string> scope = {time.substr(0, 8), region, service, "aws4_request"};
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string& part : scope) key = HmacSha256(key, part);
  const std::string signature =
      HmacSha256(key, Join({"AWS4-HMAC-SHA256", time, Join(scope, "/"), ToHex(Sha256(canonical))}, "\n"));
  request.headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", credentials.access_key,
                  Join(scope, "/"), Join(names, ";"), ToHex(signature));
}

}  // namespace lakewake
