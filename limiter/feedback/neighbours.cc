#include "limiter/feedback/neighbours.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "limiter/bucket/amounts.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSpacing = 1s;
// Drain is measured over each of these: to notice it soon, and to see it well.
constexpr Duration kBaselines[] = {3s, 10s, 40s};
// Of our own use: what estimates that are not yet settled could explain.
constexpr double kEstimateError = 0.03;

// How long each is remembered, in seconds.
constexpr double kPeakSeconds = 200;
constexpr double kShareSeconds = 50;
constexpr double kGuardSeconds = 600;

// The guard, as parts of the bucket: the most, and what one surprise adds.
constexpr double kLargestGuard = 0.6;
constexpr double kSurpriseGuard = 0.03;
// Beside neighbours it is built up from a part of the refill. In a crowd that
// grows with the size of calls, since a few large ones can empty the bucket.
constexpr double kLeastSaving = 0.004;
constexpr double kMostSaving = 0.12;

// A crowd has drained this much of the refill, and leaves us less than this.
constexpr double kCrowdPeak = 0.6;
constexpr double kCrowdShare = 0.45;
// It spends or restores the level in this many seconds. That must be longer
// than headers take to come, or it overshoots.
constexpr double kCrowdSeconds = 12;
// Pulling every share a little toward the same one evens them out.
constexpr double kFairShare = 0.1;
constexpr double kFairPull = 0.3;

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
  largest_ =
      std::max(reading.own, largest_ * std::exp(-seconds / kGuardSeconds));
  const double size = PaceInCrowd(bucket) ? largest_ / bucket.capacity : 0;
  const double saving =
      std::clamp(0.6 * (size - 0.03), kLeastSaving, kMostSaving);
  guard_ = peak_ > 0.1 * bucket.per_second
               ? guard_ + saving * bucket.per_second * seconds
               : guard_ * std::exp(-seconds / kGuardSeconds);
  guard_ = std::min(guard_, kLargestGuard * bucket.capacity);
}

void Neighbours::OnSurprise(const BucketModel& bucket) {
  const double calls = PaceInCrowd(bucket) ? largest_ / 2 : 0;
  guard_ = std::min(guard_ + std::max(kSurpriseGuard * bucket.capacity, calls),
                    kLargestGuard * bucket.capacity);
}

void Neighbours::OnShortfall(double amount, const BucketModel& bucket) {
  guard_ = std::max(guard_, std::min(amount, kSurpriseGuard * bucket.capacity));
}

double Neighbours::RefillLeft(const BucketModel& bucket) const {
  // Any less, and it is a crowd.
  return std::max(bucket.per_second - peak_,
                  (1 - kCrowdPeak) * bucket.per_second);
}

std::optional<double> Neighbours::PaceInCrowd(const BucketModel& bucket) const {
  const bool others_are_busy =
      measured_ ? peak_ > kCrowdPeak * bucket.per_second
                : everyones_ - ours_ > 0.02 * bucket.capacity;
  if (!others_are_busy || everyones_ <= 0 ||
      ours_ >= kCrowdShare * everyones_) {
    return std::nullopt;
  }
  // If each takes its share of this total, the level settles at the guard.
  const double spare = latest_.level - guard_ - 0.003 * bucket.capacity;
  const double total = std::max(bucket.per_second + spare / kCrowdSeconds,
                                bucket.per_second / 3);
  const double share = std::max(ours_ / everyones_, 0.0);
  return std::lerp(share, kFairShare, measured_ ? kFairPull : 0.5) * total;
}

}  // namespace limiter::internal
