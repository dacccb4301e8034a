// The seam through which a limiter shares its quota with other processes.

#ifndef LIMITER_QUOTA_SOURCE_H_
#define LIMITER_QUOTA_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/refusal.h"
#include "limiter/stats.h"

namespace limiter {

// Leases quota to one limiter, which spends it on its lock-free path and stays
// inside its own limits as well. Only the slow path consults the source.
//
// Most programs only pass one along; see limiter/redis/connection.h.
class QuotaSource {
 public:
  // An open breaker, or a daily quota that is used up.
  struct Stop {
    Refusal::Reason reason = Refusal::Reason::kSpendCap;
    Instant until = kNever;  // If it is not known.

    friend bool operator==(const Stop&, const Stop&) = default;
  };

  // A stop, and when one call may next test it.
  struct Halt {
    Stop stop = {};
    Instant next_probe = kNever;

    friend bool operator==(const Halt&, const Halt&) = default;
  };

  // What a limit counts. Requests with no window are the calls in flight.
  struct Scope {
    Dimension dimension = Dimension::kRequests;
    Duration window = Duration::zero();

    friend bool operator==(const Scope&, const Scope&) = default;
  };

  // A limit on all users of the key, given or learned.
  struct Offer {
    Scope scope = {};
    int64_t amount = 0;
    int64_t burst = 0;    // Zero unless it is a bucket.
    int64_t reserve = 0;  // To be left unspent.
    bool learned = false;
    int64_t level = 0;  // As far as this limiter knows.
  };

  // The limiter's own calls that still count in one scope. It keeps the tally
  // because only it knows which call a refund belongs to.
  struct Tally {
    struct Step {
      Instant expires;  // At the latest.
      int64_t amount = 0;
    };
    Scope scope = {};
    int64_t used = 0;
    Instant falls_at = kNever;
    absl::InlinedVector<Step, 8> steps = {};  // They add up to `used`.
  };
  static constexpr size_t kMaxTallies = 16;

  // What the headers of a reply said was left when its call arrived.
  struct Reading {
    Instant sent;
    PerDimension<std::optional<int64_t>> remaining = {};
    // Only headers can show whether this provider refunds unused output.
    bool may_show_refunds = false;
  };

  // The limiter's side of an exchange. Times are on its clock.
  struct Need {
    Instant now;
    std::vector<Offer> offers = {};
    // Of its calls in flight, and of each window that the source asked for.
    std::vector<Tally> tallies = {};
    // What is left of its leases, refunds included. Negative after an overrun.
    PerDimension<int64_t> credit = {};
    // The call that is to go next, or that TryAcquire() is asking for.
    PerDimension<int64_t> next = {};
    // Every call in the queue.
    PerDimension<int64_t> waiting = {};
    std::optional<Reading> reading = std::nullopt;  // The latest.
    Instant paused_until;
    std::optional<Halt> halt = std::nullopt;
  };

  struct Lease {
    // Replaces Need::credit.
    int64_t credit = 0;
    // For refusals: the scarcest limit, and the expected wait for more.
    Scope scope = {};
    int64_t amount = 0;
    Duration wait = Duration::zero();
  };

  // The source's side.
  struct Supply {
    // A dimension with no lease is not limited by the source.
    PerDimension<std::optional<Lease>> leases = {};
    // The windows to keep a tally of; kMaxTallies at most.
    std::vector<Scope> windows = {};
    // These replace the limiter's own.
    Instant paused_until;
    std::optional<Halt> halt = std::nullopt;
    // Until then, TryAcquire() refuses without another exchange.
    Instant quiet_until;
  };

  virtual ~QuotaSource() = default;

  // Why it cannot serve a new limiter on `clock`, if it cannot.
  virtual absl::Status CanServe(const Clock& clock) const = 0;

  // Called once, before any exchange. `wake` has the limiter make an exchange
  // on the calling thread and admit what it then can. It may be called from any
  // thread but not from Exchange(), and does nothing once the limiter is gone.
  // The last reference to the source may be dropped inside it.
  virtual void Attach(std::function<void()> wake) = 0;

  // These are called under the limiter's lock, the first of them often. They
  // must not wait on the network.
  virtual Supply Exchange(Need need) = 0;
  virtual SharedStats GetStats() const = 0;
};

}  // namespace limiter

#endif  // LIMITER_QUOTA_SOURCE_H_
