#include "limiter/bucket/bucket.h"

#include <algorithm>

#include "absl/numeric/int128.h"

namespace limiter::internal {
namespace {

// Amounts and nanoseconds are below 2^63, so their products fit.
absl::uint128 Wide(int64_t value) { return static_cast<uint64_t>(value); }

}  // namespace

Bucket::Bucket(Rate rate, Instant now) : rate_(rate), now_(now) {}

void Bucket::Advance(Instant now) {
  if (now <= now_) return;
  const absl::uint128 period = Wide(rate_.period.count());
  const absl::uint128 refill =
      Wide((now - now_).count()) * Wide(rate_.amount) + fraction_;
  now_ = now;
  if (refill >= Wide(deficit_) * period) {
    deficit_ = 0;
    fraction_ = 0;
    refilled_ = true;
    return;
  }
  const absl::uint128 whole = refill / period;
  deficit_ -= static_cast<int64_t>(whole);
  fraction_ = static_cast<uint64_t>(refill - whole * period);
  refilled_ |= whole != 0;
}

void Bucket::SetRate(Rate rate) {
  if (rate.period != rate_.period) {
    fraction_ = static_cast<uint64_t>(fraction_ * Wide(rate.period.count()) /
                                      Wide(rate_.period.count()));
  }
  rate_ = rate;
}

void Bucket::Take(int64_t amount, uint64_t order) {
  if (amount == 0) return;
  if (refilled_) MarkLowPoint(order);
  refilled_ = false;
  deficit_ += amount;
}

void Bucket::MarkLowPoint(uint64_t order) {
  while (count_ > 0 && lows_[count_ - 1].deficit >= deficit_) --count_;
  if (count_ == lows_.size()) {
    // Merge the two closest. The lower deficit with the later order can only
    // make refunds smaller.
    const auto gap = [&](size_t i) {
      return lows_[i + 1].deficit - lows_[i].deficit;
    };
    size_t closest = 1;
    for (size_t i = 2; i + 1 < count_; ++i) {
      if (gap(i) < gap(closest)) closest = i;
    }
    lows_[closest].order = lows_[closest + 1].order;
    std::copy(lows_.begin() + closest + 2, lows_.end(),
              lows_.begin() + closest + 1);
    --count_;
  }
  lows_[count_++] = {order, deficit_};
}

void Bucket::Refund(int64_t amount, uint64_t order) {
  size_t later = count_;
  while (later > 0 && lows_[later - 1].order > order) --later;
  amount = std::min(amount, deficit_);
  if (later < count_) amount = std::min(amount, lows_[later].deficit);

  deficit_ -= amount;
  if (deficit_ == 0) fraction_ = 0;
  if (later == count_) return;
  for (size_t i = later; i < count_; ++i) lows_[i].deficit -= amount;
  size_t kept = later;
  while (kept > 0 && lows_[kept - 1].deficit >= lows_[later].deficit) --kept;
  if (kept == later) return;
  std::copy(lows_.begin() + later, lows_.begin() + count_,
            lows_.begin() + kept);
  count_ -= static_cast<uint32_t>(later - kept);
}

Instant Bucket::Recovers(int64_t amount) const {
  if (amount <= 0) return now_;
  if (rate_.amount == 0) return kNever;
  const absl::uint128 wait = (Wide(amount) * Wide(rate_.period.count()) -
                              fraction_ + Wide(rate_.amount - 1)) /
                             Wide(rate_.amount);
  if (wait >= Wide(kForever.count())) return kNever;
  return After(now_, Duration(static_cast<int64_t>(wait)));
}

size_t Bucket::live_bytes() const {
  return offsetof(Bucket, lows_) + count_ * sizeof(LowPoint);
}

}  // namespace limiter::internal
