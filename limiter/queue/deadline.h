// Internal: one time limit over several waits.

#ifndef LIMITER_QUEUE_DEADLINE_H_
#define LIMITER_QUEUE_DEADLINE_H_

#include <algorithm>

#include "limiter/clock.h"
#include "limiter/options.h"

namespace limiter::internal {

// `wait` with its timeout running from now, however many times it is used.
inline Wait FromNow(Wait wait, const Clock& clock) {
  if (wait.timeout != kForever) {
    wait.deadline = std::min(wait.deadline, After(clock.Now(), wait.timeout));
  }
  return wait;
}

}  // namespace limiter::internal

#endif  // LIMITER_QUEUE_DEADLINE_H_
