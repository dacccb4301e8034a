#include "limiter/redis/surplus.h"

#include <chrono>
#include <cstddef>

namespace limiter::redis::internal {
namespace {

using ::limiter::internal::Real;
using ::limiter::internal::Whole;
using namespace std::chrono_literals;

constexpr size_t kMostSamples = 1024;
constexpr Duration kOldestSample = 2min;

}  // namespace

void Surplus::Record(std::span<const SharedLimit> limits, Instant now) {
  for (const SharedLimit& limit : limits) {
    if (limit.learned && limit.burst > 0 && limit.scope.window == 1min &&
        limit.scope.dimension != Dimension::kRequests) {
      samples_.push_back({now, limit});
    }
  }
  while (samples_.size() > kMostSamples ||
         (!samples_.empty() && now - samples_.front().time > kOldestSample)) {
    samples_.pop_front();
  }
}

Amounts Surplus::RaisedBy(const QuotaSource::Reading& reading) const {
  Amounts raised;
  for (const auto& [time, limit] : samples_) {
    if (time > reading.sent) break;
    const Dimension d = limit.scope.dimension;
    if (!reading.remaining[d] || *reading.remaining[d] > limit.burst) continue;
    // As if nobody had spent since the sample, which can only hide a surplus.
    const double expected = Real(limit.level + limit.reserve) +
                            limit.per_second() * ToSeconds(reading.sent - time);
    raised[d] = limit.raised + Whole(Real(*reading.remaining[d]) - expected);
  }
  return raised;
}

}  // namespace limiter::redis::internal
