// What the server really allows: the given limits, corrected by its replies.

#ifndef LIMITER_FEEDBACK_CAPACITY_H_
#define LIMITER_FEEDBACK_CAPACITY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/bucket/books.h"
#include "limiter/bucket/call.h"
#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/mirror.h"
#include "limiter/feedback/ramp.h"
#include "limiter/feedback/rate_finder.h"
#include "limiter/options.h"
#include "limiter/signal.h"

namespace limiter::internal {

// Events go in, and a plan for the meters comes out. Each source of knowledge
// has meters of its own and a call must fit them all, so the given limits stay
// a ceiling whatever is learned. The time is that of `books`. Not thread-safe.
class Capacity {
 public:
  // `lag` is how far a call's recorded time may be behind the true one.
  Capacity(const Options& options, Duration lag, Instant now);

  const std::vector<Limit>& given() const { return given_; }
  void SetGiven(std::vector<Limit> limits);

  // To be called whenever the books have been read or changed.
  void Observe(const Books& books);

  // The server booked `correction` more on the call's arrival than we did, and
  // may have refunded `withheld`, which we did not.
  void OnEnded(const Call& call, const Amounts& correction,
               const Amounts& withheld);

  // Any reply but a 429, or the second report of one.
  void OnHeaders(const Call& call, const Signal& signal, const Books& books);

  // A 429, once its call has ended. Returns when sending may resume.
  Instant OnThrottled(const Call& call, const Signal& signal,
                      const Books& books);

  // Does what is due by now. `waiting` says that calls are queued.
  void Review(const Books& books, bool waiting);

  // Appends every meter to `plans`.
  void TakePlans(const Books& books, std::vector<MeterPlan>& plans);
  bool has_new_plans() const { return changed_; }

  // Sets the rules that are this class's business.
  void UpdateRules(const Books& books, Books::Rules& rules);

  Ramp& ramp() { return ramp_; }
  int64_t episodes() const { return episodes_; }
  // Headers of calls sent before this are out of date.
  Instant latest_headers() const { return latest_sent_; }

 private:
  // Returns the mirror that had too little for a refused call, if there is one.
  Mirror* ReadReports(const Call& call, const Signal& signal, bool refused,
                      const Books& books);
  Mirror* MirrorFor(Dimension dimension, const LimitReport& report,
                    const Call& call, Instant now);
  // Returns whether the call could ever fit a limit that an error states.
  bool OnStatedLimit(const Call& call, const Limit& limit, Instant now);
  Mirror& Place(Dimension dimension, Duration window, int64_t amount);
  void CreditGiven(const Mirror& mirror, int64_t rise, const Books& books);
  bool Refills(Duration window) const;
  // The tightest stated limit of `dimension` on a window of up to a minute, per
  // second. Infinite if there is none.
  double Ceiling(Dimension dimension) const;
  MeterSpec WithMargin(MeterSpec spec) const;

  const Provider provider_;
  const Duration transit_;
  const Duration lag_;
  std::vector<Limit> given_;
  bool changed_ = true;

  History history_;
  Ramp ramp_;
  RateFinder finder_;
  std::vector<Mirror> mirrors_;
  Instant latest_sent_;
  uint64_t mirrored_order_ = 0;
  // Output that the given limits were charged for and may not have been used,
  // less what the headers have shown to be refunded.
  Amounts withheld_ = {};
  std::vector<std::pair<MeterKey, int64_t>> credits_;

  int64_t episodes_ = 0;
  uint64_t episode_order_ = 0;  // Only a later call can start the next one.
  int64_t accepted_at_episode_ = 0;
  bool finder_has_episode_ = false;
  Duration own_pause_ = Duration::zero();
  Instant resume_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_CAPACITY_H_
