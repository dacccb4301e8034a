// Real requests that cost what simulated ones do.

#ifndef LIMITER_SANDBOX_REQUESTS_H_
#define LIMITER_SANDBOX_REQUESTS_H_

#include <cstdint>
#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "limiter/sandbox/options.h"
#include "limiter/sim/call.h"
#include "limiter/sim/workload.h"

namespace limiter::sandbox {

// The longest prompt that is made: some 50 MB.
inline constexpr int64_t kMaxPromptTokens = 10'000'000;

struct Post {
  std::string path = {};  // With its query.
  std::string body = {};
};

// A chat request in which a sandbox finds the input, output and output limit of
// `call`; input under about 16 tokens is rounded up. `number` makes it differ
// from others. Requires input of at most kMaxPromptTokens.
Post PostFor(Dialect dialect, int64_t number, const sim::Call& call);

// Writes one such request a line: Anthropic's batch rows for that dialect, and
// otherwise OpenAI's. Writes nothing if a prompt is over kMaxPromptTokens.
absl::Status WriteJob(Dialect dialect, const sim::Workload& workload,
                      std::ostream& out);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_REQUESTS_H_
