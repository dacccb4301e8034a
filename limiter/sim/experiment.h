// One job against one server: what every strategy is given alike.

#ifndef LIMITER_SIM_EXPERIMENT_H_
#define LIMITER_SIM_EXPERIMENT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/server_options.h"
#include "limiter/sim/trace.h"
#include "limiter/sim/workload.h"

namespace limiter::sim {

struct Scenario {
  ServerOptions server = {};
  Quotas given = {};  // The limits that each client is told.
  WorkloadOptions workload = {};
  // Clients share the key and one backlog, and know nothing of each other.
  int clients = 1;
};

struct Experiment {
  Scenario scenario = {};
  uint64_t seed = 0;
  Workload workload = {};
  Duration earliest = Duration::zero();  // See EarliestFinish().
  // The limit that the workload strains most, which plots and rates are in.
  Quota binding = {};
};

// `seed` decides everything that is random, the server's phase included. Fails
// if a value in `scenario` is out of range, the server has no limit, or the job
// cannot be finished.
absl::StatusOr<Experiment> Prepare(Scenario scenario, const Trace& trace,
                                   uint64_t seed);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_EXPERIMENT_H_
