// Internal: how fast a member spends.

#ifndef LIMITER_REDIS_PACE_H_
#define LIMITER_REDIS_PACE_H_

#include <cstdint>

#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {

class Pace {
 public:
  void OnSpent(const Amounts& spent) { unmeasured_ = unmeasured_ + spent; }

  // Takes in what was spent in the `elapsed` time since the last call.
  void Measure(Duration elapsed);

  // What it would spend in `time`, at its recent peak.
  int64_t PeakOver(Duration time, Dimension dimension) const;

  // Per second, over about half a minute.
  double average(Dimension dimension) const { return average_[dimension]; }

 private:
  Amounts unmeasured_ = {};
  PerDimension<double> peak_ = {};  // Per second.
  PerDimension<double> average_ = {};
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_PACE_H_
