// Internal: refunds that only the provider's headers show.

#ifndef LIMITER_REDIS_SURPLUS_H_
#define LIMITER_REDIS_SURPLUS_H_

#include <deque>
#include <span>

#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {

// Some providers may or may not refund unused output, so it stays charged. If a
// header says that more was left than Redis thought at the time, they do.
class Surplus {
 public:
  // Remembers the learned per-minute token buckets among `limits`.
  void Record(std::span<const SharedLimit> limits, Instant now);
  void Forget() { samples_.clear(); }

  // What SharedLimit::raised should be, by `reading`. It is a total so that
  // members who see the same refund do not each add it.
  Amounts RaisedBy(const QuotaSource::Reading& reading) const;

 private:
  struct Sample {
    Instant time;
    SharedLimit limit;
  };
  std::deque<Sample> samples_;
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_SURPLUS_H_
