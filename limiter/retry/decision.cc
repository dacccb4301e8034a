#include "limiter/retry/decision.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "absl/random/distributions.h"

namespace limiter::internal {
namespace {

constexpr int kUnexplainedRetries = 2;

// Jitter grows with a server's wait only up to this. It is there to break up a
// crowd, which takes no longer after an hour than after a few seconds.
constexpr Duration kLongestJitteredWait = std::chrono::seconds(10);

Duration Scale(Duration duration, double factor) {
  return FromSeconds(ToSeconds(duration) * factor);
}

bool Is(const Outcome& outcome, ReplyClass reply_class) {
  return outcome.delivery == Delivery::kReplied &&
         outcome.signal.reply_class == reply_class;
}

// A zero or past hint says nothing about when the trouble ends.
std::optional<Duration> Hint(const Outcome& outcome) {
  const bool given = outcome.delivery == Delivery::kReplied &&
                     outcome.signal.wait > Duration::zero();
  return given ? outcome.signal.wait : std::nullopt;
}

// The reasons that no amount of time or patience would lift.
std::optional<Stop> FinalVerdict(const RetryPolicy& policy,
                                 const Outcome& outcome) {
  if (Is(outcome, ReplyClass::kSpendCap)) return Stop::kSpendCap;
  if (outcome.permanent || Is(outcome, ReplyClass::kTooLarge) ||
      Is(outcome, ReplyClass::kFatalError)) {
    return Stop::kNotRetryable;
  }
  if (Is(outcome, ReplyClass::kRetryableError) && !Hint(outcome) &&
      !outcome.signal.should_retry.value_or(true)) {
    return Stop::kNotRetryable;
  }
  if (outcome.output_used) return Stop::kOutputUsed;
  if (outcome.unknown() && !policy.repeat_unknown) return Stop::kOutcomeUnknown;
  return std::nullopt;
}

WaitRange WaitAfter(const RetryPolicy& policy, const Outcome& outcome,
                    const Situation& situation) {
  // The limiter holds every caller until a daily quota lifts, and knows better
  // than the hint when that is. Waiting there, a call also hears of a reset.
  if (Is(outcome, ReplyClass::kDailyQuota)) return {};
  const std::optional<Duration> hint = Hint(outcome);
  if (!hint) {
    return BackoffRange(policy.backoff, situation.attempts,
                        situation.time_to_first_token);
  }
  const Duration jitter =
      Scale(std::min(*hint, kLongestJitteredWait), policy.backoff.jitter);
  return {*hint, *hint, std::min(*hint, kForever - jitter) + jitter};
}

}  // namespace

Decision Decide(const RetryPolicy& policy, const Outcome& outcome,
                const Situation& situation, absl::BitGenRef random) {
  if (outcome.ok()) return Stop::kSucceeded;
  if (const auto stop = FinalVerdict(policy, outcome)) return *stop;
  if (situation.cancelled) return Stop::kCancelled;

  const bool throttled = Is(outcome, ReplyClass::kRateLimited) ||
                         Is(outcome, ReplyClass::kDailyQuota);
  if (!policy.persistent) {
    if (situation.attempts > policy.max_retries) return Stop::kOutOfRetries;
    if (situation.unexplained > kUnexplainedRetries) return Stop::kUnexplained;
    if (!throttled && !situation.budget_left) return Stop::kOutOfBudget;
  }

  const WaitRange wait = WaitAfter(policy, outcome, situation);
  if (Hint(outcome) && wait.shortest > policy.longest_wait) {
    return Stop::kWaitTooLong;
  }
  const Instant earliest = After(situation.now, wait.shortest);
  const Instant first_token = After(earliest, situation.time_to_first_token);
  if (first_token >= situation.deadline) return Stop::kDeadline;

  // Jitter alone never costs a call its retry: it takes at most half the slack.
  const Duration spread = std::min(wait.longest - wait.shortest,
                                   (situation.deadline - first_token) / 2);
  const Duration jitter(absl::Uniform<Duration::rep>(
      absl::IntervalClosed, random, 0, spread.count()));
  return Retry{.at = earliest + jitter,
               .spends_budget = !throttled && !policy.persistent};
}

bool IsUnexplained(const Outcome& outcome) {
  return Is(outcome, ReplyClass::kRateLimited) && !Hint(outcome) &&
         !outcome.signal.explained && !outcome.signal.hit;
}

WaitRange BackoffRange(const Backoff& backoff, int retry,
                       Duration time_to_first_token) {
  const Duration nominal =
      std::max(backoff.Nominal(retry), time_to_first_token);
  const Duration shortest = std::clamp(Scale(nominal, 1 - backoff.jitter),
                                       time_to_first_token, nominal);
  return {shortest, nominal,
          std::max(Scale(nominal, 1 + backoff.jitter), nominal)};
}

}  // namespace limiter::internal
