// Whether and when to try a call again. Pure: no clock, no state, no sleep.

#ifndef LIMITER_RETRY_DECISION_H_
#define LIMITER_RETRY_DECISION_H_

#include <variant>

#include "absl/random/bit_gen_ref.h"
#include "limiter/clock.h"
#include "limiter/retry/outcome.h"
#include "limiter/retry/policy.h"

namespace limiter::internal {

// Where a call stands when one of its attempts has ended.
struct Situation {
  Instant now = {};
  Instant deadline = kNever;
  int attempts = 1;  // This one included.
  // Unexplained throttles in a row since any call last succeeded, likewise.
  int unexplained = 0;
  bool budget_left = true;
  Duration time_to_first_token = Duration::zero();
  bool cancelled = false;
};

// When to ask the limiter again, which may then hold the call longer.
struct Retry {
  Instant at = {};
  bool spends_budget = false;
};

using Decision = std::variant<Retry, Stop>;

Decision Decide(const RetryPolicy& policy, const Outcome& outcome,
                const Situation& situation, absl::BitGenRef random);

// A throttle that names neither a wait nor a limit. It may be a spend cap in
// words that we do not know.
bool IsUnexplained(const Outcome& outcome);

// Jitter picks uniformly from `shortest` to `longest`.
struct WaitRange {
  Duration shortest = Duration::zero();
  Duration nominal = Duration::zero();
  Duration longest = Duration::zero();
};

// The wait before the given retry, counting from 1, if the server names none.
WaitRange BackoffRange(const Backoff& backoff, int retry,
                       Duration time_to_first_token);

}  // namespace limiter::internal

#endif  // LIMITER_RETRY_DECISION_H_
