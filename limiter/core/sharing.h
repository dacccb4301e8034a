// Internal: between a limiter's books and its QuotaSource.

#ifndef LIMITER_CORE_SHARING_H_
#define LIMITER_CORE_SHARING_H_

#include <vector>

#include "limiter/bucket/books.h"
#include "limiter/quota_source.h"
#include "limiter/signal.h"
#include "limiter/stats.h"

namespace limiter::internal {

// Each meter that the limiter enforces by itself, leases aside.
std::vector<LimitStats> LimitStatsOf(const Books& books);

// What `signal` says was left of each per-minute limit.
QuotaSource::Reading ReadingOf(const Signal& signal, Instant sent);

}  // namespace limiter::internal

#endif  // LIMITER_CORE_SHARING_H_
