// Internal: which metrics there are, and how Stats become them.

#ifndef LIMITER_METRICS_FAMILIES_H_
#define LIMITER_METRICS_FAMILIES_H_

#include <prometheus/client_metric.h>
#include <prometheus/metric_family.h>
#include <prometheus/metric_type.h>

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/stats.h"

namespace limiter::metrics::internal {

// The metric families of one scrape.
class Families {
 public:
  // Requires a name that has not been added.
  void Add(const std::string& pool, const Stats& stats);

  std::vector<prometheus::MetricFamily> Take() &&;

 private:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void AddLimits(std::span<const LimitStats> limits, const char* scope);
  void AddState(const Stats& stats);
  void AddCounts(const Stats& stats);

  // These add a series of `pool_`.
  void Gauge(std::string_view name, const char* help, double value,
             Labels labels = {});
  void Counter(std::string_view name, const char* help, int64_t value,
               Labels labels = {});
  prometheus::ClientMetric& Series(std::string_view name, const char* help,
                                   prometheus::MetricType type, Labels labels);

  std::string pool_;
  std::map<std::string_view, prometheus::MetricFamily> families_;
};

}  // namespace limiter::metrics::internal

#endif  // LIMITER_METRICS_FAMILIES_H_
