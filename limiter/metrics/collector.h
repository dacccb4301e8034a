// Limiters' statistics, for Prometheus.
//
//   auto collector = std::make_shared<limiter::metrics::Collector>();
//   collector->Add("chat", gate);
//   exposer.RegisterCollectable(collector);

#ifndef LIMITER_METRICS_COLLECTOR_H_
#define LIMITER_METRICS_COLLECTOR_H_

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "limiter/limiter.h"
#include "limiter/pools/pools.h"

namespace limiter::metrics {

// Reads each limiter when it is scraped, and costs nothing in between. It keeps
// none alive: one that is gone leaves the output. Thread-safe.
class Collector final : public prometheus::Collectable {
 public:
  // Shows `gate` with the label pool="`pool`", which may hold any bytes. It
  // takes the place of any other limiter of that name.
  void Add(std::string pool, std::weak_ptr<const Limiter> gate);

  // Shows whichever limiters `pools` has at each scrape, each under the
  // ToString() of its name.
  void Add(std::weak_ptr<const Pools> pools);

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  mutable std::mutex mutex_;
  // A scrape drops those that are gone.
  mutable std::map<std::string, std::weak_ptr<const Limiter>> limiters_;
  mutable std::vector<std::weak_ptr<const Pools>> pools_;
};

}  // namespace limiter::metrics

#endif  // LIMITER_METRICS_COLLECTOR_H_
