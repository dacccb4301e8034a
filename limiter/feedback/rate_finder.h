// Finds the rate of a server that tells nothing but 429.

#ifndef LIMITER_FEEDBACK_RATE_FINDER_H_
#define LIMITER_FEEDBACK_RATE_FINDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/bucket/amounts.h"
#include "limiter/bucket/books.h"
#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/rate_fit.h"
#include "limiter/limits.h"

namespace limiter::internal {

// After a refusal it paces calls at its estimate, holds that for a while, and
// then probes upward until the next refusal improves the estimate. Each one
// that agrees makes the hold longer, so a steady limit is rarely touched. If
// probing reaches the stated limit unrefused, it steps aside.
class RateFinder {
 public:
  struct Context {
    // The stated limits, per second; infinite where there is none.
    PerDimension<double> ceiling = {};
    // What the reply says: the dimension, and that limit per second.
    std::optional<Dimension> hit = std::nullopt;
    std::optional<double> stated = std::nullopt;
    Instant now;
    Instant resume;  // When the pause ends.
  };

  // Starts an episode.
  void OnRefusal(RefusalPoint point, const Context& context,
                 const History& history);
  // Another call of the same episode was refused. The one cut is worked out
  // again without that call.
  void OnEcho(const Context& context, const History& history);
  // A call turned out to cost `change` more than was booked for it.
  void Correct(Stamp taken, const Amounts& change);

  // Probes, if that is due. `waiting` says that calls are held back.
  void Review(Instant now, bool waiting, const History& history);
  Instant review_at() const { return active_ ? review_at_ : kNever; }

  // Absent while it is not limiting anything. Hands over a new level once.
  std::optional<MeterPlan> TakePlan();
  bool active() const { return active_; }

 private:
  struct Belief {
    Dimension dimension = Dimension::kRequests;
    double rate = 0;        // Per second; zero if there is no belief yet.
    double best = 0;        // The highest rate that was thought right.
    double hold = 0;        // In seconds.
    Amounts burst = {};     // The most that the server may take at once.
    bool is_guess = false;  // It may be far too low, so is left quickly.
    bool windowed = false;  // The server counts by the minute.
  };

  struct Probe {
 double rate;
 double slope;  // Per second, per second.
};

  void Estimate(const Context& context, const History& history);
  void FirstEstimate(const Context& context, const History& history);
  void NextEstimate(const Context& context, const History& history);
  void EstimateWindow(const Context& context, const History& history);
  Dimension ChooseDimension(const Context& context) const;
  // How long a few calls of the usual size take at the believed rate, in
  // seconds. Nothing can be learned in less.
  double Beat() const;
  double Capacity() const;
  // Whether the server's burst is only seconds of its rate.
  bool IsShallow() const;

  std::vector<RefusalPoint> points_;
  Belief belief_;
  // As this episode began.
  Belief before_;
  std::optional<Probe> probe_;
  Instant dry_since_;  // The first refusal since a call got through.

  bool active_ = false;
  double ceiling_ = 0;
  double rate_ = 0;  // The belief, raised by probing.
  PerDimension<double> usual_charge_ = {};
  double slope_ = 0;
  double probed_for_ = 0;  // In seconds.
  Duration linger_ = Duration::zero();
  Instant reviewed_at_;
  Instant review_at_ = kNever;
  std::optional<int64_t> new_level_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_RATE_FINDER_H_
