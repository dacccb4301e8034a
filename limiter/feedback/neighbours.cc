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
KNOB(kPeakSeconds, 200);
// Of our own use: what estimates that are not yet settled could explain.
KNOB(kEstimateError, 0.03);
// The guard is built from this part of the refill, up to a part of the bucket.
KNOB(kGuardSaving, 0.008);
KNOB(kLargestGuard, 0.6);
KNOB(kSurpriseGuard, 0.03);
KNOB(kLeastShare, 0.02);
KNOB(kShortfallGuard, 0.03);
KNOB(kGuardSeconds, 600);
KNOB(kShareSeconds, 80);
KNOB(kCrowdShare, 0.45);
KNOB(kCrowdPeak, 0.6);
KNOB(kCrowdSeconds, 12);
KNOB(kCrowdGuard, 0.005);
KNOB(kFairPull, 0.3);
KNOB(kFairShare, 0.1);
KNOB(kFirstLack, 0.02);
KNOB(kFirstCrowd, 0.5);
KNOB(kLargeSaving, 0.6);
KNOB(kMostSaving, 0.12);
KNOB(kSurpriseCall, 0.5);
KNOB(kSmallCall, 0.03);
KNOB(kSlowest, 0.3);

double Booked(const History& history, Instant from, Instant to, Dimension d) {
  return history.BookedSince(from + 1ns, d) - history.BookedSince(to + 1ns, d);
}

}  // namespace

void Neighbours::OnReading(const Reading& reading, double rounding,
                           const BucketModel& bucket, const History& history) {
  latest_ = reading;
  const bool soon =
      readings_.empty() || reading.sent < readings_[0].sent + kBaselines[0];
  if (!measured_ && soon) {
    const Reading full = {reading.sent - 1min, bucket.capacity};
    ours_ = bucket.capacity - Replay(full, reading.sent, bucket, history).least;
    everyones_ = bucket.capacity - reading.level;
  }
  if (readings_.empty()) return readings_.push_back(reading);
  const Duration elapsed = reading.sent - readings_.back().sent;
  if (elapsed < kSpacing && reading.own > 0) return;

  Measure(reading, rounding, bucket, history);
  if (elapsed < kSpacing) return;
  if (!soon) {
    const Reading& then = measured_ ? readings_.back() : readings_.front();
    const double kept =
        measured_ ? std::exp(-ToSeconds(elapsed) / kShareSeconds) : 0;
    const Range alone = Replay(then, reading.sent, bucket, history);
    const double ours =
        Booked(history, then.sent, reading.sent, bucket.dimension);
    ours_ = kept * ours_ + ours;
    everyones_ = kept * everyones_ + ours + (alone.least + alone.most) / 2 -
                 reading.level;
    measured_ = true;
  }
  readings_.push_back(reading);
  if (readings_[1].sent < reading.sent - kBaselines[2]) {
    readings_.erase(readings_.begin());
  }
}

void Neighbours::Measure(const Reading& reading, double rounding,
                         const BucketModel& bucket, const History& history) {
  double drain = 0;
  for (const Duration baseline : kBaselines) {
    const auto later = std::ranges::upper_bound(
        readings_, reading.sent - baseline, {}, &Reading::sent);
    const Reading& then = later == readings_.begin() ? *later : *(later - 1);
    const double ours =
        Booked(history, then.sent, reading.sent, bucket.dimension);
    const double doubt =
        rounding + kEstimateError * std::abs(ours) +
        Real(history.UnbookedAt(reading.sent, bucket.dimension));
    const double missing = Replay(then, reading.sent, bucket, history).least -
                           reading.level - doubt;
    drain = std::max(
        drain,
        missing / ToSeconds(std::max(reading.sent - then.sent, kBaselines[0])));
  }
  const double seconds =
      std::max(ToSeconds(reading.sent - readings_.back().sent), 0.0);
  peak_ = std::max(std::min(drain, bucket.per_second),
                   peak_ * std::exp(-seconds / kPeakSeconds));
  // Large calls that fall together can empty the bucket, so need more guard.
  largest_ =
      std::max(reading.own, largest_ * std::exp(-seconds / kGuardSeconds));
  const double saving =
      PaceInCrowd(bucket)
          ? std::clamp(kLargeSaving * (largest_ / bucket.capacity - kSmallCall), kGuardSaving,
                       kMostSaving)
          : kGuardSaving;
  guard_ = peak_ > 0.1 * bucket.per_second
               ? guard_ + saving * bucket.per_second * seconds
               : guard_ * std::exp(-seconds / kGuardSeconds);
  guard_ = std::min(guard_, kLargestGuard * bucket.capacity);
}

void Neighbours::OnSurprise(const BucketModel& bucket) {
  guard_ = std::min(guard_ + std::max(kSurpriseGuard * bucket.capacity, PaceInCrowd(bucket) ? kSurpriseCall * largest_ : 0),
                    kLargestGuard * bucket.capacity);
}

void Neighbours::OnShortfall(double amount, const BucketModel& bucket) {
  guard_ =
      std::max(guard_, std::min(amount, kShortfallGuard * bucket.capacity));
}

double Neighbours::OwnShare() const {
  return everyones_ > std::max(ours_, 0.0)
             ? std::max(ours_ / everyones_, kLeastShare)
             : 1;
}

double Neighbours::RefillLeft(const BucketModel& bucket) const {
  return std::max(bucket.per_second - peak_, 0.4 * bucket.per_second);
}

std::optional<double> Neighbours::PaceInCrowd(const BucketModel& bucket) const {
  const double share = OwnShare();
  const bool crowded =
      measured_ ? share < kCrowdShare && peak_ > kCrowdPeak * bucket.per_second
                : share < kFirstCrowd &&
                      everyones_ - ours_ > kFirstLack * bucket.capacity;
  if (!crowded) return std::nullopt;
  // If each takes its share of this total, the level settles at the guard.
  const double spare = latest_.level - guard_ - kCrowdGuard * bucket.capacity;
  const double total = std::max(bucket.per_second + spare / kCrowdSeconds,
                                kSlowest * bucket.per_second);
  // Pulling every share a little toward the same one evens them out.
  return std::lerp(share, kFairShare, measured_ ? kFairPull : 0.5) * total;
}

}  // namespace limiter::internal
