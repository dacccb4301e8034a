// Internal: what a member may spend while it cannot reach Redis.

#ifndef LIMITER_REDIS_FALLBACK_H_
#define LIMITER_REDIS_FALLBACK_H_

#include <cstdint>
#include <span>
#include <vector>

#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {

// A share of every limit: of what was free at the last answer, and of the
// refill since. Members whose shares add up to one stay inside the limits
// together.
class Fallback {
 public:
  // Forgets every limit, and starts again from `now`.
  void Reset(double share, Instant now);

  // Adds a limit, unless it is there. `own` is what of it the member holds, or,
  // in a window, holds and has used.
  void Add(const SharedLimit& limit, int64_t own);

  // Refills up to `now`, saving for a call of `next`, and books `spent`.
  void Advance(Instant now, const Amounts& spent, const Amounts& next);

  // How much of each dimension may be spent now; zero if it has no limit.
  Amounts Credit(std::span<const Tally> tallies, const Amounts& next) const;

  double share() const { return share_; }

  template <typename Visit>
  void ForEachLimit(Visit visit) const {
    for (const Part& part : parts_) visit(part.limit);
  }

 private:
  struct Part {
    SharedLimit limit;
    // What was ours at the last answer.
    double allotted = 0;
    // That, with our share of the refill and less our spending.
    double saved = 0;
  };

  double Room(const Part& part, int64_t used, int64_t next) const;

  double share_ = 0;
  Instant since_;
  Instant now_;
  std::vector<Part> parts_;
};

// The tally of `scope`, or zero.
int64_t UsedIn(const QuotaSource::Scope& scope, std::span<const Tally> tallies);

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_FALLBACK_H_
