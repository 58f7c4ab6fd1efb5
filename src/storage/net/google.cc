// Follows Google's AIP-4110, 4112, 4113 and 4115. Google's own library is inside Arrow's, where it keeps its tokens to
// itself, and Debian has no other.

#include "lakewake/storage/net/google.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "lakewake/base/crypto.h"
#include "lakewake/base/error.h"
#include "lakewake/base/settings.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/net/expiring.h"
#include "lakewake/storage/net/json_reply.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

std::string ToBase64Url(std::string_view bytes) {
  std::string text = ToBase64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Empty if `pem` is not a private key.
std::string RsaSignature(const std::string& pem, const std::string& text) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without a password, OpenSSL would ask the terminal for one.
  std::string password;
  const std::shared_ptr<EVP_PKEY> key(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, password.data()),
                                      EVP_PKEY_free);
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!key || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1) return "";
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1)
    return "";
  return signature.substr(0, size);
}

std::string ServiceAccountGrant(const nlohmann::json& account, const std::string& audience, const std::string& path) {
  const int64_t now = std::time(nullptr);
  const nlohmann::json header = {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", ReplyText(account, "private_key_id")}};
  const nlohmann::json claims = {{"iss", ReplyText(account, "client_email")},
                                 {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                                 {"aud", audience},
                                 {"iat", now},
                                 {"exp", now + 3600}};
  const std::string text = ToBase64Url(header.dump()) + '.' + ToBase64Url(claims.dump());
  const std::string signature = RsaSignature(ReplyText(account, "private_key"), text);
  if (signature.empty()) throw ServiceError(fmt::format("The private key in '{}' is damaged. Make a new key.", path));
  return fmt::format("grant_type={}&assertion={}.{}", PercentEncode("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                     text, ToBase64Url(signature));
}

HttpRequest GoogleTokenRequest(const nlohmann::json& account, const std::string& path) {
  std::string url = ReplyText(account, "token_uri");
  if (url.empty()) url = "https://oauth2.googleapis.com/token";
  std::string form = "grant_type=refresh_token";
  for (const char* field : {"client_id", "client_secret", "refresh_token"})
    form += fmt::format("&{}={}", field, PercentEncode(ReplyText(account, field)));
  if (ReplyText(account, "type") == "service_account") form = ServiceAccountGrant(account, url, path);
  return {"POST", url, {{"content-type", "application/x-www-form-urlencoded"}}, form};
}

HttpRequest GoogleMachineTokenRequest() {
  const std::string host = Environment({"GCE_METADATA_HOST", "GCE_METADATA_ROOT"});
  return {.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                             host.empty() ? "metadata.google.internal" : host),
          .headers = {{"metadata-flavor", "Google"}},
          .avoids_proxy = true};
}

Expiring<std::string> FetchGoogleToken(const std::function<HttpRequest()>& make, const std::string& source) {
  const HttpResponse response = Send(make);
  const nlohmann::json reply = ParseReply(response.body);
  std::string token = ReplyText(reply, "access_token");
  if (!response.succeeded() || token.empty())
    throw ServiceError(fmt::format(
        "Cannot get a token for Google Cloud Storage from {} ({}). Set GOOGLE_APPLICATION_CREDENTIALS to a valid key, "
        "or run 'gcloud auth application-default login'.",
        source,
        response.status == 0
            ? response.failure
            : fmt::format("HTTP status {} {}", response.status, FirstCharacters(ReplyText(reply, "error"), 40))));
  const int64_t life = std::clamp<int64_t>(ParseInteger(ReplyText(reply, "expires_in")).value_or(600), 0, 86'400);
  return {std::move(token), Now() + std::chrono::seconds(life)};
}

GoogleAuthorizer AuthorizerWithTokens(std::function<HttpRequest()> make, std::string source, std::string billed) {
  auto tokens = std::make_shared<Renewed<std::string>>(
      [make = std::move(make), source = std::move(source)] { return FetchGoogleToken(make, source); });
  return [tokens = std::move(tokens), billed = std::move(billed)](HttpRequest& request) {
    request.headers["authorization"] = "Bearer " + tokens->Get();
    if (!billed.empty()) request.headers["x-goog-user-project"] = billed;
  };
}

// Empty if there is none.
std::string GoogleCredentialsFile() {
  if (std::string named = Environment({"GOOGLE_APPLICATION_CREDENTIALS"}); !named.empty()) return named;
  std::string folder = Environment({"CLOUDSDK_CONFIG"});
  if (folder.empty()) folder = Environment({"HOME"}) + "/.config/gcloud";
  const std::string path = JoinPath(folder, "application_default_credentials.json");
  return access(path.c_str(), F_OK) == 0 ? path : "";
}

}  // namespace

GoogleAuthorizer GoogleDefaultCredentials() {
  const std::string path = GoogleCredentialsFile();
  if (path.empty()) return AuthorizerWithTokens(GoogleMachineTokenRequest, "the machine's account", "");
  std::ifstream file(path);
  if (!file) throw ServiceError(fmt::format("Cannot read '{}'. Check GOOGLE_APPLICATION_CREDENTIALS.", path));
  std::string text;
  std::getline(file, text, '\0');
  const nlohmann::json account = ParseReply(text);
  const std::string type = ReplyText(account, "type");
  if (type != "service_account" && type != "authorized_user") return nullptr;
  return AuthorizerWithTokens([account, path] { return GoogleTokenRequest(account, path); }, fmt::format("'{}'", path),
                              ReplyText(account, "quota_project_id"));
}

}  // namespace lakewake
