// The careful start: how much may be sent before the server has answered.

#ifndef LIMITER_FEEDBACK_RAMP_H_
#define LIMITER_FEEDBACK_RAMP_H_

#include <cstdint>
#include <optional>

#include "limiter/bucket/amounts.h"
#include "limiter/bucket/books.h"
#include "limiter/clock.h"

namespace limiter::internal {

// A stated limit may be wrong or shared, and a first wave that exceeds the real
// one is refused together. So only a part of each limit counts as proven, or,
// with no limit known, a number of calls in flight. That grows while calls wait
// for it, ever faster, and faster still as replies come back.
class Ramp {
 public:
  Ramp(bool enabled, std::optional<int64_t> max_in_flight);

  // Starts again from the beginning.
  void Restart(const Books& books);
  // Proves everything.
  void Finish() { done_ = true; }

  // Grows the ramp up to now, and puts it in `rules`. `blind` says that no
  // limit of a minute or less is known.
  void Advance(const Books& books, bool blind, Books::Rules& rules);

  // Records that `charge` waits for the ramp, until the next Advance(). Returns
  // when to look again.
  Instant Hold(const Amounts& charge, const Books& books);
  void Release() { holding_ = false; }

  // Quota can come free all at once, as when a pause or a window ends. Calls
  // then leave the queue no faster than the ramp at its steepest.
  Instant next_departure() const { return next_departure_; }
  void OnDeparture(const Amounts& charge, const Books& books);

 private:
  // Per second.
  double CallGrowth() const;
  double ShareGrowth() const;

  bool enabled_;
  std::optional<int64_t> max_in_flight_;
  bool done_;
  bool blind_ = false;
  bool holding_ = false;
  Instant now_;
  Instant next_departure_;
  double seconds_held_ = 0;
  double calls_;
  double share_;
  Books::Counters start_ = {};
  double answered_calls_ = 0;
  double answered_share_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_RAMP_H_
