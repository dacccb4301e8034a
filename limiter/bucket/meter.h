// One limit and its level, whichever way it is enforced.

#ifndef LIMITER_BUCKET_METER_H_
#define LIMITER_BUCKET_METER_H_

#include <cstddef>
#include <cstdint>

#include "limiter/bucket/amounts.h"
#include "limiter/bucket/bucket.h"
#include "limiter/bucket/window.h"
#include "limiter/clock.h"
#include "limiter/limits.h"

namespace limiter::internal {

enum class Origin : uint8_t {
  kGiven,     // By the user.
  kSlice,     // A short slice of the request limit, where the server has one.
  kHeaders,   // Mirrors the server's own count.
  kRefusals,  // Inferred from 429s.
  kLease,     // Credit from a QuotaSource, or a tally that is kept for it.
};

// Identifies a meter from one configuration to the next.
struct MeterKey {
  Duration window = std::chrono::minutes(1);
  Dimension dimension = Dimension::kRequests;
  Origin origin = Origin::kGiven;

  friend bool operator==(const MeterKey&, const MeterKey&) = default;
};

struct MeterSpec {
  MeterKey key = {};
  // A bucket refilled at `rate`, or else a rolling window of `capacity`.
  bool refills = false;
  // Whether a call above `capacity` is refused, rather than sent alone.
  bool strict = true;
  int64_t capacity = 1;
  Rate rate = {};
  // How late a call may reach the server, which a window allows for.
  Duration transit = Duration::zero();
  // Left unspent, except by a call that could not be admitted otherwise.
  int64_t reserve = 0;

  // For the refusals of a lease: the limit behind it, and the wait for more.
  struct Lease {
    int64_t amount = 0;
    Duration window = Duration::zero();
    Duration wait = Duration::zero();

    friend bool operator==(const Lease&, const Lease&) = default;
  };
  Lease lease = {};
};

// A spec that enforces `limit`, as a window unless it says kBucket.
MeterSpec SpecFor(const Limit& limit, Origin origin);

// Trivially copyable, and only its first live_bytes() need copying.
class Meter {
 public:
  // Leaves storage to copy a meter into.
  Meter() {}
  // Starts full.
  Meter(const MeterSpec& spec, Stamp now);

  const MeterSpec& spec() const { return spec_; }
  Dimension dimension() const { return spec_.key.dimension; }
  Limit limit() const;
  bool is_lease() const {
    return spec_.key.origin == Origin::kLease && spec_.refills;
  }

  // What the ramp takes shares of: a minute's worth or the capacity, and enough
  // requests that a small limit is not doled out one by one.
  double scale() const;

  // Negative in debt.
  int64_t level() const { return spec_.capacity - used(); }

  // When level() will have reached `level`, if nothing more is taken.
  Instant Reaches(int64_t level) const;

  // Takes before this time are alike to the meter, so can be booked together.
  Instant JoinsUntil(Instant now) const;

  // Keeps what was used: a larger limit does not fill a drained bucket.
  void Reconfigure(const MeterSpec& spec, Stamp now);

  void Advance(Instant now);
  void Take(int64_t amount, uint64_t order);
  void Refund(int64_t amount, Stamp taken);
  // Moves the level to `level`, on outside evidence.
  void Correct(int64_t level, uint64_t order);

  size_t live_bytes() const;

 private:
  int64_t used() const {
    return spec_.refills ? bucket_.used() : window_.used();
  }

  union {
    MeterSpec spec_;
  };
  union {
    Bucket bucket_;
    Window window_;
  };
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_METER_H_
