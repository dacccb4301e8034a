#include "limiter/feedback/rate_fit.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

namespace limiter::internal {
namespace {

// Estimates that are not yet settled blur the amount between two points, by a
// part of it and a part of one call.
constexpr double kFitNoise = 0.01;
constexpr double kFitCalls = 0.3;

// How much of the refused call's charge the server still had.
struct Left {
  double amount;
  double error;
};

Left LeftAt(const RefusalPoint& point, Dimension dimension, double guess) {
  const double charge = Real(point.charge[dimension]);
  // A hint, rounded up to a second, says how much was missing. One that is
  // longer than the whole charge takes is a penalty or a window's end.
  const double hint = ToSeconds(point.hint);
  double least = 0;
  double most = charge;
  if (hint > 0 && guess * (hint - 1) < charge) {
    least = std::max(charge - 1.2 * guess * hint, 0.0);
    most = std::min(charge - 0.8 * guess * (hint - 1), charge);
  }
  return {(least + most) / 2, (most - least) / 2};
}

}  // namespace

RateFit FitRate(std::span<const RefusalPoint> points, Dimension dimension,
                double guess) {
  const RefusalPoint& last = points.back();
  const Left end = LeftAt(last, dimension, guess);
  RateFit fit = {.most = std::numeric_limits<double>::infinity(), .points = 1};
  for (auto point = points.rbegin() + 1; point != points.rend(); ++point) {
    const Left start = LeftAt(*point, dimension, guess);
    const Amounts accepted = last.accepted - point->accepted;
    const double seconds =
        std::max(ToSeconds(last.taken.time - point->taken.time), 1e-3);
    const double amount = Real(accepted[dimension]);
    const double refill = amount + end.amount - start.amount;
    const double each =
        std::abs(amount) / std::max(Real(accepted.requests), 1.0);
    const double error = start.error + end.error +
                         kFitNoise * std::abs(amount) + kFitCalls * each;
    const double least = std::max(fit.least, (refill - error) / seconds);
    const double most = std::min(fit.most, (refill + error) / seconds);
    if (least > most && fit.points > 1) break;
    fit = {least, std::max(least, most), Real(accepted.requests),
           fit.points + 1};
  }
  return fit;
}

}  // namespace limiter::internal
