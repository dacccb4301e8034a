#include "limiter/sim/meter.h"

#include <algorithm>
#include <cmath>

namespace limiter::sim {
namespace {

// Rounding in sums of doubles must not refuse a call that fits exactly.
constexpr double kDust = 1e-6;

}  // namespace

Meter::Meter(Quota quota, Counting counting, Duration burst, double phase,
             Instant start)
    : quota_(quota),
      counting_(counting),
      burst_(burst),
      now_(start),
      window_end_(start + FromSeconds(ToSeconds(quota.window) * (1 - phase))) {
  Scale(1);
}

void Meter::AdvanceTo(Instant now) {
  if (counting_ == Counting::kBucket) {
    const double refill =
        limit_ * ToSeconds(now - now_) / ToSeconds(quota_.window);
    used_ = std::max(0.0, used_ - refill);
  } else if (counting_ == Counting::kRolling) {
    while (!entries_.empty() && entries_.front().time + quota_.window <= now) {
      used_ -= entries_.front().amount;
      entries_.pop_front();
    }
    if (entries_.empty()) used_ = 0;
  } else if (now >= window_end_) {
    window_end_ += ((now - window_end_) / quota_.window + 1) * quota_.window;
    used_ = 0;
  }
  now_ = now;
}

void Meter::Take(double amount) {
  used_ += amount;
  if (counting_ != Counting::kRolling) return;
  if (entries_.empty() || entries_.back().time != now_) {
    entries_.push_back({now_});
  }
  entries_.back().amount += amount;
}

void Meter::Refund(double amount, Instant taken) {
  if (counting_ == Counting::kRolling) {
    const auto entry =
        std::ranges::lower_bound(entries_, taken, {}, &Entry::time);
    if (entry == entries_.end() || entry->time != taken) return;
    entry->amount -= amount;
  } else if (counting_ != Counting::kBucket &&
             taken < window_end_ - quota_.window) {
    return;
  }
  used_ = std::max(0.0, used_ - amount);
}

void Meter::Scale(double factor) {
  const double before = capacity_;
  limit_ =
      std::max(1.0, std::floor(static_cast<double>(quota_.amount) * factor));
  capacity_ = limit_;
  if (counting_ != Counting::kBucket) return;
  capacity_ =
      std::max(1.0, limit_ * (ToSeconds(burst_) / ToSeconds(quota_.window)));
  // A bucket keeps its level, as far as it can hold it. A new one is full.
  if (before > 0) used_ = std::max(0.0, used_ + capacity_ - before);
}

Duration Meter::TimeUntil(double amount) const {
  double lack = std::min(amount, capacity_) - left();
  if (lack <= kDust) return Duration::zero();
  if (counting_ == Counting::kBucket) {
    return std::max(Duration(1),
                    FromSeconds(lack / limit_ * ToSeconds(quota_.window)));
  }
  if (counting_ != Counting::kRolling) return window_end_ - now_;
  if (amount < capacity_) {
    for (const Entry& entry : entries_) {
      lack -= entry.amount;
      if (lack <= kDust) return entry.time + quota_.window - now_;
    }
  }
  return entries_.back().time + quota_.window - now_;
}

}  // namespace limiter::sim
