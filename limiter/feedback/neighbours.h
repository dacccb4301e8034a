// Other users of the key, seen as drain that our own calls do not explain.

#ifndef LIMITER_FEEDBACK_NEIGHBOURS_H_
#define LIMITER_FEEDBACK_NEIGHBOURS_H_

#include <algorithm>
#include <vector>

#include "limiter/clock.h"
#include "limiter/feedback/crowd.h"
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
  // A header showed `amount` less than our count.
  void OnShortfall(double amount, const BucketModel& bucket);

  // The limit has changed, so earlier readings no longer compare.
  void ForgetReadings() { readings_.clear(); }

  // How much of the bucket's refill can be counted on, per second.
  double RefillLeft(const BucketModel& bucket) const;

  // How much of the bucket to leave unspent, for drain that is not yet seen.
  double guard() const { return guard_; }

  // When others use most of the key, they may all see the same spare quota and
  // go for it together. That is a crowd.
  bool crowd() const { return crowd_; }
  // Whether that rests on more than a first impression.
  bool measured() const { return measured_; }
  // For a crowd. `heard_at` is when the latest reading came.
  CrowdView View(const BucketModel& bucket, Instant heard_at,
                 Instant now) const;
  // Of the latest reading.
  double level() const { return latest_.level; }

 private:
  void Record(const Reading& reading, double rounding,
              const BucketModel& bucket, const History& history);
  void RaiseGuard(double amount, const BucketModel& bucket);
  bool IsCrowd(const BucketModel& bucket) const;
  bool IsOutbid(const BucketModel& bucket) const;
  // The size of the call that an average token of ours is in.
  double LargeCall() const { return squares_ / std::max(charges_, 1.0); }
  void Measure(const Reading& reading, double rounding,
               const BucketModel& bucket, const History& history);

  std::vector<Reading> readings_;  // A second or more apart.
  Reading latest_;
  double unbooked_ = 0;  // What our calls in flight had reserved then.
  // Per second. It sinks slowly, because a neighbour that pauses returns.
  double peak_ = 0;
  // Fading sums of what we used, and of what everyone did.
  double ours_ = 0;
  double everyones_ = 0;
  // Until readings span some time, those sums are what the bucket lacks.
  bool measured_ = false;
  bool crowd_ = false;
  Duration company_ = Duration::zero();  // How long others have been there.
  // Fading sums of our calls' charges, and of their squares.
  double charges_ = 0;
  double squares_ = 0;
  double guard_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_NEIGHBOURS_H_
