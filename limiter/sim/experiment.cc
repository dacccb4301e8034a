#include "limiter/sim/experiment.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/sim/call.h"
#include "limiter/sim/random.h"

namespace limiter::sim {

absl::StatusOr<Experiment> Prepare(Scenario scenario, const Trace& trace,
                                   uint64_t seed) {
  absl::Status status = Validate(scenario.server);
  status.Update(Validate(scenario.given));
  if (!status.ok()) return status;
  if (List(scenario.server.limits).empty()) {
    return absl::InvalidArgumentError("the server needs at least one limit");
  }
  if (scenario.clients < 1 || scenario.clients > 1000) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there must be from 1 to 1000 clients, not ", scenario.clients));
  }
  scenario.server.phase = Random(seed, Random::Use::kPhase).Uniform();
  absl::StatusOr<Workload> workload =
      MakeWorkload(trace, scenario.server, scenario.workload, seed);
  if (!workload.ok()) return workload.status();
  const Duration earliest = EarliestFinish(*workload, scenario.server);
  if (earliest == kForever) {
    return absl::InvalidArgumentError(
        "a request finds no room on the server for two days; raise the limits "
        "or lower the neighbour's share");
  }
  QuotaUse use(scenario.server);
  for (const Request& request : *workload) use.Add(request.call);
  const Quota binding = use.binding();
  return Experiment{std::move(scenario), seed, *std::move(workload), earliest,
                    binding};
}

}  // namespace limiter::sim
