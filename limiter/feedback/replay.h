// From what a header said then to what a server's bucket holds now.

#ifndef LIMITER_FEEDBACK_REPLAY_H_
#define LIMITER_FEEDBACK_REPLAY_H_

#include <cstdint>

#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/limits.h"

namespace limiter::internal {

// The level that the server saw once it had booked the call sent at `sent`.
struct Reading {
  Instant sent;
  double level = 0;
  double own = 0;  // That call's charge, or zero if it was refused.
};

struct Range {
  double least = 0;
  double most = 0;
};

struct BucketModel {
  Dimension dimension = Dimension::kRequests;
  double capacity = 0;
  double per_second = 0;
  // Calls sent this close together may reach the server in either order.
  Duration transit = Duration::zero();
};

// The level at `until`: `reading`, plus the refill, less what was booked since.
// It is a range because calls sent around the same time may already be in it.
Range Replay(const Reading& reading, Instant until, const BucketModel& bucket,
             const History& history);

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_REPLAY_H_
