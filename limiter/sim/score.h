// What a replay is measured by, and what it must reach.

#ifndef LIMITER_SIM_SCORE_H_
#define LIMITER_SIM_SCORE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/replay.h"

namespace limiter::sim {

// Nothing may be lost, whatever the target.
struct Target {
  double refusals = 0;                        // The most Score::refusal_rate.
  std::optional<double> time = std::nullopt;  // The most Score::net_time.
  // Taken off the finishing time: this, and the wait for the first reply.
  Duration grace = Duration::zero();
  bool grace_for_first_reply = false;
  std::optional<Duration> recovery = std::nullopt;
  // No more than a quarter of the 429s of any rival that is as fast.
  bool beats_rivals = false;
  // No client gets under half of an equal share.
  bool fair = false;
};

// All doubles, so that each has a median; times are in seconds.
struct Score {
  double served = 0;
  double too_large = 0;
  double lost = 0;      // Neither served nor too large.
  double refusals = 0;  // 429s.
  // 429s for each 1,000 requests, or in all if there are fewer.
  double refusal_rate = 0;
  double finish = 0;  // When the last request was accepted.
  // That over the earliest possible, which is taken to be at least a second:
  // as it is, and less the target's grace.
  double time = 0;
  double net_time = 0;
  // From the server's last change of limit to the middle of the first 30 s in
  // which it accepts 90% of the new one, provided that it also does from 60 to
  // 120 s later; or to the finish if that comes first.
  double recovery = 0;
  // The tokens of the client that was served least, over an equal share.
  double least_share = 0;
};

Score Measure(const Experiment& experiment, const Record& record,
              const Target& target);

// Each figure is taken on its own. Requires at least one score.
struct Summary {
  Score median = {};
  Score worst = {};
};
Summary Summarize(const std::vector<Score>& scores);

// The rate of a replay, in the main quota's unit. Each charge is spread over
// the gap before it, so that large calls make no spikes.
class RateCurve {
 public:
  enum class Of : uint8_t { kAccepted, kSent };

  RateCurve(const Experiment& experiment, const Record& record, Of calls);

  // The mean over `from` to `to`, for each minute. Requires `from` < `to`.
  double PerMinute(Duration from, Duration to) const;

 private:
  struct Point {
    Duration time = Duration::zero();
    double total = 0;
  };

  double TotalAt(Duration time) const;

  std::vector<Point> points_;
};

// The main quota's true amount for each minute at `time`.
double TrueLimit(const Experiment& experiment, Duration time);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_SCORE_H_
