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
constexpr double kOutbidSeconds = 120;

// For each call, how much is kept of the sizes of those before it.
constexpr double kSizesKept = 0.97;

// Others are there while they drain this much of the refill.
constexpr double kCompanyPeak = 0.01;
// A crowd has drained this much of it, and leaves us less than this.
constexpr double kCrowdPeak = 0.6;
constexpr double kCrowdShare = 0.45;
// Pulling every share toward the same one evens them out.
constexpr double kFairShare = 0.125;
constexpr double kFairPull = 0.3;

// The guard, as parts of the bucket: the most, and what one surprise adds.
constexpr double kLargestGuard = 0.6;
constexpr double kSurpriseGuard = 0.03;
// In company it is built up from this part of the refill. A crowd saves less:
// the smallest guard gets the quota, and must not be a dominant user's.
constexpr double kSaving = 0.004;
constexpr double kCrowdSaving = 0.002;
// A few large calls can empty the bucket. So a crowd keeps room for this many,
// and each second saves this much of what one exceeds a small part of it by.
constexpr double kCrowdCalls = 2.5;
constexpr double kLargeCallSaving = 0.03;
constexpr double kSmallCall = 0.015;
// Once company has lasted this long, a shortfall above that small part is taken
// for someone's large call.
constexpr Duration kLastingCompany = 3min;
// A member that is left less than this share lowers its guard. So that a large
// crowd does not empty the bucket, it keeps a part of that and some calls.
constexpr double kOutbidShare = 0.1;
constexpr double kAmpleGuard = 0.1;
constexpr double kAmpleCalls = 8;

double Booked(const History& history, Instant from, Instant to, Dimension d) {
  return history.BookedSince(from + 1ns, d) - history.BookedSince(to + 1ns, d);
}

}  // namespace

void Neighbours::OnReading(const Reading& reading, double rounding,
                           const BucketModel& bucket, const History& history) {
  // Of calls sent together, the one that arrived last saw the most.
  if (crowd_ && reading.own > 0 && reading.level > latest_.level &&
      reading.sent <= latest_.sent + bucket.transit) {
    return;
  }
  latest_ = reading;
  unbooked_ = Real(history.UnbookedAt(reading.sent, bucket.dimension));
  charges_ = kSizesKept * charges_ + reading.own;
  squares_ = kSizesKept * squares_ + reading.own * reading.own;
  Record(reading, rounding, bucket, history);
  crowd_ = IsCrowd(bucket);
}

void Neighbours::Record(const Reading& reading, double rounding,
                        const BucketModel& bucket, const History& history) {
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
  const double error =
      bucket.dimension == Dimension::kRequests ? 0 : kEstimateError;
  double drain = 0;
  for (const Duration baseline : kBaselines) {
    const auto later = std::ranges::upper_bound(
        readings_, reading.sent - baseline, {}, &Reading::sent);
    const Reading& then = later == readings_.begin() ? *later : *(later - 1);
    const double ours =
        Booked(history, then.sent, reading.sent, bucket.dimension);
    const double doubt =
        rounding + error * std::abs(ours) +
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
  if (peak_ <= kCompanyPeak * bucket.per_second) {
    company_ = Duration::zero();
    guard_ *= std::exp(-seconds / kGuardSeconds);
    return;
  }
  company_ += FromSeconds(seconds);
  if (IsOutbid(bucket)) {
    guard_ *= std::exp(-seconds / kOutbidSeconds);
    return;
  }
  const double excess =
      std::max(LargeCall() - kSmallCall * bucket.capacity, 0.0);
  const double saving =
      crowd_ ? kCrowdSaving * bucket.per_second + kLargeCallSaving * excess
             : kSaving * bucket.per_second;
  RaiseGuard(seconds * saving, bucket);
}

// Whether someone with a smaller guard takes all that we leave. Holding back
// then raises no level, and makes us too small for them to notice.
bool Neighbours::IsOutbid(const BucketModel& bucket) const {
  const double ample =
      kAmpleGuard * bucket.capacity + kAmpleCalls * LargeCall();
  return crowd_ && ours_ < kOutbidShare * everyones_ &&
         guard_ > std::max(latest_.level, ample);
}

void Neighbours::RaiseGuard(double amount, const BucketModel& bucket) {
  guard_ = std::min(guard_ + amount, kLargestGuard * bucket.capacity);
}

void Neighbours::OnSurprise(const BucketModel& bucket) {
  RaiseGuard(kSurpriseGuard * bucket.capacity, bucket);
}

void Neighbours::OnShortfall(double amount, const BucketModel& bucket) {
  // If we kept the bucket low, whoever needs room for such calls would starve.
  const double lump = amount - kSmallCall * bucket.capacity;
  if (lump > 0 && company_ > kLastingCompany) RaiseGuard(2 * lump, bucket);
  guard_ = std::max(guard_, std::min(amount, kSurpriseGuard * bucket.capacity));
}

double Neighbours::RefillLeft(const BucketModel& bucket) const {
  // Any less, and it is a crowd.
  return std::max(bucket.per_second - peak_,
                  (1 - kCrowdPeak) * bucket.per_second);
}

bool Neighbours::IsCrowd(const BucketModel& bucket) const {
  const bool others_are_busy =
      measured_ ? peak_ > kCrowdPeak * bucket.per_second
                : everyones_ - ours_ > 0.02 * bucket.capacity;
  return others_are_busy && everyones_ > 0 && ours_ < kCrowdShare * everyones_;
}

CrowdView Neighbours::View(const BucketModel& bucket, Instant heard_at,
                           Instant now) const {
  const double share = measured_ ? std::lerp(std::max(ours_ / everyones_, 0.0),
                                             kFairShare, kFairPull)
                                 : kFairShare;
  const double guard = std::min(guard_ + kCrowdCalls * LargeCall(),
                                kLargestGuard * bucket.capacity);
  // Everyone's calls in flight have about half of their output still to make.
  const double coming = unbooked_ / 2 / share;
  return {.refill = bucket.per_second,
          .share = share,
          .spare = latest_.level - guard - coming,
          .age = now - latest_.sent,
          .silence = now - heard_at,
          .company = company_};
}

}  // namespace limiter::internal
