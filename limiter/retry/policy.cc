#include "limiter/retry/policy.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"

namespace limiter {

Duration Backoff::Nominal(int retry) const {
  return std::min(cap,
                  FromSeconds(ToSeconds(base) * std::pow(factor, retry - 1)));
}

RetryPolicy RetryPolicy::Interactive() {
  return {.max_retries = 2,
          .timeout = std::chrono::seconds(5),
          .priority = Priority::kInteractive,
          .backoff = {.base = std::chrono::seconds(1), .factor = 2}};
}

RetryPolicy RetryPolicy::Persistent() {
  return {.repeat_unknown = true, .persistent = true};
}

absl::Status Validate(const RetryPolicy& policy) {
  const Backoff& backoff = policy.backoff;
  const double base = ToSeconds(backoff.base);
  const double cap = ToSeconds(backoff.cap);
  const double timeout = ToSeconds(policy.timeout);
  const double longest_wait = ToSeconds(policy.longest_wait);
  const double first_token =
      ToSeconds(policy.time_to_first_token.value_or(Duration::zero()));
  const struct {
    bool holds;
    const char* rule;
    double value;
  } checks[] = {
      {policy.max_retries >= 0, "max_retries must not be negative",
       static_cast<double>(policy.max_retries)},
      {timeout >= 0, "timeout must not be negative", timeout},
      {longest_wait >= 0, "longest_wait must not be negative", longest_wait},
      {first_token >= 0, "time_to_first_token must not be negative",
       first_token},
      {base > 0, "the backoff's base must be positive", base},
      {cap >= base, "the backoff's cap must be at least its base", cap},
      {backoff.factor >= 1, "the backoff's factor must be at least 1",
       backoff.factor},
      {backoff.jitter >= 0 && backoff.jitter <= 0.5,
       "the backoff's jitter must be from 0 to 0.5", backoff.jitter},
  };
  for (const auto& check : checks) {
    if (check.holds) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s, but is %g", check.rule, check.value));
  }
  return absl::OkStatus();
}

}  // namespace limiter
