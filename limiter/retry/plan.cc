#include "limiter/retry/plan.h"

#include <algorithm>
#include <cstdint>
#include <ratio>

#include "absl/functional/function_ref.h"
#include "limiter/retry/decision.h"

namespace limiter {
namespace {

bool Fits(const RetryPolicy& policy, Duration attempt, Duration budget) {
  // Rounding to nanoseconds keeps an exact fit from failing on the last bit.
  return FromSeconds(WorstCaseOf(policy, attempt).total_with_jitter.count()) <=
         budget;
}

// The policy for the largest n from `low` to `high` that fits. Policies must
// take longer as n grows.
std::optional<RetryPolicy> Largest(int64_t low, int64_t high,
                                   absl::FunctionRef<RetryPolicy(int64_t)> make,
                                   Duration attempt, Duration budget) {
  std::optional<RetryPolicy> best;
  while (low <= high) {
    const int64_t middle = low + (high - low) / 2;
    if (const RetryPolicy policy = make(middle);
        Fits(policy, attempt, budget)) {
      best = policy;
      low = middle + 1;
    } else {
      high = middle - 1;
    }
  }
  return best;
}

}  // namespace

WorstCase WorstCaseOf(const RetryPolicy& policy, Duration attempt) {
  WorstCase worst;
  WorstCase::Seconds jitter = {};
  for (int retry = 1; retry <= policy.max_retries; ++retry) {
    const internal::WaitRange wait = internal::BackoffRange(
        policy.backoff, retry,
        policy.time_to_first_token.value_or(Duration::zero()));
    worst.waits.emplace_back(wait.nominal);
    worst.waiting += wait.nominal;
    jitter += wait.longest - wait.nominal;
  }
  worst.with_retries =
      worst.waiting + policy.max_retries * WorstCase::Seconds(attempt);
  worst.total = worst.with_retries + attempt;
  worst.total_with_jitter = worst.total + jitter;
  return worst;
}

std::optional<RetryPolicy> FitRetries(RetryPolicy policy, Duration attempt,
                                      Duration budget) {
  const auto with_retries = [&](int64_t retries) {
    policy.max_retries = static_cast<int>(retries);
    return policy;
  };
  return Largest(0, kMaxPlannedRetries, with_retries, attempt, budget);
}

std::optional<RetryPolicy> FitBase(RetryPolicy policy, Duration attempt,
                                   Duration budget) {
  using Tenths = std::chrono::duration<int64_t, std::deci>;
  const Tenths low = std::max(
      Tenths(10), std::chrono::ceil<Tenths>(
                      policy.time_to_first_token.value_or(Duration::zero())));
  const Tenths high = std::chrono::floor<Tenths>(policy.backoff.base);
  const auto with_base = [&](int64_t tenths) {
    policy.backoff.base = Tenths(tenths);
    return policy;
  };
  return Largest(low.count(), high.count(), with_base, attempt, budget);
}

}  // namespace limiter
