// Measures a server's rate from its refusals.

#ifndef LIMITER_FEEDBACK_RATE_FIT_H_
#define LIMITER_FEEDBACK_RATE_FIT_H_

#include <span>

#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"

namespace limiter::internal {

// A moment at which the server had less left than one call.
struct RefusalPoint {
  Stamp taken = {};       // Of that call.
  Amounts charge = {};    // Likewise.
  Amounts accepted = {};  // The running total before it.
  Duration hint = Duration::zero();
};

// Per second.
struct RateFit {
  double middle() const { return (least + most) / 2; }
  bool sharp() const { return most < 1.25 * least; }

  double least = 0;
  double most = 0;
  // The calls accepted over the baseline, and the points that agree.
  double calls = 0;
  int points = 0;
};

// The server was nearly empty at each point, so what it accepted between two is
// its refill. Gives the range that fits the longest run of points up to the
// last: an older one that disagrees is from before a change. `guess` is the
// rate thought so far. Requires two points or more.
RateFit FitRate(std::span<const RefusalPoint> points, Dimension dimension,
                double guess);

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_RATE_FIT_H_
