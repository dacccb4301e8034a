#include "limiter/redis/pace.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace limiter::redis::internal {
namespace {

using ::limiter::internal::Real;
using ::limiter::internal::Whole;

// How long each figure remembers.
constexpr double kPeakSeconds = 0.5;
constexpr double kAverageSeconds = 30;
// One call in a shorter time than this shows no pace.
constexpr double kShortestSeconds = 0.02;

}  // namespace

void Pace::Measure(Duration elapsed) {
  const double seconds = ToSeconds(elapsed);
  const double span = std::max(seconds, kShortestSeconds);
  for (const Dimension d : kDimensions) {
    const double spent = std::max(Real(std::exchange(unmeasured_[d], 0)), 0.0);
    peak_[d] =
        std::max(spent / span, peak_[d] * std::exp(-span / kPeakSeconds));
    average_[d] = average_[d] * std::exp(-seconds / kAverageSeconds) +
                  spent / kAverageSeconds;
  }
}

int64_t Pace::PeakOver(Duration time, Dimension dimension) const {
  return Whole(peak_[dimension] * ToSeconds(time));
}

}  // namespace limiter::redis::internal
