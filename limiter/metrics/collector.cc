#include "limiter/metrics/collector.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "limiter/metrics/families.h"

namespace limiter::metrics {

void Collector::Add(std::string pool, std::weak_ptr<const Limiter> gate) {
  const std::lock_guard lock(mutex_);
  limiters_[std::move(pool)] = std::move(gate);
}

void Collector::Add(std::weak_ptr<const Pools> pools) {
  const std::lock_guard lock(mutex_);
  pools_.push_back(std::move(pools));
}

std::vector<prometheus::MetricFamily> Collector::Collect() const {
  // Reading a limiter can run its callbacks, so it is done under no lock.
  std::unique_lock lock(mutex_);
  std::erase_if(limiters_,
                [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(pools_, [](const auto& pools) { return pools.expired(); });
  const auto limiters = limiters_;
  const auto all_pools = pools_;
  lock.unlock();

  internal::Families families;
  // A series that appears twice would spoil the scrape.
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](const std::string& pool, const Stats& stats) {
    if (seen.insert(pool).second) families.Add(pool, stats);
  };
  for (const auto& [pool, weak] : limiters) {
    if (const auto gate = weak.lock()) add(pool, gate->GetStats());
  }
  for (const std::weak_ptr<const Pools>& weak : all_pools) {
    const std::shared_ptr<const Pools> pools = weak.lock();
    if (pools == nullptr) continue;
    pools->ForEach([&](const PoolName& name, const Stats& stats) {
      add(ToString(name), stats);
    });
  }
  return std::move(families).Take();
}

}  // namespace limiter::metrics
