// A simulated provider: a state machine that is told the time. It is the
// yardstick for the limiter, so the two share no accounting code.

#ifndef LIMITER_SIM_SERVER_H_
#define LIMITER_SIM_SERVER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <queue>
#include <vector>

#include "limiter/clock.h"
#include "limiter/sim/call.h"
#include "limiter/sim/meter.h"
#include "limiter/sim/reply.h"
#include "limiter/sim/server_options.h"

namespace limiter::sim {

// Not thread-safe. A `now` before an earlier one is taken to be that one.
class Server {
 public:
  // Requires Validate(options).ok().
  explicit Server(ServerOptions options, Instant start = Instant());

  // Judges a call that arrives at `now`. An accepted one is charged, and its
  // charge is corrected as its reply time passes, with no further call needed.
  // The caller holds the reply back for that time.
  Reply Receive(const Call& call, Instant now);

  // Accepts `call` at the first instant from `now` on at which it fits, and
  // returns that instant; nullopt if it is too large, or does not fit within
  // two days.
  std::optional<Instant> AcceptWhenItFits(const Call& call, Instant now);

  // Whether `call` is more than a limit holds, as the limits last stood.
  bool IsTooLarge(const Call& call) const {
    return WorstShortage(call).wait == kForever;
  }

  const ServerOptions& options() const { return options_; }

 private:
  // A later change to a call's charge on one meter.
  struct Correction {
    Instant due;
    Instant arrived;
    size_t meter = 0;
    double amount = 0;
    bool operator<(const Correction& other) const { return due > other.due; }
  };
  struct Shortage {
    const Meter* meter = nullptr;  // Null if the call fits.
    int64_t requested = 0;
    Duration wait = Duration::zero();  // kForever if it is too large.
  };

  Instant NextChange() const;
  Instant NextEvent() const;
  void AdvanceTo(Instant now);
  void ChargeNeighbour();
  Shortage WorstShortage(const Call& call) const;
  void Accept(const Call& call);
  void CountRefusal();

  ServerOptions options_;
  Instant start_;
  Instant now_;
  std::vector<Meter> meters_;
  std::priority_queue<Correction> corrections_;
  size_t changes_made_ = 0;
  Instant neighbour_due_;
};

}  // namespace limiter::sim

#endif  // LIMITER_SIM_SERVER_H_
