#include "limiter/core/sharing.h"

#include <algorithm>
#include <chrono>

namespace limiter::internal {
namespace {

MeterKey LeaseKey(Dimension dimension) {
  return {.dimension = dimension, .origin = Origin::kLease};
}

}  // namespace

std::vector<LimitStats> LimitStatsOf(const Books& books) {
  std::vector<LimitStats> limits;
  for (const Meter& meter : books.meters()) {
    const Origin origin = meter.spec().key.origin;
    if (origin == Origin::kLease) continue;
    const bool learned =
        origin == Origin::kHeaders || origin == Origin::kRefusals;
    limits.push_back({meter.limit(), learned, meter.level()});
  }
  return limits;
}

QuotaSource::Need NeedOf(const Books& books, const Breaker& breaker,
                         std::span<const LimitStats> limits) {
  QuotaSource::Need need = {.now = books.now(),
                            .limits = limits,
                            .spent = books.counters().total,
                            .paused_until = breaker.paused_until(),
                            .stop = breaker.stop()};
  for (const Dimension d : kDimensions) {
    if (const Meter* meter = books.Find(LeaseKey(d))) {
      need.credit[d] = meter->level();
    }
  }
  return need;
}

bool PlanLeases(const QuotaSource::Supply& supply, const Books& books,
                std::vector<MeterPlan>& plans) {
  bool changed = false;
  for (const Dimension d : kDimensions) {
    const Meter* const meter = books.Find(LeaseKey(d));
    const std::optional<QuotaSource::Lease>& lease = supply.leases[d];
    if (!lease) {
      changed |= meter != nullptr;
      continue;
    }
    MeterPlan plan = {{.key = LeaseKey(d),
                       .refills = true,
                       .strict = false,
                       .capacity = std::max<int64_t>(lease->most, 1),
                       .rate = {lease->per_minute, std::chrono::minutes(1)}}};
    if (meter == nullptr || lease->change != 0 ||
        meter->spec().capacity != plan.spec.capacity ||
        meter->spec().rate != plan.spec.rate) {
      plan.level = (meter != nullptr ? meter->level() : 0) + lease->change;
      changed = true;
    }
    plans.push_back(plan);
  }
  return changed;
}

}  // namespace limiter::internal
