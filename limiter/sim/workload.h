// A job made from a trace, and the earliest that it can be done.

#ifndef LIMITER_SIM_WORKLOAD_H_
#define LIMITER_SIM_WORKLOAD_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/call.h"
#include "limiter/sim/server_options.h"
#include "limiter/sim/trace.h"

namespace limiter::sim {

struct Request {
  Duration ready = Duration::zero();  // From the start of the job.
  Call call = {};
  // What the client believes `call.input_tokens` to be.
  int64_t estimated_input_tokens = 0;
};

using Workload = std::vector<Request>;  // In order of `ready`.

struct WorkloadOptions {
  // The trace is looped, from a row that the seed picks, until it has used this
  // much of the server's tightest limit. If absent it is played once, in full.
  std::optional<Duration> quota = std::nullopt;
  // Whether requests keep the trace's times, or are all ready at the start.
  bool timed = false;
  // Every call's `max_tokens`. Longer outputs in the trace are cut to it.
  int64_t max_output_tokens = 2048;
  // Estimates are off by up to this share, either way.
  double estimate_error = 0.1;
  // Reply times are log-uniform between these.
  Duration fastest_reply = std::chrono::milliseconds(300);
  Duration slowest_reply = std::chrono::seconds(30);
};

inline constexpr int64_t kMaxRequests = 10'000'000;

// Fails if an option is out of range, or if the job would have more than
// kMaxRequests or arrivals over more than 31 days.
absl::StatusOr<Workload> MakeWorkload(const Trace& trace,
                                      const ServerOptions& server,
                                      const WorkloadOptions& options,
                                      uint64_t seed);

// When the last request is accepted from a sender who goes in order, knows true
// costs and the server's state, and is no distance away. It leaves out requests
// that are too large for the server, and is kForever if another is kept out for
// two days.
Duration EarliestFinish(const Workload& workload, const ServerOptions& server);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_WORKLOAD_H_
