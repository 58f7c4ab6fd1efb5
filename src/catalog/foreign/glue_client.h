#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "lakewake/base/settings.h"
#include "lakewake/files/json.h"
#include "lakewake/storage/net/aws.h"
#include "lakewake/storage/net/http.h"

namespace lakewake {

// What tells one Glue catalog from another.
struct GlueAddress {
  std::string id;  // Empty for the catalog of the caller's own account.
  std::string region;
  std::string endpoint;

  // The environment fills in what the settings leave out. Throws UsageError.
  static GlueAddress In(const Settings& settings);
  bool operator==(const GlueAddress&) const = default;
};

// What a look at the catalog shows of a change that got no clear answer.
enum class GlueSighting : uint8_t { kDone, kNever, kNotYet, kUnclear };

// Speaks to the AWS Glue Data Catalog: signs requests, retries them, and explains their failures. A request that names
// no CatalogId is for the catalog of the settings.
class GlueClient {
 public:
  // Throws UsageError for a `glue.` setting that cannot be honoured, and ServiceError if Glue does not answer.
  GlueClient(std::string name, const Settings& settings);

  const GlueAddress& address() const { return address_; }
  bool skips_archive() const { return skips_archive_; }

  // Returns the reply's member `result`, or nullopt if what was asked for does not exist.
  std::optional<Json> Get(const std::string& action, const Json& request, const char* result) const;

  // Visits the member `list` of every page. A parent that does not exist has no items. If
  // `may_be_forbidden`, a parent that the caller may not list has none either, with a warning.
  void ForEach(const std::string& action, Json request, const char* list, bool may_be_forbidden,
               const std::function<void(const Json&)>& visit) const;

  // Returns false if a rival came first, so that the change never lands. A request that may have acted is sent again
  // only if `look` shows that it has not, because the name may be another table's by then. Throws UnknownOutcomeError,
  // which names `change`.
  bool Change(const std::string& action, const Json& request, const std::string& change,
              const std::function<GlueSighting()>& look) const;

 private:
  HttpResponse Send(const std::string& action, Json request, bool is_repeatable) const;
  bool WaitToRetry(Retries& retries, int64_t& used) const;
  // Throws the Error that fits a reply that is no success, or is malformed.
  Json Read(const HttpResponse& response) const;
  std::string Explain(const HttpResponse& response) const;

  std::string name_;
  GlueAddress address_;
  AwsCredentialsSource credentials_;
  bool skips_archive_ = true;
  std::optional<int64_t> most_retries_;
};

}  // namespace lakewake
