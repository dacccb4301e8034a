#include "limiter/bucket/meter.h"

#include <algorithm>
#include <memory>
#include <type_traits>

#include "limiter/cost.h"

namespace limiter::internal {
namespace {

static_assert(std::is_trivially_copyable_v<Meter>);

// Debt stops here, or at kMaxTokens if that is more, which keeps a meter's sums
// far below 2^63.
constexpr int64_t kDeepestDebt = 64;  // In capacities.

}  // namespace

MeterSpec SpecFor(const Limit& limit, Origin origin) {
  return {.key = {limit.window, limit.dimension, origin},
          .refills = limit.enforcement == Enforcement::kBucket,
          .capacity = limit.capacity(),
          .rate = {limit.amount, limit.window}};
}

Meter::Meter(const MeterSpec& spec, Stamp now) : spec_(spec) {
  if (spec.refills) {
    std::construct_at(&bucket_, spec.rate, now.time);
  } else {
    std::construct_at(&window_, spec.key.window, spec.key.window + spec.transit,
                      now);
  }
}

Limit Meter::limit() const {
  Limit limit = {dimension(), spec_.rate.amount, spec_.key.window,
                 Enforcement::kRollingWindow};
  if (!spec_.refills) return limit;
  if (spec_.key.origin == Origin::kRefusals) {
    limit.amount = Whole(Real(limit.amount) * ToSeconds(limit.window) /
                             ToSeconds(spec_.rate.period) +
                         0.5);
  }
  limit.enforcement = Enforcement::kBucket;
  if (spec_.capacity != limit.amount) limit.burst = spec_.capacity;
  return limit;
}

double Meter::scale() const {
  constexpr double kFewRequests = 150;
  return std::max({Real(spec_.capacity),
                   Real(spec_.rate.amount) * 60 / ToSeconds(spec_.rate.period),
                   dimension() == Dimension::kRequests ? kFewRequests : 0});
}

Instant Meter::Reaches(int64_t level) const {
  const int64_t shortfall = level - this->level();
  if (shortfall <= 0) return Instant();
  return spec_.refills ? bucket_.Recovers(shortfall)
                       : window_.Recovers(shortfall, spec_.capacity);
}

Instant Meter::JoinsUntil(Instant now) const {
  return spec_.refills ? now + Duration(1) : window_.slot_end();
}

void Meter::Reconfigure(const MeterSpec& spec, Stamp now) {
  if (spec.refills != spec_.refills) {
    const Meter old = *this;
    if (spec.refills) {
      // Replay the window, so that the bucket has the refill it would have had.
      *this = Meter(spec, {Instant(), now.order});
      old.window_.ForEachSlot([&](Instant end, int64_t amount) {
        bucket_.Advance(std::min(end, now.time));
        bucket_.Take(amount, now.order);
      });
      bucket_.Advance(now.time);
    } else {
      *this = Meter(spec, now);
      window_.Take(old.used());
    }
    return;
  }
  const int64_t kept = level();
  const bool full = used() == 0;
  spec_ = spec;
  if (!spec.refills) return;
  bucket_.SetRate(spec.rate);
  // A bucket keeps its level, as far as that fits; a full one stays full.
  if (!full) Correct(kept, now.order);
}

void Meter::Advance(Instant now) {
  spec_.refills ? bucket_.Advance(now) : window_.Advance(now);
}

void Meter::Take(int64_t amount, uint64_t order) {
  // A header that is wrong must not leave a debt that outlasts it.
  const int64_t deepest =
      spec_.key.origin == Origin::kHeaders
          ? 2 * spec_.capacity
          : std::max(kDeepestDebt * spec_.capacity, kMaxTokens);
  const int64_t most = std::max(deepest - used(), int64_t{0});
  amount = std::min(amount, most);
  spec_.refills ? bucket_.Take(amount, order) : window_.Take(amount);
}

void Meter::Refund(int64_t amount, Stamp taken) {
  spec_.refills ? bucket_.Refund(amount, taken.order)
                : window_.Refund(amount, taken);
}

void Meter::Correct(int64_t level, uint64_t order) {
  const int64_t change = level - this->level();
  if (change <= 0) return Take(-change, order);
  spec_.refills ? bucket_.Refund(change, order) : window_.Release(change);
}

size_t Meter::live_bytes() const {
  return sizeof(MeterSpec) +
         (spec_.refills ? bucket_.live_bytes() : window_.live_bytes());
}

}  // namespace limiter::internal
