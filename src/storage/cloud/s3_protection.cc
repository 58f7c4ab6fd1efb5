#include "lakewake/storage/cloud/s3_protection.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include "lakewake/base/crypto.h"
#include "lakewake/base/text.h"

namespace lakewake {
namespace {

constexpr const char* kEncryptionHeader = "x-amz-server-side-encryption";

S3Protection ProtectionByCustomerKey(const std::string& key) {
  const std::string bytes = FromBase64(key).value_or("");
  if (bytes.size() != 32) return {.flaw = "'s3.sse.key' must hold a key of 256 bits, in base64"};
  std::string digest(16, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(), nullptr);
  const std::string header = fmt::format("{}-customer-", kEncryptionHeader);
  const Settings headers = {
      {header + "algorithm", "AES256"}, {header + "key", ToBase64(bytes)}, {header + "key-md5", ToBase64(digest)}};
  return {headers, headers};
}

S3Protection EncryptionAskedBy(const Settings& settings) {
  const std::string type = Lowercase(Setting(settings, {"s3.sse.type"}));
  const std::string named = Setting(settings, {"s3.server-side-encryption"});
  const std::string key = Setting(settings, {"s3.sse.key", "s3.sse-kms-key-id"});
  const Settings algorithms = {{"s3", "AES256"}, {"kms", "aws:kms"}, {"dsse-kms", "aws:kms:dsse"}};
  const bool has_type = !type.empty() && type != "none";
  if (has_type && type != "custom" && !algorithms.contains(type))
    return {.flaw = "'s3.sse.type' must be none, s3, kms, dsse-kms or custom"};
  if (!named.empty() && named != "AES256" && named != "aws:kms" && named != "aws:kms:dsse")
    return {.flaw = "'s3.server-side-encryption' must be AES256, aws:kms or aws:kms:dsse"};
  const std::string algorithm = has_type ? Setting(algorithms, {type}) : named;
  if (!named.empty() && named != algorithm) return {.flaw = "'s3.server-side-encryption' contradicts 's3.sse.type'"};
  if (const std::string other = Setting(settings, {"s3.sse-kms-key-id"}); !other.empty() && other != key)
    return {.flaw = "'s3.sse-kms-key-id' contradicts 's3.sse.key'"};
  if (type == "custom") return ProtectionByCustomerKey(key);
  if (!key.empty() && !algorithm.starts_with("aws:kms"))
    return {.flaw = fmt::format("'{}' needs encryption by KMS to be asked for too",
                                Setting(settings, {"s3.sse.key"}).empty() ? "s3.sse-kms-key-id" : "s3.sse.key")};
  S3Protection protection;
  if (!algorithm.empty()) protection.on_creation[kEncryptionHeader] = algorithm;
  if (!key.empty()) protection.on_creation[fmt::format("{}-aws-kms-key-id", kEncryptionHeader)] = key;
  return protection;
}

}  // namespace

S3Protection S3Protection::AskedBy(const Settings& settings) {
  S3Protection protection = EncryptionAskedBy(settings);
  const std::string acl = Setting(settings, {"s3.acl"});
  if (!acl.empty() && protection.flaw.empty()) protection.on_creation["x-amz-acl"] = acl;
  return protection;
}

}  // namespace lakewake
