// One call as the provider sees it, and what the provider charges for it.

#ifndef LIMITER_SIM_CALL_H_
#define LIMITER_SIM_CALL_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "limiter/clock.h"
#include "limiter/sim/server_options.h"

namespace limiter::sim {

// Counts are from 0 to 2^40.
struct Call {
  int64_t input_tokens = 0;  // Cache reads included.
  int64_t cached_input_tokens = 0;
  int64_t max_output_tokens = 0;  // `max_tokens` times `n`.
  // What the call generates if it is accepted, and how long that takes.
  int64_t output_tokens = 0;
  Duration reply_time = Duration::zero();
};

struct Charge {
  int64_t on_arrival = 0;
  int64_t in_the_end = 0;  // In all, once the reply is complete.
};

// What an accepted `call` takes from a limit on `unit`.
Charge ChargeFor(const Call& call, Unit unit, const ServerOptions& server);

// Adds up what calls take from a server's limits. `server` must outlive it.
class QuotaUse {
 public:
  explicit QuotaUse(const ServerOptions& server);

  void Add(const Call& call);
  // The limit that takes longest to grant it all, at its stated rate, and how
  // long that is. The first requires that the server has a limit.
  const Quota& binding() const;
  Duration tightest() const;
  // Its share of what the tightest limit offered in the first `elapsed`: what
  // it held at the start, and its rate from then on.
  double ShareOfOffer(Duration elapsed) const;

 private:
  using Use = std::pair<Quota, double>;
  static double SecondsToGrant(const Use& use);

  const ServerOptions& server_;
  std::vector<Use> used_;
};

}  // namespace limiter::sim

#endif  // LIMITER_SIM_CALL_H_
