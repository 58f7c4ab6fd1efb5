#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lakewake {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string body;
  // False if it must not be sent again once it may have acted: a drop, say, whose name may have been reused by then.
  bool is_repeatable = true;
  bool avoids_proxy = false;
  // These spare large transfers a copy. The memory that they name must outlive the request.
  std::string_view borrowed_body;  // Sent in place of `body`.
  std::span<char> partial_reply;   // Takes the body of a 206 reply, as far as it fits.

  std::string_view content() const { return borrowed_body.empty() ? std::string_view(body) : borrowed_body; }
};

struct HttpResponse {
  int status = 0;  // 0 if no whole reply came.
  std::map<std::string, std::string> headers;
  std::string body;
  std::string failure;          // Why no reply came.
  bool may_have_acted = false;  // Some attempt reached the server, and was neither answered nor turned away.
  int64_t partial_bytes = 0;    // The length of a body that went to the request's `partial_reply`.

  bool succeeded() const { return status / 100 == 2; }
  // Whether the same request may fare better later.
  bool is_transient() const;
};

// Paces the attempts at one request. By default they end after about three seconds.
class Retries {
 public:
  static int Most();
  static std::chrono::milliseconds PauseBefore(int64_t retry);

  // Sleeps, or returns false if it is time to give up. Throws Interrupted.
  bool Wait(std::chrono::milliseconds at_least = {});
  // As Wait, but for as long as the response's Retry-After asks. It gives up at once if that is too long.
  bool WaitAfter(const HttpResponse& response);

 private:
  int used_ = 0;
  std::chrono::seconds patience_ = std::chrono::minutes(2);  // How much more waiting a server may ask for.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// One attempt, though libcurl sends it again if a kept connection closes without a reply. It follows no redirect. Safe
// to call from many threads. Throws Interrupted.
HttpResponse SendOnce(const HttpRequest& request);

// Runs a further attempt at the request that got `earlier`. Once one may have acted, every later response says so, and
// any exception but Interrupted becomes the `failure` of a response.
HttpResponse SendAgain(const HttpResponse& earlier, const std::function<HttpResponse()>& send);

// Attempts until the answer is not transient, or the retries run out. `make` signs each attempt anew.
HttpResponse Send(const std::function<HttpRequest()>& make);

// The seconds from 1970 to a date as HTTP headers write it.
std::optional<int64_t> ParseHttpDate(const std::string& text);

// The file of the certificates that servers are checked against. Empty if none is found.
std::string TrustedCertificates();

}  // namespace lakewake
