// How requests are put into batches.

#ifndef LIMITER_BATCH_OPTIONS_H_
#define LIMITER_BATCH_OPTIONS_H_

#include <cstdint>

#include "limiter/options.h"

namespace limiter {

struct BatchOptions {
  int64_t max_requests = 100;
  // The most that a batch takes of any limit: above 0, and up to 1. A request
  // that is larger than that is a batch of its own. A rolling limit on requests
  // in less than a minute may be taken whole.
  double share = 0.1;
  // Sizes are normally mixed evenly, so that the tightest limit is never idle.
  // This keeps the given order instead, at some cost in time.
  bool keep_order = false;
  // Takes the place of Wait::priority for every request.
  Priority priority = Priority::kBackground;
};

}  // namespace limiter

#endif  // LIMITER_BATCH_OPTIONS_H_
