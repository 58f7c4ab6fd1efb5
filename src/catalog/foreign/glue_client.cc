#include "lakewake/catalog/foreign/glue_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/net/aws_endpoints.h"

namespace lakewake {
namespace {

constexpr std::string_view kGlueNotFound = "EntityNotFoundException";
constexpr std::string_view kGlueForbidden = "AccessDeniedException";

// Glue sends nearly every error with the status 400, so only these codes tell them apart.
constexpr auto kGlueBusyCodes =
    std::to_array<std::string_view>({"ThrottlingException", "RequestLimitExceeded", "ResourceNotReadyException"});
constexpr auto kGlueUnfinishedCodes = std::to_array<std::string_view>(
    {"OperationTimeoutException", "InternalServiceException", "FederationSourceRetryableException"});
constexpr auto kGlueRivalCodes =
    std::to_array<std::string_view>({"ConcurrentModificationException", "AlreadyExistsException"});
constexpr auto kGlueLoginCodes = std::to_array<std::string_view>(
    {kGlueForbidden, "UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException",
     "ExpiredTokenException", "MissingAuthenticationTokenException"});

constexpr auto kGlueSettings = std::to_array<std::string_view>(
    {"glue.id", "glue.region", "glue.endpoint", "glue.access-key-id", "glue.secret-access-key", "glue.session-token",
     "glue.profile-name", "glue.role-arn", "glue.role-session-name"});

// How the other names start that a Glue catalog's settings may have. Any further name may be a misspelt key.
constexpr auto kSettingsBesideGlue = std::to_array<std::string_view>(
    {"type", "configuration", "warehouse", "s3.", "client.", "adls.", "gcs.", "ssl.", "py-", "io-impl", "pyarrow."});

// Empty if a gateway sent a page of its own.
Json GlueErrorBody(const HttpResponse& response) {
  Json body = Json::object();
  Succeeds([&] { body = ParseJson(response.body); });
  return body.is_object() ? body : Json::object();
}

// The code may stand between a namespace and an address, as in "aws.glue#Code:http://host".
std::string GlueErrorCode(const HttpResponse& response) {
  if (response.succeeded()) return "";
  std::string code = Setting(response.headers, {"x-amzn-errortype"});
  if (code.empty()) code = TextMember(GlueErrorBody(response), "__type");
  code.erase(std::min(code.find(':'), code.size()));
  return code.substr(code.find('#') + 1);
}

bool HasGlueCode(const HttpResponse& response, const auto& codes) {
  return std::ranges::count(codes, GlueErrorCode(response)) > 0;
}

bool IsTransientInGlue(const HttpResponse& response) {
  return response.is_transient() || HasGlueCode(response, kGlueBusyCodes) ||
         HasGlueCode(response, kGlueUnfinishedCodes);
}

// Says why a setting cannot be honoured, or nothing.
std::string_view FlawInGlueSetting(const std::string& name, const std::string& value) {
  if (name == "lock-impl" || name.starts_with("lock."))
    return "lakewake commits by Glue's own version check. Remove it.";
  const auto starts_name = [&name](std::string_view start) { return name.starts_with(start); };
  if (std::ranges::count(kGlueSettings, name) > 0 || std::ranges::any_of(kSettingsBesideGlue, starts_name)) return "";
  if (name == "glue.skip-archive") return value == "true" || value == "false" ? "" : "Set it to true or false.";
  if (name == "glue.max-retries") return ParseInteger(value).value_or(-1) >= 0 ? "" : "Set it to a whole number.";
  if (name == "glue.retry-mode") return value == "standard" ? "" : "Set it to standard, or remove it.";
  if (name == "glue.lakeformation-enabled")
    return value == "false" ? "" : "To have Lake Formation vend credentials, attach Glue's Iceberg REST endpoint.";
  return "Remove it, or check its spelling against the manual's options for Glue.";
}

void RequireHonouredGlueSettings(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (const std::string_view flaw = FlawInGlueSetting(name, Lowercase(value)); !flaw.empty())
      throw UsageError(fmt::format("lakewake cannot honour the option '{}'. {}", name, flaw));
  }
}

}  // namespace

GlueAddress GlueAddress::In(const Settings& settings) {
  std::string region = Setting(settings, {"glue.region", "client.region"});
  if (region.empty())
    region = AwsRegion({{"client.profile-name", Setting(settings, {"glue.profile-name", "client.profile-name"})}});
  return {Setting(settings, {"glue.id"}), region, AwsEndpointOf("glue", region, settings)};
}

GlueClient::GlueClient(std::string name, const Settings& settings)
    : name_(std::move(name)),
      address_(GlueAddress::In(settings)),
      skips_archive_(!EqualsIgnoringCase(Setting(settings, {"glue.skip-archive"}), "false")),
      most_retries_(ParseInteger(Setting(settings, {"glue.max-retries"}))) {
  RequireHonouredGlueSettings(settings);
  if (address_.region.empty())
    throw UsageError(fmt::format("The catalog '{}' has no region. Give it a GLUE_REGION, or set AWS_REGION.", name_));
  credentials_ = AwsCredentialsFor(settings, "glue");
  // Under a wrong id, every table would seem to have been dropped. A caller need not have the right to list.
  const HttpResponse response = Send("GetDatabases", {{"MaxResults", 1}}, true);
  if (GlueErrorCode(response) != kGlueForbidden) Read(response);
}

std::optional<Json> GlueClient::Get(const std::string& action, const Json& request, const char* result) const {
  const HttpResponse response = Send(action, request, true);
  if (GlueErrorCode(response) == kGlueNotFound) return std::nullopt;
  const Json reply = Read(response);
  if (const Json* found = FindMember(reply, result)) return std::make_optional<Json>(*found);
  throw ServiceError(
      fmt::format("The reply of the catalog '{}' to {} has no {}. Check its address.", name_, action, result));
}

void GlueClient::ForEach(const std::string& action, Json request, const char* list, bool may_be_forbidden,
                         const std::function<void(const Json&)>& visit) const {
  std::set<std::string> asked;
  for (std::string token; asked.insert(token).second; request["NextToken"] = token) {
    const HttpResponse response = Send(action, request, true);
    if (token.empty() && GlueErrorCode(response) == kGlueNotFound) return;
    if (token.empty() && may_be_forbidden && GlueErrorCode(response) == kGlueForbidden) {
      BestEffort(fmt::format("listing a database of {}", name_), [&] { Read(response); });
      return;
    }
    const Json page = Read(response);
    std::ranges::for_each(MemberOrEmpty(page, list), visit);
    token = TextMember(page, "NextToken");
    if (token.empty()) return;
  }
  throw ServiceError(fmt::format("The catalog '{}' repeats a page of a listing, so the list is incomplete.", name_));
}

bool GlueClient::Change(const std::string& action, const Json& request, const std::string& change,
                        const std::function<GlueSighting()>& look) const {
  HttpResponse response;
  int64_t used = 0;
  for (Retries retries;;) {
    response = SendAgain(response, [&] { return Send(action, request, false); });
    if (response.succeeded()) return true;
    // The rival may be a gateway's repeat of our own request, so the catalog is asked in that case too.
    if (!response.may_have_acted && !HasGlueCode(response, kGlueRivalCodes)) Read(response);
    // The pause comes first, so that the look is fresh when the request goes out again.
    const bool may_repeat = IsTransientInGlue(response) && WaitToRetry(retries, used);
    GlueSighting seen = GlueSighting::kUnclear;
    const bool has_looked = Succeeds([&] { seen = look(); });
    if (seen == GlueSighting::kDone) return true;
    if (seen == GlueSighting::kNever || (has_looked && !response.may_have_acted)) return false;
    if (seen == GlueSighting::kUnclear || !may_repeat)
      throw UnknownOutcomeError(
          fmt::format("The catalog '{}' did not confirm {} ({}).", name_, change, Explain(response)));
  }
}

HttpResponse GlueClient::Send(const std::string& action, Json request, bool is_repeatable) const {
  if (!address_.id.empty() && !request.contains("CatalogId")) request["CatalogId"] = address_.id;
  const HttpRequest unsigned_request{
      .method = "POST",
      .url = address_.endpoint + '/',
      .headers = {{"content-type", "application/x-amz-json-1.1"}, {"x-amz-target", "AWSGlue." + action}},
      .body = DumpJson(request),
      .is_repeatable = is_repeatable};
  HttpResponse response;
  int64_t used = 0;
  for (Retries retries;;) {
    response = SendAgain(response, [&] {
      HttpRequest attempt = unsigned_request;
      SignForAws(attempt, credentials_(), address_.region, "glue");
      return SendOnce(attempt);
    });
    if (HasGlueCode(response, kGlueUnfinishedCodes)) response.may_have_acted = true;
    if (response.may_have_acted && !is_repeatable) return response;
    if (!IsTransientInGlue(response) || !WaitToRetry(retries, used)) return response;
  }
}

bool GlueClient::WaitToRetry(Retries& retries, int64_t& used) const {
  if (!most_retries_) return retries.Wait();
  if (used >= most_retries_.value()) return false;
  Sleep(Retries::PauseBefore(used++));
  return true;
}

Json GlueClient::Read(const HttpResponse& response) const {
  const std::string catalog = fmt::format("catalog '{}' at {}", name_, address_.endpoint);
  if (IsTransientInGlue(response))
    throw ServiceError(fmt::format("Cannot reach the {} ({}). Check its region and address, or try later.", catalog,
                                   Explain(response)));
  if (response.status == 401 || response.status == 403 || HasGlueCode(response, kGlueLoginCodes))
    throw ServiceError(
        fmt::format("The {} refused the credentials ({}). Check them, and what IAM and Lake Formation allow them.",
                    catalog, Explain(response)));
  if (!response.succeeded()) throw Error(fmt::format("The {} refused the request ({}).", catalog, Explain(response)));
  Json reply;
  if (!Succeeds([&] { reply = ParseJson(response.body); }) || !reply.is_object())
    throw ServiceError(fmt::format("The reply of the {} is not that of AWS Glue. Check its address.", catalog));
  return reply;
}

std::string GlueClient::Explain(const HttpResponse& response) const {
  constexpr size_t kLongest = 500;
  if (response.status == 0) return response.failure;
  const Json body = GlueErrorBody(response);
  std::string said = TextMember(body, "Message") + TextMember(body, "message");
  // After its first line, a complaint about a signature quotes the request, with its session token.
  said.erase(std::min(said.find('\n'), said.size()));
  AwsCredentials secrets;
  Succeeds([&] { secrets = credentials_(); });
  const std::string code = GlueErrorCode(response);
  return fmt::format("{}{}{}", code.empty() ? fmt::format("HTTP status {}", response.status) : code,
                     said.empty() ? "" : ": ",
                     FirstCharacters(Scrubbed(said, {secrets.secret_key, secrets.session_token}), kLongest));
}

}  // namespace lakewake
