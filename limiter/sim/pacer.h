// How the rival strategies decide when to send.

#ifndef LIMITER_SIM_PACER_H_
#define LIMITER_SIM_PACER_H_

#include <memory>

#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/workload.h"

namespace limiter::sim {

// This one never holds a request back.
class Pacer {
 public:
  virtual ~Pacer() = default;

  // Zero if `request` is to be sent now, and otherwise when to ask again.
  virtual Duration TryToSend(const Request& /*request*/, Instant /*now*/) {
    return Duration::zero();
  }
  virtual void OnReply(const Request& /*request*/, bool /*accepted*/,
                       Instant /*sent*/, Instant /*now*/) {}
};

struct BucketSetting {
  double share = 1;                   // Of the limits given.
  Duration burst = Duration::zero();  // As the time in which it accrues.
  // If above zero, the share is halved once for each episode of 429s, and grows
  // by this much a second, up to the limits given.
  double growth = 0;

  friend bool operator==(const BucketSetting&, const BucketSetting&) = default;
};

// A bucket for each limit given, or for a guess of a million tokens a minute.
// It is allowed to know the server's charging rule, and settles against usage.
// `scenario` must outlive it.
std::unique_ptr<Pacer> MakeBucketPacer(const Scenario& scenario,
                                       const BucketSetting& setting);

// The request rate of the AWS SDKs' adaptive retry mode.
std::unique_ptr<Pacer> MakeCubicPacer();

}  // namespace limiter::sim

#endif  // LIMITER_SIM_PACER_H_
