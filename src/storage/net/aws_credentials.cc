// Chooses whose credentials sign. aws-c-auth fetches them, but its default chain is not used: that chain lacks single
// sign-on, and passes from a profile that fails to the machine's role. Roles are assumed by a request of our own,
// because the library takes an endpoint's URL for a host's name, needs a region, and cannot start from single sign-on.

#include <fmt/format.h>
#include <pugixml.hpp>

#include <chrono>
#include <fstream>
#include <memory>
#include <optional>
#include <string>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/aws_endpoints.h"
#include "lakewake/storage/net/aws_library.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

using FoundAwsCredentials = Expiring<AwsCredentials>;

constexpr int kLongestRoleChain = 8;

struct AwsRole {
  std::string arn;
  std::string session;
  std::string external_id;
  std::string region;
  std::string profile;  // The one that was chosen, if any was. It says where STS is.
};

std::string StsUrlFor(const AwsRole& role, const std::string& region) {
  std::string url = ConfiguredAwsEndpoint("sts", role.profile);
  if (url.empty()) return "https://" + AwsHost("sts", region, role.profile) + '/';
  // Without a scheme, libcurl would choose plain HTTP.
  if (url.find("://") == std::string::npos) url.insert(0, "https://");
  return url.ends_with('/') ? url : url + '/';
}

// `proof` is further fields of the form. The request is not signed if `caller` is empty.
FoundAwsCredentials AskSts(const std::string& action, const AwsRole& role, const std::string& proof,
                           const AwsCredentials& caller) {
  const std::string region = role.region.empty() ? "us-east-1" : role.region;
  const std::string form =
      fmt::format("Action={}&Version=2011-06-15&RoleArn={}&RoleSessionName={}{}", action, PercentEncode(role.arn),
                  role.session.empty() ? "lakewake" : PercentEncode(role.session), proof);
  const HttpResponse response = Send([&] {
    HttpRequest request{"POST", StsUrlFor(role, region), {{"content-type", "application/x-www-form-urlencoded"}}, form};
    SignForAws(request, caller, region, "sts");
    return request;
  });
  pugi::xml_document reply;
  reply.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node granted = reply.document_element().child((action + "Result").c_str()).child("Credentials");
  const AwsCredentials credentials{granted.child_value("AccessKeyId"), granted.child_value("SecretAccessKey"),
                                   granted.child_value("SessionToken")};
  const std::optional<int64_t> expiry = ParseDateTime(granted.child_value("Expiration"), 1);
  if (response.succeeded() && !credentials.access_key.empty() && expiry)
    return {credentials, std::chrono::sys_seconds(std::chrono::seconds(*expiry))};
  const std::string_view code = FirstCharacters(reply.document_element().child("Error").child_value("Code"), 80);
  throw ServiceError(
      fmt::format("Cannot assume the role '{}' ({}). Check that it trusts the caller.", role.arn,
                  response.status == 0 ? response.failure : fmt::format("HTTP status {} {}", response.status, code)));
}

FoundAwsCredentials AssumeAwsRole(const AwsRole& role, const AwsCredentials& caller) {
  if (caller.access_key.empty())
    throw ServiceError(fmt::format(
        "There are no AWS credentials with which to assume the role '{}'. Give a key or a profile for that.",
        role.arn));
  return AskSts("AssumeRole", role, role.external_id.empty() ? "" : "&ExternalId=" + PercentEncode(role.external_id),
                caller);
}

// The file is read each time, because Kubernetes replaces the token in it.
FoundAwsCredentials AssumeAwsRoleByToken(const AwsRole& role, const std::string& token_file) {
  std::ifstream file(token_file);
  std::string token;
  if (!(file >> token) || role.arn.empty())
    throw ServiceError(fmt::format(
        "Cannot use the web identity in '{}'. Check that the file holds a token, and that AWS_ROLE_ARN names a role.",
        token_file));
  return AskSts("AssumeRoleWithWebIdentity", role, "&WebIdentityToken=" + PercentEncode(token), {});
}

AwsCredentials AwsKeyInEnvironment() {
  const AwsCredentials key{Environment({"AWS_ACCESS_KEY_ID"}), Environment({"AWS_SECRET_ACCESS_KEY"}),
                           Environment({"AWS_SESSION_TOKEN"})};
  return key.secret_key.empty() ? AwsCredentials() : key;
}

// `source` is a profile's credential_source.
AwsCredentials AwsCredentialsFrom(const std::string& source, const std::string& profile) {
  if (EqualsIgnoringCase(source, "Ec2InstanceMetadata")) return AskAwsProvider(AwsProvider::kMachine, profile).value;
  if (EqualsIgnoringCase(source, "EcsContainer")) return AskAwsProvider(AwsProvider::kContainer, profile).value;
  return EqualsIgnoringCase(source, "Environment") ? AwsKeyInEnvironment() : AwsCredentials();
}

// Nothing if the profile names no way to credentials. `chosen` is the profile from which a chain of roles led here.
std::optional<FoundAwsCredentials> CredentialsOfAwsProfile(const std::string& profile, const std::string& chosen,
                                                           int depth = 0) {
  RequireAwsProfile(profile);
  const auto setting = [&profile](std::string_view name) { return AwsProfileSetting(name, profile); };
  const std::string source = setting("source_profile");
  const bool has_role = !setting("role_arn").empty();
  const bool has_key = !setting("aws_access_key_id").empty();
  // The profile that a role starts from gives its own key, even if it names a role too.
  if (has_key && (depth > 0 || !has_role)) {
    const AwsCredentials key{setting("aws_access_key_id"), setting("aws_secret_access_key"),
                             setting("aws_session_token")};
    if (key.secret_key.empty())
      throw ServiceError(fmt::format(
          "The AWS profile '{}' has a key without aws_secret_access_key. Add that line, and do not indent it.",
          profile));
    return FoundAwsCredentials{key};
  }
  if (has_role) {
    const AwsRole role{setting("role_arn"), setting("role_session_name"), setting("external_id"),
                       AwsRegion({{"client.profile-name", chosen}}), chosen};
    if (const std::string file = setting("web_identity_token_file"); !file.empty())
      return AssumeAwsRoleByToken(role, file);
    if (source.empty()) return AssumeAwsRole(role, AwsCredentialsFrom(setting("credential_source"), profile));
    const auto caller = depth < kLongestRoleChain ? CredentialsOfAwsProfile(source, chosen, depth + 1) : std::nullopt;
    return AssumeAwsRole(role, caller.value_or(FoundAwsCredentials()).value);
  }
  if (!setting("credential_process").empty()) return AskAwsProvider(AwsProvider::kProfile, profile);
  if (!setting("sso_account_id").empty()) return AskAwsProvider(AwsProvider::kSingleSignOn, profile);
  if (!setting("login_session").empty()) return AskAwsProvider(AwsProvider::kConsoleLogin, profile);
  return std::nullopt;
}

// Without any credentials, requests go unsigned, which a public bucket allows.
FoundAwsCredentials CredentialsOfMachine(bool& has_machine_role) {
  const std::string profile = CurrentAwsProfile();
  if (auto found = CredentialsOfAwsProfile(profile, profile)) return *std::move(found);
  if (const std::string file = Environment({"AWS_WEB_IDENTITY_TOKEN_FILE"}); !file.empty())
    return AssumeAwsRoleByToken(
        {Environment({"AWS_ROLE_ARN"}), Environment({"AWS_ROLE_SESSION_NAME"}), "", AwsRegion({})}, file);
  if (!Environment({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"}).empty())
    return AskAwsProvider(AwsProvider::kContainer, profile);
  if (EqualsIgnoringCase(Environment({"AWS_EC2_METADATA_DISABLED"}), "true")) return {};
  try {
    FoundAwsCredentials found = AskAwsProvider(AwsProvider::kMachine, profile);
    has_machine_role = true;
    return found;
  } catch (const ServiceError&) {
    if (has_machine_role) throw;
    return {};
  }
}

AwsCredentialsSource RenewedAwsCredentials(std::function<FoundAwsCredentials()> fetch) {
  return [renewed = std::make_shared<Renewed<AwsCredentials>>(std::move(fetch))] { return renewed->Get(); };
}

AwsCredentialsSource AmbientAwsCredentials() {
  return [machine = RenewedAwsCredentials([has_role = false]() mutable { return CredentialsOfMachine(has_role); })] {
    const AwsCredentials key = AwsKeyInEnvironment();
    return key.access_key.empty() ? machine() : key;
  };
}

// As in PyIceberg, each part of a key falls back on the client's, unless that belongs to another key.
AwsCredentials GivenAwsKey(const Settings& settings, const std::string& group) {
  const std::string key = Setting(settings, {group + ".access-key-id", "client.access-key-id"});
  const std::string other = Setting(settings, {"client.access-key-id"});
  const std::string fallback = other.empty() || other == key ? "client" : group;
  return {key, Setting(settings, {group + ".secret-access-key", fallback + ".secret-access-key"}),
          Setting(settings, {group + ".session-token", fallback + ".session-token"})};
}

AwsCredentialsSource AwsCallerFor(const Settings& settings, const std::string& group) {
  const AwsCredentials key = GivenAwsKey(settings, group);
  const bool prefers_profile =
      Setting(settings, {group + ".access-key-id"}).empty() && !Setting(settings, {group + ".profile-name"}).empty();
  if (!key.access_key.empty() && !prefers_profile) return [key] { return AwsCredentials(key); };
  const std::string profile = AwsProfileFor(settings, group);
  if (profile.empty()) return AmbientAwsCredentials();
  return RenewedAwsCredentials([profile] {
    auto found = CredentialsOfAwsProfile(profile, profile);
    if (!found)
      throw ServiceError(fmt::format("The AWS profile '{}' has no credentials. Check ~/.aws/config.", profile));
    return *std::move(found);
  });
}

}  // namespace

std::string FlawInAwsKey(const Settings& settings, const std::string& group) {
  const auto flaw = [&group](std::string_view given, std::string_view missing) {
    return fmt::format("'{0}.{1}' comes without '{0}.{2}'", group, given, missing);
  };
  const AwsCredentials key = GivenAwsKey(settings, group);
  if (!key.access_key.empty()) return key.secret_key.empty() ? flaw("access-key-id", "secret-access-key") : "";
  if (!key.secret_key.empty()) return flaw("secret-access-key", "access-key-id");
  return key.session_token.empty() ? "" : flaw("session-token", "access-key-id");
}

AwsCredentialsSource AwsCredentialsFor(const Settings& settings, const std::string& group) {
  if (const std::string flaw = FlawInAwsKey(settings, group); !flaw.empty())
    throw UsageError(fmt::format("The option {}. Give the whole key, or none of it.", flaw));
  const auto setting = [&](const std::string& name) { return Setting(settings, {group + name, "client" + name}); };
  AwsCredentialsSource caller = AwsCallerFor(settings, group);
  if (setting(".role-arn").empty()) return caller;
  const AwsRole role{
      setting(".role-arn"), setting(".role-session-name"), "",
      AwsRegion({{"client.region", setting(".region")}, {"client.profile-name", setting(".profile-name")}}),
      setting(".profile-name")};
  return RenewedAwsCredentials([role, caller = std::move(caller)] { return AssumeAwsRole(role, caller()); });
}

}  // namespace lakewake
