// What a sandbox has seen.

#ifndef LIMITER_SANDBOX_STATS_H_
#define LIMITER_SANDBOX_STATS_H_

#include <cstdint>
#include <string>

#include "limiter/clock.h"

namespace limiter::sandbox {

struct SandboxStats {
  // Each call counts once in these, on arrival.
  int64_t served = 0;    // Accepted, and given a whole reply.
  int64_t broken = 0;    // Accepted, and given a faulty reply.
  int64_t refused = 0;   // Over a limit.
  int64_t failed = 0;    // Met an outage or the spend cap.
  int64_t rejected = 0;  // A bad path, body or key.

  // The rest are of accepted calls.
  int64_t duplicates = 0;  // With the path and body of an earlier one.
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  // From the sandbox's start, on its clock; zero until there is one.
  Duration first_accepted = Duration::zero();
  Duration last_accepted = Duration::zero();
  // How early the last could have been: if each model's calls had all been
  // ready at its first, and each sent the moment that it fitted.
  Duration earliest_possible = Duration::zero();

  int64_t accepted() const { return served + broken; }
  int64_t calls() const { return accepted() + refused + failed + rejected; }
};

// An object with the members above; times are in seconds, and end in "_s".
std::string ToJson(const SandboxStats& stats);

// A few lines for a person.
std::string Summary(const SandboxStats& stats);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_STATS_H_
