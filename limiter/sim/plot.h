// A picture of one replay.

#ifndef LIMITER_SIM_PLOT_H_
#define LIMITER_SIM_PLOT_H_

#include <string>

#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/replay.h"

namespace limiter::sim {

// How often a replay must be sampled for its plot.
Duration PlotInterval(const Experiment& experiment);

// An SVG document with three panels over time: the rate sent against the
// client's limit and the true one, the queue, and the 429s. Both captions are
// plain text.
std::string Plot(const Experiment& experiment, const Record& record,
                 const std::string& title, const std::string& subtitle);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_PLOT_H_
