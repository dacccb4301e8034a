#include "limiter/feedback/neighbours.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "limiter/bucket/amounts.h"
#include "limiter/feedback/tune.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSpacing = 1s;
// Drain is measured over each of these: to notice it soon, and to see it well.
constexpr Duration kBaselines[] = {3s, 10s, 40s};
KNOB(kPeakSeconds, 120);
// Of our own use: what estimates that are not yet settled could explain.
KNOB(kEstimateError, 0.03);
// The guard is built from this part of the refill, up to a part of the bucket.
KNOB(kGuardSaving, 0.015);
KNOB(kLargestGuard, 0.3);
KNOB(kSurpriseGuard, 0.03);
KNOB(kLeastShare, 0.05);

}  // namespace

void Neighbours::OnReading(const Reading& reading, double rounding,
                           const BucketModel& bucket, const History& history) {
  if (readings_.empty()) return readings_.push_back(reading);
  const Duration elapsed = reading.sent - readings_.back().sent;
  if (elapsed < kSpacing && reading.own > 0) return;

  double drain = 0;
  for (const Duration baseline : kBaselines) {
    const auto later = std::ranges::upper_bound(
        readings_, reading.sent - baseline, {}, &Reading::sent);
    const Reading& then = later == readings_.begin() ? *later : *(later - 1);
    const double ours = history.BookedSince(then.sent, bucket.dimension) -
                        history.BookedSince(reading.sent, bucket.dimension);
    const double doubt =
        rounding + kEstimateError * std::abs(ours) +
        Real(history.UnbookedAt(reading.sent, bucket.dimension));
    const double missing =
        std::max(Replay(then, reading.sent, bucket, history).least -
                     reading.level - doubt,
                 0.0);
    const double seconds =
        ToSeconds(std::max(reading.sent - then.sent, kBaselines[0]));
    drain = std::max(drain, missing / seconds);
    own_share_ = missing > 0 ? ours / (std::abs(ours) + missing) : 1;
  }
  peak_ = std::max(drain, peak_ * std::exp(-ToSeconds(elapsed) / kPeakSeconds));
  const double saving = kGuardSaving * bucket.per_second * ToSeconds(elapsed);
  guard_ =
      std::clamp(guard_ + (peak_ > 0.1 * bucket.per_second ? saving : -saving),
                 0.0, kLargestGuard * bucket.capacity);

  if (elapsed >= kSpacing) readings_.push_back(reading);
  if (readings_.size() > 1 &&
      readings_[1].sent < reading.sent - kBaselines[2]) {
    readings_.erase(readings_.begin());
  }
}

void Neighbours::OnSurprise(const BucketModel& bucket) {
  guard_ = std::min(guard_ + kSurpriseGuard * bucket.capacity,
                    kLargestGuard * bucket.capacity);
}

double Neighbours::RefillLeft(const BucketModel& bucket) const {
  // Neighbours that adapt as we do would take whatever we gave up, so keep our
  // part of the whole. Those that do not are caught by the next header.
  const double part =
      own_share_ < 1 ? std::clamp(own_share_, kLeastShare, 0.4) : 0.4;
  return std::max(bucket.per_second - peak_, part * bucket.per_second);
}

}  // namespace limiter::internal
