// The real limiter, as a client in a replay.

#ifndef LIMITER_SIM_LIMITER_CLIENT_H_
#define LIMITER_SIM_LIMITER_CLIENT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/provider.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/replay.h"

namespace limiter::sim {

// FindProvider(), or for "default" the profile that Options starts with.
absl::StatusOr<Provider> FindProfile(std::string_view name);

// Each client is a Limiter with default options, the limits given and
// `profile`. It is told a call's estimated input and `max_tokens`, and
// afterwards its status, headers and usage. A refused call joins the queue
// again.
absl::StatusOr<Record> ReplayLimiter(const Experiment& experiment,
                                     const Provider& profile,
                                     const Watch& watch = {});

}  // namespace limiter::sim

#endif  // LIMITER_SIM_LIMITER_CLIENT_H_
