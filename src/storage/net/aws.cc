#include "lakewake/storage/net/aws.h"

#include <aws/auth/credentials.h>
#include <aws/auth/signable.h>
#include <aws/auth/signing.h>
#include <aws/auth/signing_config.h>
#include <aws/auth/signing_result.h>
#include <aws/http/request_response.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <memory>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/net/aws_library.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

struct AwsSigning {
  aws_http_message* message = nullptr;
  int error = 0;
};

void ApplyAwsSignature(aws_signing_result* result, int error, void* signing) {
  auto& [message, failure] = *static_cast<AwsSigning*>(signing);
  failure = error;
  if (error == 0 && aws_apply_signing_result_to_http_request(message, AwsAllocator(), result) != 0)
    failure = aws_last_error();
}

}  // namespace

std::string AwsProfileFor(const Settings& settings, const std::string& group) {
  return Setting(settings, {group + ".profile-name", "client.profile-name"});
}

std::string AwsRegion(const Settings& settings) {
  std::string region = Setting(settings, {"s3.region", "client.region"});
  if (region.empty()) region = Environment({"AWS_REGION", "AWS_DEFAULT_REGION"});
  return region.empty() ? AwsProfileSetting("region", AwsProfileFor(settings, "s3")) : region;
}

std::string Sha256OfBody(std::string_view body) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

void SignForAws(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                const std::string& service) {
  if (credentials.access_key.empty()) return;
  if (region.empty())
    throw UsageError(fmt::format("Cannot sign a request to '{}' without a region. Set AWS_REGION.", service));
  aws_allocator* allocator = AwsAllocator();
  std::string body_hash = Setting(request.headers, {"x-amz-content-sha256"});
  if (body_hash.empty()) body_hash = ToHex(Sha256OfBody(request.content()));
  // The library adds these itself.
  for (const char* name : {"authorization", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token"})
    request.headers.erase(name);
  const UriParts url = SplitUri(request.url);
  request.headers["host"] = url.host;

  const std::shared_ptr<aws_http_message> message(aws_http_message_new_request(allocator), aws_http_message_release);
  aws_http_message_set_request_method(message.get(), AwsCursor(request.method));
  aws_http_message_set_request_path(message.get(), AwsCursor(url.path.empty() ? "/" : url.path));
  for (const auto& [name, value] : request.headers)
    aws_http_message_add_header(message.get(), {.name = AwsCursor(name), .value = AwsCursor(value)});
  const std::shared_ptr<aws_signable> signable(aws_signable_new_http_request(allocator, message.get()),
                                               aws_signable_destroy);
  const std::shared_ptr<aws_credentials> key(
      aws_credentials_new(allocator, AwsCursor(credentials.access_key), AwsCursor(credentials.secret_key),
                          AwsCursor(credentials.session_token), UINT64_MAX),
      aws_credentials_release);

  aws_signing_config_aws config{.config_type = AWS_SIGNING_CONFIG_AWS,
                                .algorithm = AWS_SIGNING_ALGORITHM_V4,
                                .signature_type = AWS_ST_HTTP_REQUEST_HEADERS,
                                .region = AwsCursor(region),
                                .service = AwsCursor(service),
                                .signed_body_value = AwsCursor(body_hash),
                                .signed_body_header = AWS_SBHT_X_AMZ_CONTENT_SHA256,
                                .credentials = key.get()};
  aws_date_time_init_now(&config.date);
  // S3 signs a path as it is sent. Every other service tidies it and encodes it once more.
  config.flags.use_double_uri_encode = config.flags.should_normalize_uri_path = service == "s3" ? 0 : 1;
  // With credentials at hand, the library signs before it returns.
  AwsSigning signing{message.get()};
  if (!signable || !key ||
      aws_sign_request_aws(allocator, signable.get(), reinterpret_cast<const aws_signing_config_base*>(&config),
                           ApplyAwsSignature, &signing) != 0)
    signing.error = aws_last_error();
  if (signing.error != 0)
    throw ServiceError(fmt::format("Cannot sign a request to '{}' ({}).", url.host, aws_error_str(signing.error)));
  aws_http_header header{};
  for (size_t i = 0; i < aws_http_message_get_header_count(message.get()); ++i) {
    aws_http_message_get_header(message.get(), &header, i);
    request.headers[Lowercase(AwsText(header.name))] = AwsText(header.value);
  }
}

}  // namespace lakewake
