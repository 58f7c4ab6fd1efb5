#include "lakewake/storage/net/http.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/fork.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/memory.h"
#include "lakewake/base/random.h"
#include "lakewake/base/settings.h"
#include "lakewake/base/text.h"

namespace lakewake {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kLargestReply = 1024 * kMiB;
constexpr long kConnectSeconds = 4;
constexpr long kSilentSeconds = 30;
constexpr long kReceiveBufferBytes = 256 * kKiB;

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

// An idle handle keeps its connections open.
class HandlePool {
 public:
  Handle Take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) idle_.push_back(curl_easy_init());
    Handle handle(idle_.back(), curl_easy_cleanup);
    idle_.pop_back();
    if (!handle) throw std::bad_alloc();
    return handle;
  }

  void Return(Handle handle) {
    curl_easy_reset(handle.get());
    const std::lock_guard lock(mutex_);
    idle_.push_back(handle.release());
  }

 private:
  std::mutex mutex_;
  std::vector<CURL*> idle_;
};

struct Reception {
  CURL* handle;
  std::span<char> partial_reply;
  HttpResponse* response;
};

size_t TakeBody(char* bytes, size_t /*one*/, size_t size, void* reception) {
  const auto& [handle, room, response] = *static_cast<Reception*>(reception);
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  if (status == 206 && !room.empty()) {
    const auto at = static_cast<size_t>(response->partial_bytes);
    if (at + size > room.size()) return 0;
    std::copy_n(bytes, size, room.data() + at);
    response->partial_bytes += static_cast<int64_t>(size);
    return size;
  }
  if (response->body.size() + size > kLargestReply) return 0;
  response->body.append(bytes, size);
  return size;
}

size_t TakeHeader(char* bytes, size_t /*one*/, size_t size, void* response) {
  const std::string_view line(bytes, size);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    static_cast<HttpResponse*>(response)->headers[Lowercase(line.substr(0, colon))] = Trim(line.substr(colon + 1));
  return size;
}

int ShouldStop(void* /*unused*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  try {
    CheckInterrupt();
    return 0;
  } catch (const Interrupted&) {
    return 1;
  }
}

// libcurl calls this whenever it has a connection and is about to send the request.
int CountSend(void* sends, char* /*server*/, char* /*client*/, int /*server_port*/, int /*client_port*/) {
  ++*static_cast<int*>(sends);
  return CURL_PREREQFUNC_OK;
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList HeadersOf(const HttpRequest& request) {
  HeaderList list(curl_slist_append(nullptr, "expect:"), curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (line.find_first_of("\r\n") != std::string::npos)
      throw UsageError(fmt::format("The value for the HTTP header '{}' has a line break. Remove it.", name));
    curl_slist_append(list.get(), line.c_str());
  }
  return list;
}

// Retry-After holds a number of seconds, or a date.
std::chrono::seconds AskedWait(const HttpResponse& response) {
  const std::string text = Setting(response.headers, {"retry-after"});
  if (text.empty()) return 0s;
  const int64_t until_date = ParseHttpDate(text).value_or(0) - std::time(nullptr);
  return std::chrono::seconds(std::max<int64_t>(ParseInteger(text).value_or(until_date), 0));
}

}  // namespace

// A wheel's libcurl was built on another system, so its own default may not exist here.
std::string TrustedCertificates() {
  if (std::string named = Environment({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"});
      !named.empty())
    return named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

std::optional<int64_t> ParseHttpDate(const std::string& text) {
  const int64_t seconds = curl_getdate(text.c_str(), nullptr);
  return seconds < 0 ? std::nullopt : std::optional(seconds);
}

bool HttpResponse::is_transient() const {
  // This is how S3 says that a request's body came too slowly.
  if (status == 400) return body.find("<Code>RequestTimeout</Code>") != std::string::npos;
  return std::ranges::count(std::array{0, 408, 429, 500, 502, 503, 504}, status) > 0;
}

int Retries::Most() {
  return static_cast<int>(std::clamp<int64_t>(ParseInteger(Environment({"LAKEWAKE_RETRIES"})).value_or(6), 0, 100));
}

std::chrono::milliseconds Retries::PauseBefore(int64_t retry) {
  const uint64_t half = 32U << std::min<int64_t>(retry, 7);
  return std::chrono::milliseconds(half + RandomBits() % half);
}

bool Retries::Wait(std::chrono::milliseconds at_least) {
  const auto now = std::chrono::steady_clock::now();
  // The total time is limited too, since attempts that time out have waited already. The first retry is exempt from
  // that limit.
  if (used_ >= Most() || (used_ > 0 && now - start_ > Most() * 1200ms)) return false;
  start_ += at_least;  // A wait that the server asked for does not count against the limit.
  Sleep(std::max(PauseBefore(used_++), at_least));
  return true;
}

bool Retries::WaitAfter(const HttpResponse& response) {
  const std::chrono::seconds asked = AskedWait(response);
  if (asked > patience_) return false;
  patience_ -= asked;
  return Wait(asked);
}

HttpResponse SendOnce(const HttpRequest& request) {
  // A forked child must neither use nor close its parent's connections.
  static PerProcess<HandlePool> pools;
  HandlePool& pool = pools.Get();
  const std::string certificates = TrustedCertificates();
  const std::string certificate_folder = Environment({"SSL_CERT_DIR"});
  const HeaderList headers = HeadersOf(request);
  Handle handle = pool.Take();
  HttpResponse response;
  const auto set = [&handle](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "lakewake");
  if (request.method == "POST" || request.method == "PUT" || !request.content().empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.content().size()));
    set(CURLOPT_POSTFIELDS, request.content().data());
  }
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request.avoids_proxy) set(CURLOPT_NOPROXY, "*");
  if (!certificate_folder.empty()) set(CURLOPT_CAPATH, certificate_folder.c_str());
  if (!certificates.empty()) set(CURLOPT_CAINFO, certificates.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  set(CURLOPT_WRITEFUNCTION, TakeBody);
  Reception reception{handle.get(), request.partial_reply, &response};
  set(CURLOPT_WRITEDATA, &reception);
  set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  set(CURLOPT_HEADERFUNCTION, TakeHeader);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_XFERINFOFUNCTION, ShouldStop);
  set(CURLOPT_NOPROGRESS, 0L);
  int sends = 0;
  set(CURLOPT_PREREQFUNCTION, CountSend);
  set(CURLOPT_PREREQDATA, &sends);
  if (!request.is_repeatable) set(CURLOPT_FRESH_CONNECT, 1L);

  const CURLcode result = curl_easy_perform(handle.get());
  if (result == CURLE_ABORTED_BY_CALLBACK) throw Interrupted();
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  pool.Return(std::move(handle));
  if (result != CURLE_OK) return {.failure = curl_easy_strerror(result), .may_have_acted = sends > 0};
  response.status = static_cast<int>(status);
  // Gateways answer 408 or 499 when they stop waiting for the server behind them.
  response.may_have_acted = sends > 1 || status >= 500 || status == 408 || status == 499;
  return response;
}

HttpResponse SendAgain(const HttpResponse& earlier, const std::function<HttpResponse()>& send) {
  if (!earlier.may_have_acted) return send();
  HttpResponse response;
  try {
    response = send();
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    response.failure = error.what();
  }
  response.may_have_acted = true;
  return response;
}

HttpResponse Send(const std::function<HttpRequest()>& make) {
  HttpResponse response;
  bool is_repeatable = true;
  for (Retries retries;;) {
    response = SendAgain(response, [&] {
      const HttpRequest request = make();
      is_repeatable = request.is_repeatable;
      return SendOnce(request);
    });
    if (response.may_have_acted && !is_repeatable) return response;
    if (!response.is_transient() || !retries.WaitAfter(response)) return response;
  }
}

}  // namespace lakewake
