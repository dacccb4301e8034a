// A continuously refilled allowance, in exact integer arithmetic.

#ifndef LIMITER_BUCKET_BUCKET_H_
#define LIMITER_BUCKET_BUCKET_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"

namespace limiter::internal {

// `amount` in each `period`. An amount of zero never refills.
struct Rate {
  int64_t amount = 0;
  Duration period = std::chrono::minutes(1);

  friend bool operator==(const Rate&, const Rate&) = default;
};

// Tracks the deficit: how far the bucket is from full. Its capacity is the
// caller's business, so the deficit may exceed it, which is debt.
class Bucket {
 public:
  Bucket(Rate rate, Instant now);

  int64_t used() const { return deficit_; }

  // Refills up to `now`. An earlier time does nothing.
  void Advance(Instant now);
  void SetRate(Rate rate);

  void Take(int64_t amount, uint64_t order);

  // Gives back up to `amount` of what was taken at `order`: no more than the
  // smallest deficit since then, because refill has repaid the rest, and the
  // calls that came later have spent it.
  void Refund(int64_t amount, uint64_t order);

  // The first instant by which `amount` will have been refilled.
  Instant Recovers(int64_t amount) const;

  // How much of this object is in use, from its start.
  size_t live_bytes() const;

 private:
  // The deficit just before the take at `order`, less the refunds made since to
  // earlier takes. That is all that earlier takes can still get back.
  struct LowPoint {
    uint64_t order;
    int64_t deficit;
  };

  void MarkLowPoint(uint64_t order);

  Rate rate_;
  Instant now_;
  int64_t deficit_ = 0;
  // The part of a token refilled so far, in units of 1 / period.
  uint64_t fraction_ = 0;
  // Takes with no refill between them share a low point.
  bool refilled_ = true;
  uint32_t count_ = 0;
  // Oldest first, and rising: a low point hides any higher one before it.
  std::array<LowPoint, 24> lows_;
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_BUCKET_H_
