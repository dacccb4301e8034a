#include "limiter/feedback/refill.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "limiter/bucket/amounts.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

constexpr std::array<Duration, 4> kUsualWindows = {1min, 24h, 1h, 1s};

// When nearly all is used, a rolling window too is whole in about one window.
constexpr double kMostTellingUse = 0.85;

// How well the reset fits a bucket with this window: 2 if to the millisecond,
// 1 if to the second, and 0 if not at all.
int Fit(const LimitReport& report, Duration window, Duration age,
        int64_t rounding) {
  const double each = ToSeconds(window) / Real(*report.limit);
  const double expected = Real(*report.limit - *report.remaining) * each;
  const double reset = ToSeconds(*report.reset);
  const double error = Real(rounding) * each + 0.01 * expected + 0.002;
  if (*report.reset % 1s != 0s && std::abs(reset - expected) <= error) return 2;
  if (window == 1s) return 0;  // Anything would fit.
  // A reset that was sent as a date has run down while the reply was made.
  const double aged = std::max(expected - ToSeconds(age), 0.0);
  const double miss =
      std::min(std::abs(reset - expected), std::abs(reset - aged));
  return miss <= error + 2 ? 1 : 0;
}

}  // namespace

RefillClue ReadRefillClue(const LimitReport& report, Duration age,
                          int64_t rounding, Duration believed) {
  RefillClue clue = {.window = report.window};
  if (!report.limit || !report.remaining || !report.reset) return clue;
  const double used = 1 - Real(*report.remaining) / Real(*report.limit);
  if (used < 0) return clue;

  believed = report.window.value_or(believed);
  int fit = Fit(report, believed, age, rounding);
  for (const Duration window : kUsualWindows) {
    // Only a close fit, or a reset too far off, outweighs the belief.
    if (fit > 0 || report.window) break;
    const int other = Fit(report, window, age, rounding);
    if (other == 2 || (other == 1 && *report.reset > 3 * believed)) {
      fit = other;
      clue.window = window;
    }
  }
  if (!clue.window && *report.reset > 3 * believed) {
    clue.window = *report.reset <= 1min ? 1min
                  : *report.reset <= 1h
                      ? 1h
                      : std::max<Duration>(24h, *report.reset);
  }
  if (used <= kMostTellingUse) clue.weight = fit > 0 ? fit : -1;
  return clue;
}

void RefillEvidence::Add(int weight) {
  (weight > 0 ? for_ : against_) += std::abs(weight);
  if (for_ + against_ < 128) return;
  for_ /= 2;
  against_ /= 2;
}

}  // namespace limiter::internal
