// Internal: between a limiter's books and its QuotaSource.

#ifndef LIMITER_CORE_SHARING_H_
#define LIMITER_CORE_SHARING_H_

#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/signal.h"

namespace limiter::internal {

// What `signal` says was left of each per-minute limit.
QuotaSource::Reading ReadingOf(const Signal& signal, Instant sent);

}  // namespace limiter::internal

#endif  // LIMITER_CORE_SHARING_H_
