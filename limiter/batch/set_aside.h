// A request that can never be sent, and the size at which it could.

#ifndef LIMITER_BATCH_SET_ASIDE_H_
#define LIMITER_BATCH_SET_ASIDE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "limiter/charging.h"
#include "limiter/cost.h"
#include "limiter/limits.h"
#include "limiter/stats.h"

namespace limiter {

struct SetAside {
  size_t index = 0;  // Among the costs that were given.
  Limit limit = {};  // One that it exceeds.
  // Cutting either count to this would make it fit; zero if no cut of that
  // count alone is enough.
  int64_t input_tokens = 0;
  int64_t max_output_tokens = 0;
};

namespace internal {

// Sizes a request that is larger than `exceeded`, which is one of `limits`.
SetAside SetAsideFor(size_t index, const Cost& cost, const Limit& exceeded,
                     std::span<const LimitStats> limits,
                     const Charging& charging);

}  // namespace internal
}  // namespace limiter

#endif  // LIMITER_BATCH_SET_ASIDE_H_
