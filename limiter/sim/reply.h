// A simulated provider's answer, and the HTTP headers that carry it.

#ifndef LIMITER_SIM_REPLY_H_
#define LIMITER_SIM_REPLY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "limiter/clock.h"
#include "limiter/sim/server_options.h"

namespace limiter::sim {

// One limit, just after the call arrived.
struct Reading {
  Quota quota = {};  // As it stands now.
  int64_t remaining = 0;
  Duration until_full = Duration::zero();
};

struct Reply {
  enum class Verdict : uint8_t {
    kAccepted,
    kRateLimited,
    kDailyQuota,
    kTooLarge,  // More than the limit ever holds.
  };

  Verdict verdict = Verdict::kAccepted;
  int status = 200;
  // Both from the server's start. A refusal leaves on arrival, and any other
  // reply the call's reply time later.
  Duration arrived = Duration::zero();
  Duration leaves = Duration::zero();
  // Of the limits that headers show, at most one for each unit.
  absl::InlinedVector<Reading, 4> readings = {};

  // For a refusal: the limit that lacks most, what the call asked of it, and
  // the time until the call would fit. A client is told only what is in the
  // headers; these are for wording an error's body.
  Reading hit = {};
  int64_t requested = 0;
  Duration wait = Duration::zero();
};

// The value of `reply`'s Retry-After header, if `telling` gives it one.
std::optional<Duration> RetryAfter(const Reply& reply, Telling telling);

// Names are lower-case literals.
using Headers = std::vector<std::pair<std::string_view, std::string>>;

Headers HeadersOf(const Reply& reply, const ServerOptions& server);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_REPLY_H_
