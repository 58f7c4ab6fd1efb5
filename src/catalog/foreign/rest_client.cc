#include "lakewake/catalog/foreign/rest_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/configuration.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {
namespace {

using Clock = std::chrono::steady_clock;

bool IsRefusal(int status) { return status == 401 || status == 403 || status == 419; }

std::string AuthType(const Settings& settings) { return Lowercase(Setting(settings, {"auth.type", "rest.auth.type"})); }

bool SignsForAws(const Settings& settings) {
  return AuthType(settings) == "sigv4" ||
         EqualsIgnoringCase(Setting(settings, {"sigv4", "rest.sigv4-enabled"}), "true");
}

void AddGivenHeaders(const Settings& settings, HttpRequest& request) {
  constexpr std::string_view kHeader = "header.";
  for (const auto& [key, value] : settings) {
    if (key.starts_with(kHeader)) request.headers[Lowercase(key.substr(kHeader.size()))] = value;
  }
}

}  // namespace

RestClient::RestClient(std::string name, Settings settings) : name_(std::move(name)), settings_(std::move(settings)) {
  ChooseLogin();
  if (SignsForAws(settings_)) aws_credentials_ = AwsCredentialsFor(settings_, "rest");
  const std::string warehouse = Setting(settings_, {"warehouse"});
  const std::string query = warehouse.empty() ? "" : "?warehouse=" + PercentEncode(warehouse);
  const HttpResponse response = SendAuthorized({.url = Base() + "config" + query});
  if (response.status == 404) {
    throw ServiceError(
        fmt::format("The catalog '{}' at {} has no configuration to give ({}). Check the warehouse, and that the "
                    "address is the part "
                    "before /v1.",
                    name_, Setting(settings_, {"uri"}), Explain(response)));
  }
  Read(response, [this](const Json& config) {
    Settings merged = TextMembers(MemberOrEmpty(config, "overrides"));
    merged.merge(settings_);
    merged.merge(TextMembers(MemberOrEmpty(config, "defaults")));
    settings_ = std::move(merged);
    for (const Json& endpoint : MemberOrEmpty(config, "endpoints")) endpoints_.push_back(endpoint.get<std::string>());
  });
  if (!aws_credentials_ && SignsForAws(settings_)) aws_credentials_ = AwsCredentialsFor(settings_, "rest");
}

bool RestClient::Advertises(std::string_view ending) const {
  return std::ranges::any_of(endpoints_, [ending](const std::string& endpoint) { return endpoint.ends_with(ending); });
}

RestClient::RestClient(std::string name, Settings settings, std::string root, std::string kind)
    : name_(std::move(name)), settings_(std::move(settings)), root_(std::move(root)), kind_(std::move(kind)) {
  ChooseLogin();
}

void RestClient::ChooseLogin() {
  login_->token = Setting(settings_, {"token"});
  credential_ = Setting(settings_, {"credential"});
  const std::string secret =
      Setting(settings_, {"client-secret", "auth.oauth2.client_secret", "auth.oauth2.client-secret"});
  if (!secret.empty())
    credential_ = Setting(settings_, {"client-id", "auth.oauth2.client_id", "auth.oauth2.client-id"}) + ':' + secret;
  const bool has_bearer = !login_->token.empty() || !credential_.empty();
  const std::string user = Setting(settings_, {"auth.basic.username", "rest.auth.basic.username"});
  const std::string password = Setting(settings_, {"auth.basic.password", "rest.auth.basic.password"});
  std::string type = AuthType(settings_);
  if (type.empty() && !(user + password).empty()) type = "basic";
  if (type.empty() || type == "sigv4") return;
  const auto refusal = [&](std::string_view why) {
    return UsageError(fmt::format("The catalog '{}' has the auth.type '{}', which {}.", name_, type, why));
  };
  if (type == "oauth2") {
    if (!has_bearer) throw refusal("needs a TOKEN or a CREDENTIAL");
    return;
  }
  if (type != "basic" && type != "noop" && type != "none")
    throw refusal("lakewake does not support. Use basic, oauth2, sigv4 or noop, or give a TOKEN");
  if (has_bearer) throw refusal("sends no TOKEN or CREDENTIAL. Leave out one or the other");
  if (type != "basic") return;
  if (user.empty() || password.empty()) throw refusal("needs 'auth.basic.username' and 'auth.basic.password'");
  basic_ = ToBase64(user + ':' + password);
}

HttpResponse RestClient::Send(const std::string& method, const std::string& route, const Json& body) {
  return SendAuthorized(RequestFor(method, route, body));
}

HttpResponse RestClient::SendAtMostOnce(const std::string& method, const std::string& route, const Json& body) {
  HttpRequest request = RequestFor(method, route, body);
  request.is_repeatable = false;
  return SendAuthorized(request);
}

std::string RestClient::UrlOf(const std::string& route) const {
  return JoinPath(Base() + PercentEncode(Setting(settings_, {"prefix"}), "/%"), route);
}

HttpRequest RestClient::RequestFor(const std::string& method, const std::string& route, const Json& body) const {
  return {.method = method, .url = UrlOf(route), .body = body.is_null() ? "" : DumpJson(body)};
}

HttpResponse RestClient::SendAuthorized(const HttpRequest& request) {
  const auto make = [&] {
    HttpRequest attempt = request;
    Authorize(attempt);
    return attempt;
  };
  const bool logged_in_now = RenewToken();
  const std::string token = Token();
  HttpResponse first = lakewake::Send(make);
  if (credential_.empty() || logged_in_now || !IsRefusal(first.status)) return first;
  // A token may be revoked before its time.
  return SendAgain(first, [&] {
    RenewToken(token);
    return lakewake::Send(make);
  });
}

bool RestClient::RenewToken(const std::string& refused) {
  if (credential_.empty()) return false;
  const auto lock = WaitForLock(login_->logging_in);
  if (Clock::now() < login_->renewal && Token() != refused) return false;
  LogIn();
  return true;
}

std::string RestClient::Token() const {
  const std::lock_guard lock(login_->mutex);
  return login_->token;
}

void RestClient::LogIn() {
  const std::string server =
      Setting(settings_, {"oauth2-server-uri", "auth.oauth2.token_url", "auth.oauth2.token-url"});
  const std::string scope = Setting(settings_, {"scope", "auth.oauth2.scope"});
  const size_t colon = credential_.find(':');
  std::string form =
      fmt::format("grant_type=client_credentials&client_secret={}&scope={}",
                  PercentEncode(credential_.substr(colon + 1)), PercentEncode(scope.empty() ? "catalog" : scope));
  if (colon != std::string::npos && colon > 0) form += "&client_id=" + PercentEncode(credential_.substr(0, colon));
  for (const char* field : {"audience", "resource"}) {
    if (settings_.contains(field)) form += fmt::format("&{}={}", field, PercentEncode(settings_.at(field)));
  }
  HttpRequest request{.method = "POST", .url = server.empty() ? Base() + "oauth/tokens" : server, .body = form};
  AddGivenHeaders(settings_, request);
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  HttpResponse response = lakewake::Send([&request] { return request; });
  if (response.status == 400) response.status = 401;  // OAuth2 uses both for a wrong secret.
  Read(response, [this](const Json& granted) {
    const std::lock_guard lock(login_->mutex);
    login_->token = Member(granted, "access_token");
    const int64_t seconds =
        std::clamp<int64_t>(ParseInteger(TextMember(granted, "expires_in")).value_or(3600), 0, 86'400);
    login_->renewal = Clock::now() + std::chrono::milliseconds(seconds * 800);
  });
}

void RestClient::Authorize(HttpRequest& request) const {
  Settings own = std::move(request.headers);
  // Some catalogs refuse a list of both ways, so remote signing is asked for only where it is configured.
  request.headers = {
      {"content-type", "application/json"},
      {"x-iceberg-access-delegation", UsesRemoteSigning(settings_) ? "remote-signing" : "vended-credentials"}};
  AddGivenHeaders(settings_, request);
  const char* header = aws_credentials_ ? "original-authorization" : "authorization";
  if (const std::string token = Token(); !token.empty()) request.headers[header] = "Bearer " + token;
  if (!basic_.empty()) request.headers[header] = "Basic " + basic_;
  for (auto& [name, value] : own) request.headers[name == "authorization" ? header : name] = std::move(value);
  if (!aws_credentials_) return;
  const std::string region = Setting(settings_, {"signing-region", "rest.signing-region"});
  const std::string service = Setting(settings_, {"signing-name", "rest.signing-name"});
  SignForAws(request, aws_credentials_(), region.empty() ? AwsRegion(settings_) : region,
             service.empty() ? "execute-api" : service);
}

std::string RestClient::Base() const {
  std::string uri = Setting(settings_, {"uri"});
  const UriParts parts = SplitUri(uri);
  if ((parts.scheme != "http" && parts.scheme != "https") || uri.find_first_of("@?") != std::string::npos)
    throw UsageError(fmt::format(
        "The catalog '{}' needs a uri like https://host/path, with no credentials or options in it.", name_));
  while (uri.ends_with('/')) uri.pop_back();
  return uri + ((uri + '/').ends_with(root_) ? "/" : root_);
}

void RestClient::Read(const HttpResponse& response, const std::function<void(const Json&)>& read) const {
  const std::string catalog = fmt::format("catalog '{}' at {}", name_, Setting(settings_, {"uri"}));
  if (response.is_transient())
    throw ServiceError(fmt::format("Cannot reach the {} ({}). Check its address, and that it is running.", catalog,
                                   Explain(response)));
  if (IsRefusal(response.status))
    throw ServiceError(fmt::format(
        "The {} refused the credentials ({}). Give it a valid token or credential, in ATTACH or in .pyiceberg.yaml.",
        catalog, Explain(response)));
  if (!response.succeeded()) throw Error(fmt::format("The {} refused the request ({}).", catalog, Explain(response)));
  const auto malformed = [&] {
    return ServiceError(fmt::format("The reply of the {} is not that of {}. Check its address.", catalog, kind_));
  };
  try {
    if (read) read(ParseJson(response.body));
  } catch (const MalformedData&) {
    throw malformed();
  } catch (const Json::exception&) {
    throw malformed();
  }
}

std::string RestClient::Explain(const HttpResponse& response) const {
  constexpr size_t kLongest = 500;
  if (response.status == 0) return response.failure;
  std::string said;
  try {
    const Json body = ParseJson(response.body);
    const Json& error = MemberOrEmpty(body, "error");
    said = error.is_string() ? error.get<std::string>() : TextMember(error.empty() ? body : error, "message");
  } catch (const MalformedData&) {  // NOLINT(bugprone-empty-catch): a proxy's page says nothing of use.
  }
  std::vector<std::string> secrets = {Token(), basic_, credential_.substr(credential_.find(':') + 1)};
  for (const auto& [key, value] : settings_) {
    if (IsSecretSetting(key)) secrets.push_back(value);
  }
  return fmt::format("HTTP status {}{}{}", response.status, said.empty() ? "" : ": ",
                     FirstCharacters(Scrubbed(said, secrets), kLongest));
}

}  // namespace lakewake
