// Two jobs in virtual time, against a simulated provider that allows 450,000
// tokens and 500 requests a minute. The tests run short forms of them.

#ifndef BENCHMARKS_BATCH_JOBS_H_
#define BENCHMARKS_BATCH_JOBS_H_

#include <cstdint>
#include <string_view>

#include "limiter/clock.h"
#include "limiter/sim/trace.h"

namespace limiter::bench {

// One of the traces in tests/traces/.
sim::Trace ReadTrace(std::string_view name);

enum class Sender : uint8_t {
  kBatcher,
  // These two keep the given order, and have one call waiting at a time.
  kBackgroundCalls,
  kFirstComeFirstServed,  // At the same priority as everything else.
};

struct Trial {
  // Names the simulator's preset, and the profile that the limiter is given.
  std::string_view provider;
  Sender sender = Sender::kBatcher;
  Duration length;
  uint64_t seed = 0;
};

struct ChatResult {
  Duration p99_wait;  // Of interactive calls.
  Duration longest_background_wait;
  double quota_used = 0;  // After the first minute, which has the burst too.
  int64_t throttled = 0;
};

// `chat` arrives at 30% of the quota, beside more of `backlog` than can be
// sent.
ChatResult RunChatBesideBacklog(const Trial& trial, const sim::Trace& chat,
                                const sim::Trace& backlog);

struct BacklogResult {
  // The time of the last accepted request, and that which PlanBatches() gave,
  // over the least that the tighter limit allows.
  double time = 0;
  double planned = 0;
  int64_t throttled = 0;
};

// Tiny requests that take `trial.length` of the request limit, and long ones
// from `trace` that bring the tokens to about as much. They are sorted by size:
// rising for an even seed, and falling for an odd one.
BacklogResult RunSortedBacklog(const Trial& trial, const sim::Trace& trace);

}  // namespace limiter::bench

#endif  // BENCHMARKS_BATCH_JOBS_H_
