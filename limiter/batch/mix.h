// Internal: an order in which no limit is left idle.

#ifndef LIMITER_BATCH_MIX_H_
#define LIMITER_BATCH_MIX_H_

#include <cstdint>
#include <deque>
#include <span>

#include "limiter/cost.h"

namespace limiter::internal {

// The indices of `costs`, ordered so that every stretch has the same mix of
// sizes as the whole. The limit that is tightest for the whole then binds from
// start to end, whatever the limits and refunds turn out to be. Requests of
// about the same size keep their order. Takes linear time.
std::deque<uint32_t> MixEvenly(std::span<const Cost> costs);

}  // namespace limiter::internal

#endif  // LIMITER_BATCH_MIX_H_
