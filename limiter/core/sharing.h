// Internal: the limiter's side of the exchange with a QuotaSource.

#ifndef LIMITER_CORE_SHARING_H_
#define LIMITER_CORE_SHARING_H_

#include <optional>
#include <vector>

#include "limiter/bucket/books.h"
#include "limiter/feedback/breaker.h"
#include "limiter/quota_source.h"
#include "limiter/stats.h"

namespace limiter::internal {

// Each meter that the limiter enforces by itself, leases aside.
std::vector<LimitStats> LimitStatsOf(const Books& books);

// What to tell the source, all but the calls that are asking.
QuotaSource::Need NeedOf(const Books& books, const Breaker& breaker,
                         std::span<const LimitStats> limits);

// Appends a meter for each lease. Returns whether `books` differ from them.
bool PlanLeases(const QuotaSource::Supply& supply, const Books& books,
                std::vector<MeterPlan>& plans);

}  // namespace limiter::internal

#endif  // LIMITER_CORE_SHARING_H_
