// An allowance of retries that calls share, so that an outage draws no storm.

#ifndef LIMITER_RETRY_BUDGET_H_
#define LIMITER_RETRY_BUDGET_H_

#include <algorithm>

#include "limiter/clock.h"

namespace limiter {

// Retries after throttles are free, since the limiter already paces them.
struct RetryBudget {
  double capacity = 100;  // It starts full.
  double refill_per_second = 1;
  double refill_per_success = 0.5;
};

namespace internal {

// What is left of a RetryBudget. Not thread-safe.
class RetryAccount {
 public:
  explicit RetryAccount(const RetryBudget& budget)
      : budget_(budget), balance_(budget.capacity) {}

  bool CanRetry(Instant now) const { return BalanceAt(now) >= 1; }
  void OnRetry(Instant now) { Add(-1, now); }
  void OnSuccess(Instant now) { Add(budget_.refill_per_success, now); }

 private:
  double BalanceAt(Instant now) const {
    const double seconds = std::max(0.0, ToSeconds(now - updated_));
    return std::min(budget_.capacity,
                    balance_ + seconds * budget_.refill_per_second);
  }

  void Add(double retries, Instant now) {
    balance_ = std::max(0.0, BalanceAt(now) + retries);
    updated_ = std::max(updated_, now);
  }

  RetryBudget budget_;
  double balance_;
  Instant updated_ = {};
};

}  // namespace internal
}  // namespace limiter

#endif  // LIMITER_RETRY_BUDGET_H_
