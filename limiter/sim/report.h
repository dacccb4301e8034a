// What `limiter simulate` prints and draws.

#ifndef LIMITER_SIM_REPORT_H_
#define LIMITER_SIM_REPORT_H_

#include <cstdint>
#include <iosfwd>
#include <string>

#include "absl/status/statusor.h"
#include "limiter/sim/cases.h"
#include "limiter/sim/contest.h"
#include "limiter/sim/trace.h"

namespace limiter::sim {

struct Report {
  std::string text = {};  // A line for each strategy, under a description.
  std::string plot = {};  // Of the limiter's run, as SVG.
};

// Plays `c` with one seed: the limiter with the case's first profile, and each
// rival at the setting that does best with that seed. `events` gets the
// event log of the limiter's run.
absl::StatusOr<Report> Simulate(const Case& c, const Trace& trace,
                                uint64_t seed, Entrants entrants,
                                std::ostream* events = nullptr);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_REPORT_H_
