#include "lakewake/storage/net/aws_library.h"

#include <aws/auth/auth.h>
#include <aws/auth/credentials.h>
#include <aws/common/string.h>
#include <aws/common/thread.h>
#include <aws/http/proxy.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <aws/sdkutils/aws_profile.h>
#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <future>
#include <memory>
#include <mutex>

#include "lakewake/base/error.h"
#include "lakewake/base/fork.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"

namespace lakewake {
namespace {

constexpr std::array kAwsProviderNames = {"the profile", "single sign-on", "the console login", "the container's role",
                                          "the machine's role"};

std::string LastAwsError() { return aws_error_str(aws_last_error()); }

using AwsProfiles = std::shared_ptr<aws_profile_collection>;

// The user's files of profiles, as they are now.
struct AwsProfileFiles {
  AwsProfiles config;     // Merging would fold a section such as [services x] into a profile of the same name.
  AwsProfiles merged;     // With the file of credentials.
  std::string malformed;  // The path of a file that cannot be parsed.
};

AwsProfileFiles ReadAwsProfiles() {
  AwsProfileFiles files;
  aws_allocator* allocator = AwsAllocator();
  const auto read = [allocator, &files](aws_string* path, aws_profile_source_type type) {
    aws_profile_collection* profiles =
        path == nullptr ? nullptr : aws_profile_collection_new_from_file(allocator, path, type);
    // The library gives no reason for a failure, but a file that opens has failed to parse.
    if (path != nullptr && profiles == nullptr && std::ifstream(aws_string_c_str(path)).peek() != EOF)
      files.malformed = aws_string_c_str(path);
    aws_string_destroy(path);
    return AwsProfiles(profiles, aws_profile_collection_release);
  };
  files.config = read(aws_get_config_file_path(allocator, nullptr), AWS_PST_CONFIG);
  const AwsProfiles keys = read(aws_get_credentials_file_path(allocator, nullptr), AWS_PST_CREDENTIALS);
  files.merged = {aws_profile_collection_new_from_merge(allocator, files.config.get(), keys.get()),
                  aws_profile_collection_release};
  return files;
}

std::shared_ptr<aws_string> AwsString(const std::string& text) {
  return {aws_string_new_from_c_str(AwsAllocator(), text.c_str()), aws_string_destroy};
}

const aws_profile* FindAwsProfile(const aws_profile_collection* profiles, const std::string& name) {
  return profiles == nullptr ? nullptr : aws_profile_collection_get_profile(profiles, AwsString(name).get());
}

// The library's own HTTP client, with its threads.
class AwsNetwork {
 public:
  AwsNetwork() {
    aws_allocator* allocator = AwsAllocator();
    aws_tls_ctx_options options{};
    aws_tls_ctx_options_init_default_client(&options, allocator);
    const std::string certificates = TrustedCertificates();
    if (certificates.empty() ||
        aws_tls_ctx_options_override_default_trust_store_from_path(&options, nullptr, certificates.c_str()) == 0)
      tls_ = aws_tls_client_ctx_new(allocator, &options);
    aws_tls_ctx_options_clean_up(&options);
    if (tls_ == nullptr)
      throw ServiceError(fmt::format("Cannot use the certificates in '{}' ({}).", certificates, LastAwsError()));
    loops_ = aws_event_loop_group_new_default(allocator, 1, nullptr);
    if (loops_ == nullptr) return;
    const aws_host_resolver_default_options names{.max_entries = 8, .el_group = loops_};
    resolver_ = aws_host_resolver_new_default(allocator, &names);
    const aws_client_bootstrap_options client{.event_loop_group = loops_, .host_resolver = resolver_};
    if (resolver_ != nullptr) bootstrap_ = aws_client_bootstrap_new(allocator, &client);
  }

  ~AwsNetwork() {
    aws_client_bootstrap_release(bootstrap_);
    aws_host_resolver_release(resolver_);
    aws_event_loop_group_release(loops_);
    aws_tls_ctx_release(tls_);
    // A request that was interrupted may still hold the threads, and then they end by themselves later.
    aws_thread_set_managed_join_timeout_ns(kNanosPerSecond);
    aws_thread_join_all_managed();
  }
  AwsNetwork(const AwsNetwork&) = delete;
  AwsNetwork& operator=(const AwsNetwork&) = delete;

  // Null if it cannot be made.
  aws_credentials_provider* NewProvider(AwsProvider provider, const std::string& profile,
                                        const AwsProfileFiles& files) const {
    if (bootstrap_ == nullptr) return nullptr;
    aws_profile_collection* profiles = (provider == AwsProvider::kSingleSignOn ? files.config : files.merged).get();
    static proxy_env_var_settings proxies{.env_var_type = AWS_HPEV_ENABLE};
    const aws_byte_cursor name = AwsCursor(profile);
    const auto make = [this](auto create, auto options) {
      options.bootstrap = bootstrap_;
      if constexpr (requires { options.tls_ctx; }) options.tls_ctx = tls_;
      return create(AwsAllocator(), &options);
    };
    switch (provider) {
      case AwsProvider::kProfile:
        return make(
            aws_credentials_provider_new_profile,
            aws_credentials_provider_profile_options{
                .profile_name_override = name, .profile_collection_cached = profiles, .proxy_ev_settings = &proxies});
      case AwsProvider::kSingleSignOn:
        return make(aws_credentials_provider_new_sso,
                    aws_credentials_provider_sso_options{
                        .profile_name_override = name, .config_file_cached = profiles, .proxy_ev_settings = &proxies});
      case AwsProvider::kConsoleLogin:
        return make(aws_credentials_provider_new_login,
                    aws_credentials_provider_login_options{
                        .profile_name_override = name, .config_file_cached = profiles, .proxy_ev_settings = &proxies});
      case AwsProvider::kContainer:
        return make(aws_credentials_provider_new_ecs_from_environment,
                    aws_credentials_provider_ecs_environment_options{});
      case AwsProvider::kMachine: break;
    }
    return make(aws_credentials_provider_new_imds, aws_credentials_provider_imds_options{});
  }

 private:
  aws_tls_ctx* tls_ = nullptr;
  aws_event_loop_group* loops_ = nullptr;
  aws_host_resolver* resolver_ = nullptr;
  aws_client_bootstrap* bootstrap_ = nullptr;
};

struct AwsAnswer {
  Expiring<AwsCredentials> credentials;
  int error = 0;
};

// This owns the promise, because the asker may have been interrupted by now.
void TakeAwsAnswer(aws_credentials* found, int error, void* promise) {
  const std::unique_ptr<std::promise<AwsAnswer>> owned(static_cast<std::promise<AwsAnswer>*>(promise));
  AwsAnswer answer{.error = error};
  if (found != nullptr) {
    answer.credentials.value = {AwsText(aws_credentials_get_access_key_id(found)),
                                AwsText(aws_credentials_get_secret_access_key(found)),
                                AwsText(aws_credentials_get_session_token(found))};
    // The largest number stands for no expiry.
    if (const uint64_t seconds = aws_credentials_get_expiration_timepoint_seconds(found); seconds < UINT32_MAX)
      answer.credentials.expiry = std::chrono::sys_seconds(std::chrono::seconds(seconds));
  }
  owned->set_value(std::move(answer));
}

AwsAnswer AwaitAwsAnswer(aws_credentials_provider* provider) {
  if (provider == nullptr) return {.error = aws_last_error()};
  auto* promise = new std::promise<AwsAnswer>();
  std::future<AwsAnswer> answer = promise->get_future();
  if (aws_credentials_provider_get_credentials(provider, TakeAwsAnswer, promise) != 0)
    TakeAwsAnswer(nullptr, aws_last_error(), promise);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (answer.wait_for(kInterruptInterval) != std::future_status::ready) {
    CheckInterrupt();
    if (std::chrono::steady_clock::now() > deadline) return {.error = AWS_IO_SOCKET_TIMEOUT};
  }
  return answer.get();
}

}  // namespace

aws_allocator* AwsAllocator() {
  static aws_allocator* const allocator = [] {
    aws_auth_library_init(aws_default_allocator());
    return aws_default_allocator();
  }();
  return allocator;
}

std::string CurrentAwsProfile() {
  const std::string named = Environment({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  return named.empty() ? "default" : named;
}

std::string AwsProfileSetting(std::string_view name, const std::string& profile) {
  const AwsProfiles profiles = ReadAwsProfiles().merged;
  const aws_profile* found = FindAwsProfile(profiles.get(), profile.empty() ? CurrentAwsProfile() : profile);
  if (found == nullptr) return "";
  const aws_profile_property* property = aws_profile_get_property(found, AwsString(std::string(name)).get());
  // People paste the names of the variables, which the AWS command line accepts.
  if (property == nullptr) property = aws_profile_get_property(found, AwsString(Uppercase(name)).get());
  return property == nullptr ? "" : aws_string_c_str(aws_profile_property_get_value(property));
}

std::string AwsServiceSetting(const std::string& service, const std::string& name, const std::string& profile) {
  const std::string services = AwsProfileSetting("services", profile);
  if (services.empty()) return "";
  const AwsProfiles config = ReadAwsProfiles().config;
  const aws_profile* section = config ? aws_profile_collection_get_section(
                                            config.get(), AWS_PROFILE_SECTION_TYPE_SERVICES, AwsString(services).get())
                                      : nullptr;
  if (section == nullptr)
    throw UsageError(
        fmt::format("The AWS profile names the services '{0}', but there is no section [services {0}].", services));
  const aws_profile_property* group = aws_profile_get_property(section, AwsString(service).get());
  const aws_string* value =
      group == nullptr ? nullptr : aws_profile_property_get_sub_property(group, AwsString(name).get());
  return value == nullptr ? "" : aws_string_c_str(value);
}

void RequireAwsProfile(const std::string& profile) {
  const AwsProfileFiles files = ReadAwsProfiles();
  if (!files.malformed.empty())
    throw ServiceError(fmt::format(
        "Cannot read the AWS profiles in '{}'. Write each line as [profile] or as name = value, indent only "
        "the settings below a line such as 's3 =' and no comment, and save it without a byte order mark.",
        files.malformed));
  const std::string name = profile.empty() ? CurrentAwsProfile() : profile;
  if (name != "default" && FindAwsProfile(files.merged.get(), name) == nullptr)
    throw ServiceError(fmt::format("The AWS profile '{}' does not exist. Check ~/.aws/config.", name));
}

Expiring<AwsCredentials> AskAwsProvider(AwsProvider provider, const std::string& profile) {
  // The library waits for all of its threads at once, so only one caller at a time may have any.
  static PerProcess<std::timed_mutex> turns;
  const auto turn = WaitForLock(turns.Get());
  const AwsNetwork network;
  const AwsProfileFiles files = ReadAwsProfiles();
  const std::shared_ptr<aws_credentials_provider> made(network.NewProvider(provider, profile, files),
                                                       aws_credentials_provider_release);
  AwsAnswer answer = AwaitAwsAnswer(made.get());
  if (!answer.credentials.value.access_key.empty()) return std::move(answer.credentials);
  throw ServiceError(fmt::format(
      "Cannot get AWS credentials from {} ({}). Check the AWS_ variables and the profile '{}', or log in again.",
      kAwsProviderNames.at(static_cast<size_t>(provider)), aws_error_str(answer.error), profile));
}

}  // namespace lakewake
