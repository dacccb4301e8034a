// Paces calls to a server that tells nothing but 429.

#ifndef LIMITER_FEEDBACK_RATE_FINDER_H_
#define LIMITER_FEEDBACK_RATE_FINDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/bucket/amounts.h"
#include "limiter/bucket/books.h"
#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/rate_belief.h"
#include "limiter/feedback/rate_fit.h"

namespace limiter::internal {

// After a refusal it sends just under the rate that it believes, holds that for
// a while, and then probes upward, ever faster, until the next refusal improves
// the belief. It steps aside when probing reaches the stated limit unrefused,
// or when calls have long stayed well below its rate.
class RateFinder {
 public:
  // Starts an episode.
  void OnRefusal(RefusalPoint point, const Throttle& throttle,
                 const History& history);
  // Another call of the same episode was refused. The one cut is worked out
  // again without that call.
  void OnEcho(const Throttle& throttle, const History& history);
  // A call turned out to cost `change` more than was booked for it.
  void Correct(Stamp taken, const Amounts& change);

  // Probes, if that is due. `next` is the charge of the call that is asking.
  void Review(const Books& books, const Amounts& next, const History& history);
  Instant review_at() const { return active_ ? review_at_ : kNever; }

  // Absent while it is not limiting anything. Hands over a new level once.
  std::optional<MeterPlan> TakePlan();
  bool active() const { return active_; }

 private:
  void Cut(const Throttle& throttle, const History& history);
  double LevelAtRefusal(const Throttle& throttle) const;
  bool IsBusy(const Books& books, const Amounts& next,
              const History& history) const;
  MeterKey key() const;
  double Burst() const;

  std::vector<RefusalPoint> points_;
  Instant dry_since_;
  RateBelief belief_;
  // Both as this episode began.
  RateBelief before_;
  std::optional<Probe> probe_before_;

  bool active_ = false;
  double ceiling_ = 0;
  Probe probe_;            // Its rate is the one in force.
  double probed_for_ = 0;  // In seconds.
  Instant resumed_at_;
  Instant reviewed_at_;
  Instant review_at_ = kNever;
  std::optional<int64_t> new_level_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_RATE_FINDER_H_
