// Internal: one call's way through admissions and attempts. It never waits, so
// the blocking Retrier and the event-driven client are both built on it.

#ifndef LIMITER_RETRY_LOOP_H_
#define LIMITER_RETRY_LOOP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "limiter/limiter.h"
#include "limiter/retry/attempt.h"
#include "limiter/retry/budget.h"
#include "limiter/retry/decision.h"
#include "limiter/retry/event_log.h"
#include "limiter/retry/outcome.h"
#include "limiter/retry/policy.h"

namespace limiter::internal {

// What the calls through one limiter share. Thread-safe.
class RetryCommons {
 public:
  RetryCommons(const RetryBudget& budget, EventLog log)
      : log_(std::move(log)), account_(budget) {}

  // The median of recent successes; zero before the first.
  Duration TimeToFirstToken() const;
  void OnSuccess(Duration time_to_first_token, Instant now);
  // internal::Decide, with the budget consulted and charged in one step.
  Decision Decide(const RetryPolicy& policy, const Outcome& outcome,
                  Situation situation);
  const EventLog& log() const { return log_; }

 private:
  const EventLog log_;
  mutable std::mutex mutex_;
  RetryAccount account_;
  absl::InsecureBitGen random_;
  std::array<Duration, 31> first_tokens_ = {};  // A ring.
  size_t successes_ = 0;
};

// Not thread-safe. The limiter and the commons must outlive it.
class RetryLoop {
 public:
  // The policy's timeout runs from now. An invalid policy ends the call.
  RetryLoop(Limiter& limiter, RetryCommons& commons, const RetryPolicy& policy,
            Instant deadline, int64_t id);

  // How the next attempt may wait for admission.
  Wait NextWait(std::stop_token stop) const;

  // Ends `attempt`. Returns when to ask the limiter again, or nullopt if the
  // call is over.
  std::optional<Instant> OnAttempt(Attempt& attempt, absl::Status transport,
                                   bool cancelled);

  // Takes back an attempt that could not start for a local reason. It counts
  // for nothing.
  static void Withdraw(Attempt& attempt);

  // These end the call: in the midst of an attempt, or between two.
  void CutOff(Attempt& attempt, Stop stop);
  void End(Stop stop) { End(stop, nullptr); }
  void OnRefused(const Refusal& refusal);
  void OnInvalid(absl::Status error);

  bool over() const { return over_; }
  Instant deadline() const { return deadline_; }
  const CallReport& report() const { return report_; }

 private:
  void Record(Attempt& attempt, absl::Status transport);
  void End(Stop stop, const Attempt* attempt);
  void CountUnexplained();
  void Log(const Attempt* attempt, Instant next_send) const;

  Limiter& limiter_;
  RetryCommons& commons_;
  const RetryPolicy policy_;
  const Instant deadline_;
  const int64_t id_;
  CallReport report_;
  bool over_ = false;
  // Zero for the first attempt, which is worth starting however late.
  Duration time_to_first_token_ = Duration::zero();
  int unexplained_ = 0;
  int64_t successes_seen_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_RETRY_LOOP_H_
