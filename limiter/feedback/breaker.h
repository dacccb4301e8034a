// When nobody may send: the server's pause, a daily quota or a spend cap.

#ifndef LIMITER_FEEDBACK_BREAKER_H_
#define LIMITER_FEEDBACK_BREAKER_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"
#include "limiter/provider.h"
#include "limiter/quota_source.h"
#include "limiter/refusal.h"
#include "limiter/signal.h"

namespace limiter::internal {

// A pause holds callers. So does a daily quota, with a reason of its own for
// those who cannot wait. A spend cap fails them at once. Where the end is not
// known, and under any spend cap, one call a minute goes out as a probe.
class Breaker {
 public:
  using Stop = QuotaSource::Stop;

  // A longer wait is treated as a spend cap, so that nobody sleeps for days.
  static constexpr Duration kLongestPause = std::chrono::hours(1);
  // No day is longer, wherever and whenever it ends.
  static constexpr Duration kLongestDay = std::chrono::hours(26);

  // The stop that `signal` calls for, if any.
  static std::optional<Stop> StopFor(const Signal& signal,
                                     const ReplyRules& rules, Instant now);

  void PauseUntil(Instant time);

  // Calls up to `now.order` were sent before it. Returns whether it is news.
  bool Open(const Stop& stop, Stamp now);
  // Ends a stop, but not a pause.
  void Close() { stop_.reset(); }

  void OnAdmitted(Instant now);
  void OnGoodReply(Stamp taken);
  // Ends a stop whose time has come.
  void Review(Instant now);

  const std::optional<Stop>& stop() const { return stop_; }
  Instant paused_until() const { return paused_until_; }
  Instant next_probe() const { return next_probe_; }
  void set_next_probe(Instant time) { next_probe_ = time; }
  // When a call may next be sent, if only as a probe.
  Instant next_send() const;

  // Whether callers are failed rather than held.
  bool FailsCalls(Instant now) const;
  // What they are told during a stop.
  Refusal RefusalAt(Instant now) const;

 private:
  Instant paused_until_;
  std::optional<Stop> stop_;
  uint64_t opened_order_ = 0;
  Instant next_probe_ = kNever;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_BREAKER_H_
