// What was sent, and when: the record that late headers are read against.

#ifndef LIMITER_FEEDBACK_HISTORY_H_
#define LIMITER_FEEDBACK_HISTORY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"

namespace limiter::internal {

// The lock-free path keeps only running totals, so this is built from glimpses
// of them. Memory is bounded: older spells are merged, which only blurs them.
class History {
 public:
  // The server booked `amount` at some time from `from` to `to`.
  struct Spell {
    Instant from;
    Instant to;
    Amounts amount = {};
    // Output that calls in flight at `to` may be using, and is not yet booked.
    int64_t unbooked = 0;
  };

  explicit History(Instant start) : seen_at_(start) {}

  // Records that the running total was `booked` at `now`.
  void Observe(Instant now, const Amounts& booked, int64_t unbooked);

  // Records that the call sent at `sent` cost `change` more than we thought.
  void Correct(Instant sent, const Amounts& change);

  // The running total, corrections included. May wrap around.
  Amounts total() const { return booked_ + corrections_; }

  // The spells that end at or after `time`, oldest first.
  std::span<const Spell> Since(Instant time) const;

  // What was booked from `time` on. A spell that spans it counts in proportion.
  double BookedSince(Instant time, Dimension dimension) const;

  // How much of `dimension` was unbooked at `time`.
  int64_t UnbookedAt(Instant time, Dimension dimension) const;

 private:
  void Thin();

  std::vector<Spell> spells_;
  Instant seen_at_;
  Amounts booked_ = {};
  Amounts corrections_ = {};
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_HISTORY_H_
