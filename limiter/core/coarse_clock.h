// Internal: a cheap, slightly stale reading of a Clock.

#ifndef LIMITER_CORE_COARSE_CLOCK_H_
#define LIMITER_CORE_COARSE_CLOCK_H_

#include <chrono>
#include <ctime>

#include "absl/base/optimization.h"
#include "limiter/clock.h"

namespace limiter::internal {

// A precise reading would be most of the cost of an admission. Linux keeps the
// steady time of its last tick, which is five times cheaper to read. Elsewhere,
// and for a clock of the user's, this is just the clock.
//
// Should a reading lag by more than lag(), calls are booked that much too
// early, so at most that much refill is spent twice. The margin for transit
// covers it.
class CoarseClock {
 public:
  explicit CoarseClock(const Clock& clock) : clock_(clock) {
#ifdef CLOCK_MONOTONIC_COARSE
    timespec tick = {};
    if (&clock == SteadyClock().get() &&
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0) {
      lag_ = 2 * ToDuration(tick) + std::chrono::milliseconds(2);
    }
#endif
  }

  // Never ahead of the clock, and at most lag() behind it.
  Instant Now() const {
#ifdef CLOCK_MONOTONIC_COARSE
    if (ABSL_PREDICT_TRUE(lag_ != Duration::zero())) {
      timespec now;
      clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
      return Instant(ToDuration(now));
    }
#endif
    return clock_.Now();
  }

  Duration lag() const { return lag_; }

 private:
  static Duration ToDuration(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
  }

  const Clock& clock_;
  Duration lag_ = Duration::zero();
};

}  // namespace limiter::internal

#endif  // LIMITER_CORE_COARSE_CLOCK_H_
