// A limiter's whole accounting state, as a plain sequential value.

#ifndef LIMITER_BUCKET_BOOKS_H_
#define LIMITER_BUCKET_BOOKS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "limiter/bucket/amounts.h"
#include "limiter/bucket/meter.h"
#include "limiter/bucket/pages.h"
#include "limiter/clock.h"
#include "limiter/options.h"
#include "limiter/refusal.h"
#include "limiter/stats.h"

namespace limiter::internal {

// Given limits and a slice, two windows from headers and a lease for each
// dimension, what refusals show, and the tallies of a shared quota.
inline constexpr size_t kMaxMeters =
    kMaxLimits + 1 + 3 * kDimensions.size() + 1 + QuotaSource::kMaxTallies;

// What one or more calls ask for. `charge.requests` is the number of calls.
struct Demand {
  Amounts charge = {};
  // The least that the provider could charge, should our guesses be high.
  Amounts least = {};
  Priority priority = Priority::kInteractive;
  // Background work that is collecting its guaranteed share gives way to
  // nobody.
  bool due = false;
};

struct Ruling {
  // When it can be admitted, if nothing else happens. kNever if that depends on
  // calls in flight, or if it never fits.
  Instant ready;
  Refusal::Constraint constraint = Refusal::Constraint::kNone;
  bool never_fits = false;
  const Meter* meter = nullptr;  // For Constraint::kLimit.
};

enum class Ending : uint8_t {
  kServed,              // With usage.
  kServedUsageUnknown,  // The reply was good, but had no usage.
  kUnknown,             // Dropped, or failed with its charge kept.
  kRefused,             // By the server.
  kCancelled,           // Never sent.
};

// The end of one call. The amounts are changes to its charge.
struct Settlement {
  Stamp taken = {};
  Ending ending = Ending::kUnknown;
  int64_t reserved_output = 0;
  // To the user's limits.
  Amounts change = {};
  // The part that the server books now. It booked the rest, which corrects our
  // guesses, when the call arrived.
  Amounts server_change = {};
};

// Takes and settlements made on the fast path and not yet in the books.
struct Tab {
  uint32_t taken = 0;
  uint32_t ended = 0;
  uint32_t served = 0;
  uint32_t usage_unknown = 0;
  int64_t tokens = 0;
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  int64_t reserved_output = 0;
};

// How much may be put on a tab without looking at the books again.
struct Terms {
  struct Room {
    int64_t slots = 0;
    int64_t calls = 0;
    int64_t tokens = 0;
    int64_t input_tokens = 0;
    int64_t output_tokens = 0;
  };
  Stamp stamp = {};           // Of every take on the tab.
  Instant takes_until;        // Exclusive.
  uint64_t settles_from = 0;  // Earlier orders cannot be settled on the tab.
  Room room = {};
  Room proven_room = {};
};

// A meter as it should be. With no `level` it keeps its own, or starts full.
struct MeterPlan {
  MeterSpec spec = {};
  std::optional<int64_t> level = std::nullopt;
};

class Books {
 public:
  static constexpr int64_t kUncapped = int64_t{1} << 60;

  // Set by the slow path and obeyed by every take.
  struct Rules {
    int64_t max_in_flight = kUncapped;
    Instant paused_until;
    // From then on the quota may have grown, so ask before refusing.
    Instant review_at = kNever;
    // Quota is proven while few enough calls are in flight, and while no limit
    // is used beyond this share.
    int64_t proven_calls = kUncapped;
    double proven_share = 1;
    // Headers have shown what the calls up to this order really cost.
    uint64_t mirrored_order = 0;
    // Calls are waiting, or the limiter has stopped: use the slow path.
    bool closed = false;

    friend bool operator==(const Rules&, const Rules&) = default;
  };

  struct Counters {
    int64_t admitted = 0;
    int64_t in_flight = 0;
    int64_t served = 0;
    int64_t cancelled = 0;
    int64_t usage_unknown = 0;
    // The output part of the charges in flight.
    int64_t reserved_output = 0;
    // Every charge and change so far, but for the backdated. May wrap around.
    Amounts total = {};
  };

  Instant now() const { return state_.now; }
  // The order of the latest change.
  uint64_t order() const { return state_.order; }
  Rules& rules() { return state_.rules; }
  const Rules& rules() const { return state_.rules; }
  const Counters& counters() const { return state_.counters; }
  std::span<const Meter> meters() const {
    return {meters_.data(), state_.meter_count};
  }
  // Null if there is none.
  const Meter* Find(const MeterKey& key) const;
  // Of each meter that the limiter enforces by itself, leases aside.
  std::vector<LimitStats> Levels() const;

  // Time never goes back: an earlier `now` does nothing.
  void Advance(Instant now);

  // Replaces the meters, carrying over the state of those whose key stays. The
  // levels in `plans` are as of when Counters::total was `total`.
  void Configure(std::span<const MeterPlan> plans, const Amounts& total);

  // Judges `demand` as though `ahead` had to be admitted first.
  Ruling Check(const Demand& demand, const Amounts& ahead = {}) const;

  // Whether the server has shown that it allows `charge` on top of the rest.
  bool IsProven(const Amounts& charge) const;
  // The largest share of any stated limit that is in use once `charge` is
  // taken, from 0 to 1.
  double ShareInUse(const Amounts& charge) const;

  // Takes unconditionally.
  Stamp Take(const Demand& demand);
  void Settle(const Settlement& settlement);
  // Leaves `change` out of the total: the caller records it at an earlier time.
  void Backdate(const Amounts& change) {
    state_.counters.total = counters().total - change;
  }

  // The seconds of refill that `charge` uses of the limit that it strains most.
  double Weight(const Amounts& charge) const;

  // Opens a new tab. It must be folded in before anything else changes.
  void OpenTab();
  Terms terms() const;
  // The exception: settles an earlier call while the tab stays open. Returns
  // false, having done nothing, if the tab has to be folded in first.
  bool SettleUnderTab(const Settlement& settlement, Instant now);
  // Books a tab whose takes were all made by `latest`.
  void Fold(const Tab& tab, Instant latest);

  void Clear() { state_ = {}; }
  void Write(ChainWriter& writer) const;
  void Read(ChainReader& reader);

 private:
  struct State {
    Instant now;
    uint64_t order = 0;
    // Takes since this order are alike to every meter, until `alike_until`.
    uint64_t alike_since = 0;
    Instant alike_until;
    Instant interactive_until;
    Rules rules = {};
    Counters counters = {};
    size_t meter_count = 0;
  };

  // `yields` leaves a part of every limit to interactive work.
  Ruling Judge(const Demand& demand, const Amounts& ahead, bool yields) const;

  int64_t ChangeTo(const Meter& meter, const Settlement& settlement) const;
  void Book(const Settlement& settlement);

  std::span<Meter> mutable_meters() {
    return {meters_.data(), state_.meter_count};
  }

  State state_;
  std::array<Meter, kMaxMeters> meters_;
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_BOOKS_H_
