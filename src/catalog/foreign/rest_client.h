#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/settings.h"
#include "lakewake/files/json.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/http.h"

namespace lakewake {

// Speaks to an Iceberg REST catalog: finds its configuration, logs in, and signs and retries requests. Safe to
// call from many threads. Copies share one token.
class RestClient {
 public:
  // Asks the server for its configuration. Throws ServiceError.
  RestClient(std::string name, Settings settings);

  // For another API that logs in and reports errors in the same ways. Its routes follow `root`, a path that ends with a
  // slash, and `kind` names it in messages. It sends nothing yet.
  RestClient(std::string name, Settings settings, std::string root, std::string kind);

  // The client's, between the server's defaults and its overrides.
  const Settings& settings() const { return settings_; }

  // Whether the server's configuration lists an endpoint whose path ends like this.
  bool Advertises(std::string_view ending) const;
  std::string UrlOf(const std::string& route) const;

  // `route` is percent-encoded, and follows the version and the prefix.
  HttpResponse Send(const std::string& method, const std::string& route, const Json& body = {});
  // As Send, but no attempt follows one that may have acted.
  HttpResponse SendAtMostOnce(const std::string& method, const std::string& route, const Json& body);
  // For a service that the catalog has named. An authorization among the request's headers replaces the catalog's.
  HttpResponse SendAuthorized(const HttpRequest& request);

  // Passes the body of a successful reply to `read`. Throws the Error that fits any other reply, or a malformed one.
  void Read(const HttpResponse& response, const std::function<void(const Json&)>& read = {}) const;

  // Why a request failed, without secrets.
  std::string Explain(const HttpResponse& response) const;

 private:
  struct Login {
    std::timed_mutex logging_in;  // Also guards `renewal`.
    std::mutex mutex;             // Guards `token`.
    std::string token;
    std::chrono::steady_clock::time_point renewal;
  };

  HttpRequest RequestFor(const std::string& method, const std::string& route, const Json& body) const;
  void ChooseLogin();
  // Logs in if the token is due, or is the one that was `refused`. Returns whether it did.
  bool RenewToken(const std::string& refused = "");
  void LogIn();
  std::string Token() const;
  void Authorize(HttpRequest& request) const;
  std::string Base() const;

  std::string name_;
  Settings settings_;
  std::string root_ = "/v1/";
  std::string kind_ = "an Iceberg REST catalog";
  std::string credential_;  // "id:secret"
  std::string basic_;       // "user:password", in Base64.
  std::shared_ptr<Login> login_ = std::make_shared<Login>();
  AwsCredentialsSource aws_credentials_;  // Empty unless requests are signed for AWS.
  std::vector<std::string> endpoints_;
};

}  // namespace lakewake
