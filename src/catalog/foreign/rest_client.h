#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "lakewake/base/settings.h"
#include "lakewake/files/json.h"
#include "lakewake/storage/net/http.h"

namespace lakewake {

// Speaks to an Iceberg REST catalog: finds its configuration, logs in, and signs and retries requests.
class RestClient {
 public:
  // Asks the server for its configuration. Throws ServiceError.
  RestClient(std::string name, Settings settings);

  // For another API that logs in and reports errors in the same ways. Its routes follow `root`, a path that ends with a
  // slash, and `kind` names it in messages. It sends nothing yet.
  RestClient(std::string name, Settings settings, std::string root, std::string kind);

  // The client's, between the server's defaults and its overrides.
  const Settings& settings() const { return settings_; }

  // `route` is percent-encoded, and follows the version and the prefix.
  HttpResponse Send(const std::string& method, const std::string& route, const Json& body = {});
  // As Send, but no attempt follows one that may have acted.
  HttpResponse SendAtMostOnce(const std::string& method, const std::string& route, const Json& body);

  // Passes the body of a successful reply to `read`. Throws the Error that fits any other reply, or a malformed one.
  void Read(const HttpResponse& response, const std::function<void(const Json&)>& read = {}) const;

  // Why a request failed, without secrets.
  std::string Explain(const HttpResponse& response) const;

 private:
  HttpRequest RequestFor(const std::string& method, const std::string& route, const Json& body) const;
  HttpResponse SendAuthorized(const HttpRequest& request);
  void ChooseLogin();
  void LogIn();
  void Authorize(HttpRequest& request) const;
  std::string Base() const;

  std::string name_;
  Settings settings_;
  std::string root_ = "/v1/";
  std::string kind_ = "an Iceberg REST catalog";
  std::string credential_;  // "id:secret"
  std::string basic_;       // "user:password", in Base64.
  std::string token_;
  std::chrono::steady_clock::time_point renewal_;
};

}  // namespace lakewake
