// A retry policy's worst case, and the largest policy that fits a budget.

#ifndef LIMITER_RETRY_PLAN_H_
#define LIMITER_RETRY_PLAN_H_

#include <chrono>
#include <optional>
#include <vector>

#include "limiter/clock.h"
#include "limiter/retry/policy.h"

namespace limiter {

// A call whose every attempt fails slowly, with no queueing and no wait named
// by the server.
struct WorstCase {
  using Seconds = std::chrono::duration<double>;

  // Before jitter, but for the last.
  std::vector<Seconds> waits = {};
  Seconds waiting = {};       // Their sum.
  Seconds with_retries = {};  // Plus the time that the retries take.
  Seconds total = {};         // Plus the first attempt.
  Seconds total_with_jitter = {};
};

inline constexpr int kMaxPlannedRetries = 1000;

// These take a valid policy of at most kMaxPlannedRetries, and use its retries,
// backoff and time to first token. `attempt` is the p99 time of one attempt.
WorstCase WorstCaseOf(const RetryPolicy& policy, Duration attempt);

// `policy` with the most retries that fit `budget`, jitter included. Absent if
// even one attempt does not.
std::optional<RetryPolicy> FitRetries(RetryPolicy policy, Duration attempt,
                                      Duration budget);

// `policy` with its base lowered, in tenths of a second, as little as makes it
// fit. Absent if that takes a base under a second or the time to first token.
std::optional<RetryPolicy> FitBase(RetryPolicy policy, Duration attempt,
                                   Duration budget);

}  // namespace limiter

#endif  // LIMITER_RETRY_PLAN_H_
