#pragma once

#include <mutex>
#include <string>

#include "lakewake/base/settings.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/http.h"
#include "lakewake/storage/object_storage.h"

namespace lakewake {

// Addresses, signs and retries the requests to one S3 bucket, and follows the bucket to its region. Safe to call from
// many threads.
class S3Client {
 public:
  // With a `signer`, no credentials are used. Throws UsageError.
  S3Client(std::string bucket, Settings settings, RemoteSigner signer);

  bool is_amazon() const { return endpoint_.empty(); }

  // An empty `key` means the bucket. `query` is percent-encoded.
  HttpResponse Request(const std::string& key, const std::string& query, const HttpRequest& request) const;

 private:
  struct Home {
    std::string region;
    std::string url;  // Of the bucket. Working it out reads the files of AWS's profiles.
  };

  Home HomeIn(const std::string& region) const;
  HttpResponse SendTo(const Home& home, const std::string& target, const HttpRequest& request) const;
  std::string RegionNamedBy(const HttpResponse& response, const Home& asked) const;

  std::string bucket_;
  Settings settings_;
  std::string endpoint_;
  RemoteSigner signer_;
  AwsCredentialsSource credentials_;  // Empty if lakewake does not sign.
  mutable std::mutex mutex_;
  mutable Home home_;
};

}  // namespace lakewake
