// Other users of the key, seen as drain that our own calls do not explain.

#ifndef LIMITER_FEEDBACK_NEIGHBOURS_H_
#define LIMITER_FEEDBACK_NEIGHBOURS_H_

#include <vector>

#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/replay.h"

namespace limiter::internal {

// Watches one bucket. A wrong charging rule looks the same as a neighbour, and
// needs the same allowance.
class Neighbours {
 public:
  // Readings come in order of sending. `rounding` is their resolution.
  void OnReading(const Reading& reading, double rounding,
                 const BucketModel& bucket, const History& history);

  // A call was refused that our count said would fit.
  void OnSurprise(const BucketModel& bucket);

  // The limit has changed, so earlier readings no longer compare.
  void ForgetReadings() { readings_.clear(); }

  // How much of the bucket's refill can be counted on, per second.
  double RefillLeft(const BucketModel& bucket) const;

  // How much of the bucket to leave unspent, for drain that is not yet seen.
  double guard() const { return guard_; }

 private:
  std::vector<Reading> readings_;  // A second or more apart.
  // Per second. `peak_` sinks slowly, because a neighbour that pauses returns.
  double peak_ = 0;
  double own_share_ = 1;
  double guard_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_NEIGHBOURS_H_
