#include "limiter/redis/fallback.h"

#include <algorithm>
#include <optional>

namespace limiter::redis::internal {

using ::limiter::internal::Real;
using ::limiter::internal::Whole;

int64_t UsedIn(const QuotaSource::Scope& scope,
               std::span<const Tally> tallies) {
  const auto found = std::ranges::find(tallies, scope, &Tally::scope);
  return found == tallies.end() ? 0 : found->used;
}

void Fallback::Reset(double share, Instant now) {
  share_ = share;
  since_ = now_ = now;
  parts_.clear();
}

void Fallback::Add(const SharedLimit& limit, int64_t own) {
  for (const Part& part : parts_) {
    if (part.limit.SameAs(limit)) return;
  }
  const double allotted = Real(own) + share_ * Real(limit.free - limit.reserve);
  parts_.push_back({limit, allotted, limit.burst > 0 ? allotted : 0});
}

void Fallback::Advance(Instant now, const Amounts& spent, const Amounts& next) {
  const double seconds = std::max(ToSeconds(now - now_), 0.0);
  now_ = std::max(now, now_);
  for (auto& [limit, allotted, saved] : parts_) {
    if (limit.is_cap_in_flight()) continue;
    const Dimension d = limit.scope.dimension;
    const double most =
        std::max({share_ * Real(limit.capacity()), Real(next[d]), allotted});
    saved += share_ * limit.per_second() * seconds;
    saved = std::min(saved, most) - Real(spent[d]);
  }
}

double Fallback::Room(const Part& part, int64_t used, int64_t next) const {
  if (part.limit.burst > 0) return part.saved;
  const double ours = share_ * Real(part.limit.amount);
  if (part.limit.is_cap_in_flight())
    return std::max(ours, Real(next)) - Real(used);
  // A call too large for our share goes once we have been quiet for its worth.
  if (Real(next) > ours && part.saved >= Real(next)) return Real(next);
  // For one window, what others sent before the outage may fill the rest.
  const bool crowded = now_ - since_ < part.limit.scope.window;
  return (crowded ? std::min(part.allotted, ours) : ours) - Real(used);
}

Amounts Fallback::Credit(std::span<const Tally> tallies,
                         const Amounts& next) const {
  PerDimension<std::optional<double>> least;
  for (const Part& part : parts_) {
    const Dimension d = part.limit.scope.dimension;
    const double room = Room(part, UsedIn(part.limit.scope, tallies), next[d]);
    least[d] = std::min(least[d].value_or(room), room);
  }
  Amounts credit;
  for (const Dimension d : kDimensions) {
    credit[d] = Whole(std::max(least[d].value_or(0), 0.0));
  }
  return credit;
}

}  // namespace limiter::redis::internal
