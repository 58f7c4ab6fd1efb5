#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/parallel.h"
#include "lakewake/base/time.h"

namespace lakewake {

template <typename T>
struct Expiring {
  T value;
  std::optional<Timestamp> expiry;
};

// Credentials that are fetched on first use, and again halfway to their expiry. While the old ones last, a failure to
// fetch new ones is no error. Safe to call from many threads.
template <typename T>
class Renewed {
 public:
  explicit Renewed(std::function<Expiring<T>()> fetch) : fetch_(std::move(fetch)) {}

  T Get() {
    const auto lock = WaitForLock(mutex_);
    if (Now() < renewal_) return held_.value;
    try {
      held_ = fetch_();
    } catch (const Error&) {
      if (Now() >= held_.expiry.value_or(Timestamp())) throw;
    }
    // Credentials without an expiry may still be replaced where they are kept.
    const auto now = Now();
    renewal_ = now + (held_.expiry.value_or(now + std::chrono::minutes(10)) - now) / 2;
    return held_.value;
  }

 private:
  std::function<Expiring<T>()> fetch_;
  std::timed_mutex mutex_;
  Expiring<T> held_;
  Timestamp renewal_;
};

}  // namespace lakewake
