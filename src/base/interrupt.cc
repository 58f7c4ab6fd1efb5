#include "lakewake/base/interrupt.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "lakewake/base/error.h"

namespace lakewake {
namespace {

thread_local const InterruptScope* innermost = nullptr;

}  // namespace

void CheckInterrupt() {
  for (const InterruptScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->should_stop_()) throw Interrupted();
  }
}

void Sleep(std::chrono::nanoseconds duration) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + duration;
  do {
    std::this_thread::sleep_until(std::min(end, Clock::now() + kInterruptInterval));
    CheckInterrupt();
  } while (Clock::now() < end);
}

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

}  // namespace lakewake
