// Says how a job would go, without sending anything.
//
//   auto plan = limiter::PlanBatches({.tokens_per_minute = 450'000}, costs);

#ifndef LIMITER_BATCH_PLAN_H_
#define LIMITER_BATCH_PLAN_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/batch/options.h"
#include "limiter/batch/set_aside.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/limits.h"
#include "limiter/options.h"

namespace limiter {

struct BatchPlan {
  int64_t batches = 0;
  // When the last batch is admitted; kForever if that is centuries away.
  Duration finish = Duration::zero();
  // The limit that batches wait for longest. Absent if none has to wait.
  std::optional<Limit> binding = std::nullopt;
  // What the job takes of each dimension, without the requests set aside.
  PerDimension<int64_t> total = {};
  std::vector<SetAside> set_aside = {};  // In order of index.
};

// Packs `costs` as a Batcher would for a new limiter with `options`, given the
// whole quota and instant replies. Each choice of each request generates
// `output_tokens`, up to its limit; by default, all that is reserved for it.
// InvalidArgument names an option or a request that is out of range.
//
// Takes linear time and about ten bytes a request, and starts no thread.
absl::StatusOr<BatchPlan> PlanBatches(
    const Options& options, std::span<const Cost> costs,
    const BatchOptions& batching = {},
    std::optional<int64_t> output_tokens = std::nullopt);

}  // namespace limiter

#endif  // LIMITER_BATCH_PLAN_H_
