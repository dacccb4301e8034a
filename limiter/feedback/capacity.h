// What the server really allows: the given limits, corrected by its replies.

#ifndef LIMITER_FEEDBACK_CAPACITY_H_
#define LIMITER_FEEDBACK_CAPACITY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/bucket/books.h"
#include "limiter/bucket/call.h"
#include "limiter/clock.h"
#include "limiter/feedback/crowd.h"
#include "limiter/feedback/header_limits.h"
#include "limiter/feedback/history.h"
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

  // Any reply but a 429.
  void OnHeaders(const Call& call, const Signal& signal, const Books& books);

  // A 429, once its call has ended. Returns when sending may resume.
  Instant OnThrottled(const Call& call, const Signal& signal,
                      const Books& books);

  // Does what is due by now. `next` is the charge of the call that is asking.
  void Review(const Books& books, const Amounts& next);

  // Appends every meter to `plans`.
  void TakePlans(const Books& books, std::vector<MeterPlan>& plans);
  bool has_new_plans() const { return changed_; }

  // Sets the rules that are this class's business.
  void UpdateRules(const Books& books, Books::Rules& rules);

  Ramp& ramp() { return ramp_; }
  Backlog& backlog() { return backlog_; }
  int64_t episodes() const { return episodes_; }
  // Headers of calls sent before this are out of date.
  Instant latest_headers() const { return headers_.latest().time; }

 private:
  struct Episode {
    uint64_t order = 0;  // Only a later call can start the next one.
    int64_t accepted_calls = 0;
    Duration own_pause = Duration::zero();
    bool is_finders = false;  // Headers did not explain it.
  };

  HeaderLimits::Findings ReadHeaders(const HeaderLimits::Reply& reply,
                                     const Books& books);
  void StartEpisode(const Books& books);
  MeterPlan PlanGiven(Limit limit, const Books& books) const;
  // The tightest stated limit of `dimension` on a window of up to a minute, per
  // second. Infinite if there is none.
  double Ceiling(Dimension dimension) const;
  MeterSpec WithMargin(MeterSpec spec) const;

  const Provider provider_;
  const bool allows_for_transit_;
  const Duration lag_;
  std::vector<Limit> given_;
  bool changed_ = true;

  History history_;
  Ramp ramp_;
  Backlog backlog_;
  HeaderLimits headers_;
  RateFinder finder_;
  // Output that the given limits were charged for and the server may not have
  // kept, and what headers have since shown that it did not.
  Amounts withheld_ = {};
  Amounts shown_refunded_ = {};

  int64_t episodes_ = 0;
  Episode episode_;
  Instant resume_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_CAPACITY_H_
