// How long and how often a call may be tried.

#ifndef LIMITER_RETRY_POLICY_H_
#define LIMITER_RETRY_POLICY_H_

#include <chrono>
#include <optional>

#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/options.h"

namespace limiter {

// The wait before a retry when the server names none. Five of the default waits
// outlast a one-minute window, however the jitter falls.
struct Backoff {
  Duration base = std::chrono::seconds(2);
  double factor = 3;
  Duration cap = std::chrono::seconds(30);  // Before jitter.
  double jitter = 0.25;                     // Either way; 0.2 to 0.5 is usual.

  // The wait before the given retry, counting from 1, without jitter.
  Duration Nominal(int retry) const;
};

struct RetryPolicy {
  // Someone is waiting: two retries within five seconds.
  static RetryPolicy Interactive();
  // Five retries, and as long in the queue as it takes. The default.
  static RetryPolicy Background() { return {}; }
  // For jobs that must lose nothing: sits out any throttle or outage, and
  // repeats attempts whose outcome is unknown.
  static RetryPolicy Persistent();

  int max_retries = 5;
  // Covers queueing, waits and failed attempts. It decides whether an attempt
  // is started, and never cuts a reply under way.
  Duration timeout = kForever;
  Priority priority = Priority::kBackground;
  Backoff backoff = {};
  // The median. Backoff is never shorter, and a retry is started only if this
  // much time is left. Learned from successful calls if absent.
  std::optional<Duration> time_to_first_token = std::nullopt;
  // If the server asks for longer, the call fails instead of seeming to hang.
  Duration longest_wait = std::chrono::hours(1);
  // Whether to repeat a request that the server may have served, and billed.
  bool repeat_unknown = false;
  // Lifts every bound on the number of retries: `max_retries`, the shared
  // budget, and the two that an unexplained 429 gets.
  bool persistent = false;
};

// InvalidArgument, naming the value, unless `policy` makes sense.
absl::Status Validate(const RetryPolicy& policy);

}  // namespace limiter

#endif  // LIMITER_RETRY_POLICY_H_
