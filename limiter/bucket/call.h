// Internal: what a permit remembers of its call.

#ifndef LIMITER_BUCKET_CALL_H_
#define LIMITER_BUCKET_CALL_H_

#include <algorithm>
#include <cstdint>

#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"
#include "limiter/cost.h"

namespace limiter::internal {

struct Call {
  Stamp taken = {};
  Instant sent;  // When it was admitted, to within the coarse clock's lag.
  Amounts charge = {};
  int64_t estimated_input = 0;
  int64_t choices = 1;
};

// `now` may be later than `taken`, which is the stamp of a whole tab.
inline Call CallOf(const Cost& cost, const Amounts& charge, Stamp taken,
                   Instant now) {
  return {taken, std::max(taken.time, now), charge, cost.input_tokens,
          cost.choices};
}

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_CALL_H_
