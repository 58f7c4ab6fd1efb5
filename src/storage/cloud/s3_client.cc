#include "lakewake/storage/cloud/s3_client.h"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/storage/net/aws_endpoints.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/store_options.h"

namespace lakewake {

S3Client::S3Client(std::string bucket, Settings settings, RemoteSigner signer)
    : bucket_(std::move(bucket)),
      settings_(std::move(settings)),
      endpoint_(Setting(settings_, {"s3.endpoint"})),
      signer_(std::move(signer)) {
  if (!is_amazon() && !endpoint_.starts_with("http://") && !endpoint_.starts_with("https://"))
    throw UsageError("The S3 endpoint must start with http:// or https://. Check AWS_ENDPOINT_URL, or 's3.endpoint'.");
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
  const std::string region = Setting(settings_, {"s3.region"});
  home_ = HomeIn(region.empty() ? "us-east-1" : region);
  if (!signer_ && !IsSwitchedOn(settings_, "s3.anonymous")) credentials_ = AwsCredentialsFor(settings_, "s3");
}

HttpResponse S3Client::Request(const std::string& key, const std::string& query, const HttpRequest& request) const {
  const std::string target = fmt::format("/{}{}{}", PercentEncode(key, "/"), query.empty() ? "" : "?", query);
  std::unique_lock lock(mutex_);
  const Home asked = home_;
  lock.unlock();
  HttpResponse response = SendTo(asked, target, request);
  const std::string region = RegionNamedBy(response, asked);
  if (region.empty() || region == asked.region) return response;
  const Home actual = HomeIn(region);
  lock.lock();
  home_ = actual;
  lock.unlock();
  return SendAgain(response, [&] { return SendTo(actual, target, request); });
}

S3Client::Home S3Client::HomeIn(const std::string& region) const {
  const std::string service =
      is_amazon() ? "https://" + AwsHost("s3", region, AwsProfileFor(settings_, "s3")) : endpoint_;
  // Amazon's wildcard certificate does not cover a name with a dot, and some old names cannot be part of a host.
  const bool fits_host = bucket_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  if (!IsSwitchedOn(settings_, "s3.force-virtual-addressing") && !(is_amazon() && fits_host))
    return {region, service + '/' + bucket_};
  const size_t host = service.find("://") + 3;
  return {region, fmt::format("{}{}.{}", service.substr(0, host), bucket_, service.substr(host))};
}

HttpResponse S3Client::SendTo(const Home& home, const std::string& target, const HttpRequest& request) const {
  return Send([&] {
    HttpRequest attempt = request;
    attempt.url = home.url + target;
    if (signer_) {
      attempt.headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
      signer_(attempt, home.region, settings_);
    } else if (credentials_) {
      SignForAws(attempt, credentials_(), home.region, "s3");
    }
    return attempt;
  });
}

// A store that is asked in the wrong region names the right one. No redirect is followed to a host that it names.
std::string S3Client::RegionNamedBy(const HttpResponse& response, const Home& asked) const {
  if (response.status != 301 && response.status != 307 && response.status != 400) return "";
  std::string named = Setting(response.headers, {"x-amz-bucket-region"});
  if (!named.empty()) return named;
  pugi::xml_document reply;
  reply.load_buffer(response.body.data(), response.body.size());
  named = reply.child("Error").child_value("Region");
  if (!named.empty() || !is_amazon()) return named;
  // Some of Amazon's refusals do not, but each of its endpoints tells any caller where a bucket is.
  return Setting(SendOnce({.url = asked.url + "/?max-keys=0"}).headers, {"x-amz-bucket-region"});
}

}  // namespace lakewake
