// Internal: how far the shared levels are from what the provider's headers say.

#ifndef LIMITER_REDIS_DRIFT_H_
#define LIMITER_REDIS_DRIFT_H_

#include <deque>
#include <span>
#include <vector>

#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {

// A header describes the past, so it is compared with what Redis held then.
// Less than that means calls that Redis never heard of. More means refunds,
// from a provider that is not known to give them.
class Drift {
 public:
  // Remembers the learned per-minute buckets among `limits`.
  void Record(std::span<const SharedLimit> limits, Instant now);
  void Forget() { samples_ = {}; }

  // One for each level that `reading` proves wrong.
  std::vector<Correction> Corrections(
      const QuotaSource::Reading& reading) const;

 private:
  struct Sample {
    Instant time;
    SharedLimit limit;
  };
  PerDimension<std::deque<Sample>> samples_;
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_DRIFT_H_
