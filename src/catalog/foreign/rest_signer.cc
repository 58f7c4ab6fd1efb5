// The signer's protocol is RemoteSignRequest in Iceberg's REST specification. Older catalogs serve the same messages at
// one path for all tables, and name it in settings that start with "s3.".

#include "lakewake/catalog/foreign/rest_signer.h"

#include <fmt/format.h>

#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

// In the signer's messages, each header has a list of values.
Settings HeadersInSignerMessage(const Json& message) {
  Settings headers;
  for (const auto& [name, values] : MemberOrEmpty(message, "headers").items())
    headers[Lowercase(name)] = Join(values.get<std::vector<std::string>>(), ", ");
  return headers;
}

class TableSigner {
 public:
  TableSigner(std::shared_ptr<RestClient> client, const std::string& route, const Json& loaded)
      : client_(std::move(client)) {
    const Json* config = FindMember(loaded, "remote-signing-config");
    if (config != nullptr || client_->Advertises("/{table}/sign")) table_url_ = client_->UrlOf(route + "/sign");
    if (config == nullptr) return;
    headers_ = HeadersInSignerMessage(*config);
    properties_ = TextMembers(MemberOrEmpty(*config, "properties"));
  }

  void operator()(HttpRequest& request, const std::string& region, const Settings& settings) const {
    Json message = {{"region", region}, {"method", request.method}, {"uri", request.url}, {"headers", Json::object()}};
    for (const auto& [name, value] : request.headers) message["headers"][name] = Json::array({value});
    if (!properties_.empty()) message["properties"] = properties_;
    HttpRequest asking{"POST", UrlUnder(settings), headers_, DumpJson(message)};
    // A catalog may give a table a token of its own.
    const std::string token = Setting(settings, {"token"});
    if (token != Setting(client_->settings(), {"token"})) asking.headers.emplace("authorization", "Bearer " + token);
    const HttpResponse response = client_->SendAuthorized(asking);
    if (!response.succeeded())
      throw ServiceError(
          fmt::format("The catalog's signer did not sign {} {} ({}). Check what the catalog lets you do.",
                      request.method, request.url, Scrubbed(client_->Explain(response), {token})));
    client_->Read(response, [&request](const Json& result) {
      request.url = Member(result, "uri").get<std::string>();
      Settings headers = HeadersInSignerMessage(result);
      headers.erase("cache-control");  // It is about the signature, and would be stored with a file.
      // The signer chooses how the body is signed. It cannot change what is asked, such as a range or a condition.
      if (headers.contains("x-amz-content-sha256")) request.headers.erase("x-amz-content-sha256");
      request.headers.merge(headers);
    });
  }

 private:
  std::string UrlUnder(const Settings& settings) const {
    const std::string catalog = Setting(client_->settings(), {"uri"});
    const std::string base = Setting(settings, {"signer.uri", "s3.signer.uri"});
    std::string url = Setting(settings, {"signer.endpoint", "s3.signer.endpoint"});
    if (url.empty() && base.empty() && !table_url_.empty()) return table_url_;
    if (url.empty()) url = "v1/aws/s3/sign";
    if (SplitUri(url).host.empty()) {
      std::string_view root = base.empty() ? catalog : base;
      while (root.ends_with('/')) root.remove_suffix(1);
      if (url.starts_with('/')) url.erase(0, 1);
      if (root.ends_with("/v1") && url.starts_with("v1/")) root.remove_suffix(3);
      url = fmt::format("{}/{}", root, url);
    }
    if (catalog.starts_with("https:") && !url.starts_with("https:"))
      throw ServiceError(
          fmt::format("The signer at {} is not reached by https, so the catalog's token is not sent there. Give it an "
                      "https address.",
                      url));
    return url;
  }

  std::shared_ptr<RestClient> client_;
  std::string table_url_;  // Empty unless the catalog has a signer for each table.
  Settings headers_;
  Settings properties_;
};

}  // namespace

RemoteSigner RestSigner(std::shared_ptr<RestClient> client, const std::string& route, const Json& loaded) {
  return TableSigner(std::move(client), route, loaded);
}

}  // namespace lakewake
