// Internal: the pause and the breaker, as agreed between a limiter and Redis.

#ifndef LIMITER_REDIS_SHARED_BREAKER_H_
#define LIMITER_REDIS_SHARED_BREAKER_H_

#include <optional>

#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {

class SharedBreaker {
 public:
  // Takes in the limiter's own. Returns whether Redis should hear at once.
  bool OnNeed(const QuotaSource::Need& need);

  // Puts both in `report`, which then ends in an answer or a failure.
  void AddTo(Report& report);

  // `previous` is the answer before, and `slack` how far a time can shift on
  // its way to Redis and back.
  void OnAnswer(const Report& report, const Answer& previous,
                const Answer& answer, Duration slack);
  void OnFailure(const Report& report);

  Instant paused_until() const { return paused_until_; }
  const std::optional<QuotaSource::Halt>& halt() const { return halt_; }

 private:
  // Each is fresh while Redis has yet to hear of it.
  Instant paused_until_;
  bool pause_is_fresh_ = false;
  std::optional<QuotaSource::Halt> halt_;
  bool halt_is_fresh_ = false;

  std::optional<QuotaSource::Halt> told_halt_;  // To the limiter.
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_SHARED_BREAKER_H_
