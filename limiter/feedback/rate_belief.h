// What refusals say of the rate of a server that tells nothing else.

#ifndef LIMITER_FEEDBACK_RATE_BELIEF_H_
#define LIMITER_FEEDBACK_RATE_BELIEF_H_

#include <optional>
#include <span>

#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/rate_fit.h"
#include "limiter/limits.h"

namespace limiter::internal {

// Rates are per second, and times in seconds. An hour of the fastest fits a
// meter.
inline constexpr double kFastestRate = static_cast<double>(kMaxAmount) / 3600;

struct RateBelief {
  enum class Server : uint8_t {
    kUnknown,  // Nothing has been refused.
    kAtEdge,  // It refused once, at about the stated limit, which may be right.
    kGuessed,  // It stopped at a small burst; its rate may be far higher.
    kDeep,     // A bucket that holds about a minute of its rate.
    kShallow,  // One that holds a few seconds or less.
    kWindow,   // It counts by the minute.
  };

  // How long a few calls take at `rate`. Nothing can be learned in less.
  double Beat() const;
  // Whether the limit is well below what it was.
  bool HasFallen() const { return rate < 0.8 * best; }

  Server server = Server::kUnknown;
  Dimension dimension = Dimension::kRequests;
  double rate = 0;
  double best = 0;       // The highest rate that was thought right.
  double hold = 0;       // How long to stay at `rate` before trying more.
  bool excused = false;  // A recent refusal was put down to jitter.
  PerDimension<double> burst = {};  // The most that it may take at once.
  PerDimension<double> usual_charge = {};
};

// What is known when a call is refused.
struct Throttle {
  // The stated limits; infinite where there is none.
  PerDimension<double> ceiling = {};
  // What the reply says: the dimension, and that limit.
  std::optional<Dimension> hit = std::nullopt;
  std::optional<double> stated = std::nullopt;
  Instant now;
  Instant resume = {};  // When the pause ends.
};

// How far we had got above the belief.
struct Probe {
  double rate = 0;
  double slope = 0;
};

struct RateEvidence {
  const Throttle& throttle;
  const History& history;
  std::span<const RefusalPoint> points;  // One for each episode, this one last.
  Instant dry_since;  // The first refusal since a call got through.
  std::optional<Probe> probe;
};

// A rate never exceeds the ceiling. Without a measurement it does not fall
// below a tenth of what was stated or believed.
RateBelief Revise(const RateBelief& before, const RateEvidence& evidence);

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_RATE_BELIEF_H_
