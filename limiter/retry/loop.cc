#include "limiter/retry/loop.h"

#include <algorithm>
#include <chrono>
#include <variant>

#include "absl/time/clock.h"

namespace limiter::internal {
namespace {

// A plain reply hides its first token, and most of its time goes on the rest.
// Counted whole, a few long answers would leave a short budget no retries.
constexpr Duration kLatestUnseenFirstToken = std::chrono::seconds(1);

}  // namespace

Duration RetryCommons::TimeToFirstToken() const {
  std::unique_lock lock(mutex_);
  auto samples = first_tokens_;
  const size_t count = std::min(successes_, samples.size());
  lock.unlock();
  if (count == 0) return Duration::zero();
  const auto middle = samples.begin() + (count - 1) / 2;
  std::nth_element(samples.begin(), middle, samples.begin() + count);
  return *middle;
}

void RetryCommons::OnSuccess(Duration time_to_first_token, Instant now) {
  const std::lock_guard lock(mutex_);
  account_.OnSuccess(now);
  first_tokens_[successes_++ % first_tokens_.size()] = time_to_first_token;
}

Decision RetryCommons::Decide(const RetryPolicy& policy, const Outcome& outcome,
                              Situation situation) {
  const std::lock_guard lock(mutex_);
  situation.budget_left = account_.CanRetry(situation.now);
  const Decision decision =
      internal::Decide(policy, outcome, situation, random_);
  const Retry* const retry = std::get_if<Retry>(&decision);
  if (retry != nullptr && retry->spends_budget) account_.OnRetry(situation.now);
  return decision;
}

RetryLoop::RetryLoop(Limiter& limiter, RetryCommons& commons,
                     const RetryPolicy& policy, Instant deadline, int64_t id)
    : limiter_(limiter),
      commons_(commons),
      policy_(policy),
      deadline_(
          std::min(deadline, After(limiter.clock().Now(), policy.timeout))),
      id_(id) {
  if (absl::Status valid = Validate(policy); !valid.ok()) {
    OnInvalid(std::move(valid));
  }
}

Wait RetryLoop::NextWait(std::stop_token stop) const {
  return {.deadline =
              deadline_ == kNever ? kNever : deadline_ - time_to_first_token_,
          .stop = std::move(stop),
          .priority = policy_.priority};
}

std::optional<Instant> RetryLoop::OnAttempt(Attempt& attempt,
                                            absl::Status transport,
                                            bool cancelled) {
  Record(attempt, std::move(transport));
  const Instant now = limiter_.clock().Now();
  Decision decision = Stop::kSucceeded;
  if (report_.last.ok()) {
    const Instant first_token = attempt.first_token_at_.value_or(
        std::min(now, attempt.sent_at_ + kLatestUnseenFirstToken));
    commons_.OnSuccess(first_token - attempt.sent_at_, now);
  } else {
    CountUnexplained();
    time_to_first_token_ =
        policy_.time_to_first_token.value_or(commons_.TimeToFirstToken());
    decision = commons_.Decide(policy_, report_.last,
                               {.now = now,
                                .deadline = deadline_,
                                .attempts = report_.attempts,
                                .unexplained = unexplained_,
                                .time_to_first_token = time_to_first_token_,
                                .cancelled = cancelled});
  }
  if (const Retry* const retry = std::get_if<Retry>(&decision)) {
    Log(&attempt, retry->at);
    return retry->at;
  }
  End(std::get<Stop>(decision), &attempt);
  return std::nullopt;
}

void RetryLoop::Withdraw(Attempt& attempt) { attempt.permit_.Cancel(); }

void RetryLoop::CutOff(Attempt& attempt, Stop stop) {
  Record(attempt, absl::CancelledError("cut off by the caller"));
  End(stop, &attempt);
}

void RetryLoop::OnInvalid(absl::Status error) {
  report_.last.error = std::move(error);
  End(Stop::kNotRetryable);
}

void RetryLoop::OnRefused(const Refusal& refusal) {
  report_.refusal = refusal;
  End(refusal.reason == Refusal::Reason::kDeadline    ? Stop::kDeadline
      : refusal.reason == Refusal::Reason::kCancelled ? Stop::kCancelled
                                                      : Stop::kRefused);
}

void RetryLoop::Record(Attempt& attempt, absl::Status transport) {
  report_.last = attempt.Finish(std::move(transport));
  ++report_.attempts;
  if (report_.last.unknown()) ++report_.unknown_outcomes;
}

void RetryLoop::End(Stop stop, const Attempt* attempt) {
  over_ = true;
  report_.stop = stop;
  Log(attempt, {});
}

void RetryLoop::CountUnexplained() {
  if (!IsUnexplained(report_.last)) {
    unexplained_ = 0;
    return;
  }
  // The limiter's count includes calls that were not made through us.
  const int64_t successes = limiter_.GetStats().replies[ReplyClass::kOk];
  if (std::exchange(successes_seen_, successes) != successes) unexplained_ = 0;
  ++unexplained_;
}

void RetryLoop::Log(const Attempt* attempt, Instant next_send) const {
  if (!commons_.log()) return;
  const Instant now = limiter_.clock().Now();
  Event event = {.call = id_,
                 .now = now,
                 .wall_time = absl::Now(),
                 .next_send = next_send};
  if (attempt != nullptr) {
    event.attempt = {.number = report_.attempts,
                     .sent_at = attempt->sent_at_,
                     .received_at = attempt->received_at_.value_or(now),
                     .outcome = report_.last};
  }
  if (over_) event.stop = report_.stop;
  if (report_.refusal) event.refusal = report_.refusal->reason;
  commons_.log()(event);
}

}  // namespace limiter::internal
