// One job sent twice at the same time, to two sandboxes: through the limiter,
// and with exponential backoff alone.

#ifndef LIMITER_DEMO_DEMO_H_
#define LIMITER_DEMO_DEMO_H_

#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/trace.h"

namespace limiter::demo {

inline constexpr int64_t kRequestsPerMinute = 500;
inline constexpr int64_t kTokensPerMinute = 450'000;
inline constexpr int kThreads = 64;  // On each side.

struct Options {
  Duration quota = std::chrono::minutes(10);  // The job's size.
  // A side that has not ended by then is stopped.
  Duration cut_off = std::chrono::minutes(18);
  double speed = 30;  // Of the clock that everything shares; above 0.
  uint64_t seed = 1;
};

// Times are on the shared clock, from the start of the job.
struct State {
  struct Side {
    int64_t served = 0;   // As the senders saw it.
    int64_t refused = 0;  // As the server did.
    Duration last_accepted = Duration::zero();
    int64_t input_tokens = 0;  // Of accepted requests.
  };

  int64_t requests = 0;
  int64_t input_tokens = 0;
  int64_t largest_prompt = 0;
  int64_t rows_left_out = 0;  // Of the trace, as larger than the limit.
  Duration earliest_possible = Duration::zero();

  Duration elapsed = Duration::zero();
  Side limiter = {};
  Side backoff = {};
};

// Chat and code, with a long context in every tenth row.
sim::Trace MixedTraffic(uint64_t seed);

// Blocks until both sides have ended. Calls `progress` on the calling thread,
// at the start and about ten times a second of real time.
absl::StatusOr<State> Run(sim::Trace trace, const Options& options,
                          absl::FunctionRef<void(const State&)> progress);

}  // namespace limiter::demo

#endif  // LIMITER_DEMO_DEMO_H_
