// Refusals and failures, as each provider words them.

#ifndef LIMITER_SANDBOX_ERRORS_H_
#define LIMITER_SANDBOX_ERRORS_H_

#include <cstdint>
#include <string>

#include "limiter/sandbox/call.h"
#include "limiter/sandbox/http.h"
#include "limiter/sandbox/options.h"
#include "limiter/sim/reply.h"

namespace limiter::sandbox {

enum class Problem : uint8_t {
  kBadRequest,
  kBadKey,
  kNotFound,
  kRateLimit,
  kTooLarge,
  kSpendCap,
  kServerError,
  kOverloaded,
};

// A reply to send at once. `message` must need no escaping in JSON; if it is
// empty, the provider's usual one is used.
HttpReply ErrorReply(Dialect dialect, Problem problem,
                     const std::string& message = "");

// The same for a call that met a limit, without the limit headers.
HttpReply RefusalReply(const SandboxOptions& options, const Call& call,
                       const sim::Reply& refusal);

// What ends a stream when the provider runs out of capacity.
std::string StreamError(Dialect dialect, Api api);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_ERRORS_H_
