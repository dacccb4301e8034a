// The seam through which a limiter shares its quota with other processes.

#ifndef LIMITER_QUOTA_SOURCE_H_
#define LIMITER_QUOTA_SOURCE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/refusal.h"
#include "limiter/stats.h"

namespace limiter {

// Leases quota to one limiter, which spends it on its lock-free path and stays
// inside its own limits as well. Only the slow path consults the source.
class QuotaSource {
 public:
  // An open breaker, or a daily quota that is used up.
  struct Stop {
    Refusal::Reason reason = Refusal::Reason::kSpendCap;
    Instant until = kNever;  // If it is not known.

    friend bool operator==(const Stop&, const Stop&) = default;
  };

  // The limiter's side of an exchange. Times are on its clock.
  struct Need {
    Instant now;
    // What it enforces by itself, given or learned.
    std::span<const LimitStats> limits = {};
    // What is left of its leases, refunds included. Negative after an overrun.
    PerDimension<int64_t> credit = {};
    // Its net charges so far. May wrap around.
    PerDimension<int64_t> spent = {};
    // The call that is to go next, or that TryAcquire() is asking for.
    PerDimension<int64_t> next = {};
    // Every call in the queue.
    PerDimension<int64_t> waiting = {};
    Instant paused_until;
    std::optional<Stop> stop = std::nullopt;
  };

  struct Lease {
    // Added to the credit, which starts at zero. Negative to take some back.
    int64_t change = 0;
    // While the source is cut off, the credit can refill by itself: at this
    // rate, up to `most`. A call larger than that goes when it is reached.
    int64_t per_minute = 0;
    int64_t most = kMaxAmount;
  };

  // The source's side.
  struct Supply {
    // A dimension with no lease is not limited by the source.
    PerDimension<std::optional<Lease>> leases = {};
    // A pause that another process was told of.
    Instant paused_until;
    // Set once, when another process stops or resumes.
    std::optional<Stop> stop = std::nullopt;
    bool resume = false;
    // Until then, TryAcquire() refuses without another exchange.
    Instant quiet_until;
  };

  virtual ~QuotaSource() = default;

  // Called once, before any exchange. `wake` has the limiter make an exchange
  // on the calling thread and admit what it then can. It may be called from any
  // thread but not from Exchange(), and does nothing once the limiter is gone.
  // The last reference to the source may be dropped inside it.
  virtual void Attach(std::function<void()> wake) = 0;

  // Called under the limiter's lock, often. It must not wait on the network.
  virtual Supply Exchange(const Need& need) = 0;
};

}  // namespace limiter

#endif  // LIMITER_QUOTA_SOURCE_H_
