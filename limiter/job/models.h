// A limiter for each model of a job.

#ifndef LIMITER_JOB_MODELS_H_
#define LIMITER_JOB_MODELS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "limiter/job/pauses.h"
#include "limiter/job/sharing.h"
#include "limiter/limiter.h"
#include "limiter/options.h"

namespace limiter::job {

// Not thread-safe.
class Models {
 public:
  // The name under which `model` belongs in `pools`: its own, until there are
  // so many that the rest share one.
  static std::string PoolOf(const auto& pools, const std::string& model) {
    return pools.size() < 1000 || pools.contains(model) ? model : "";
  }

  // What all of the limiters say at one moment.
  struct Survey {
    int64_t tokens_per_minute = 0;  // Zero if no such limit is known.
    int64_t in_flight = 0;
    Duration paused_for = Duration::zero();
    // Why the run should not wait.
    std::optional<std::string> stop = std::nullopt;
    // Not OK while the Redis of a shared quota is out of reach.
    absl::Status link = absl::OkStatus();
  };

  Models(Options options, Sharing sharing, Pauses pauses);

  // The model's limiter, made at the first call.
  absl::StatusOr<std::shared_ptr<Limiter>> LimiterOf(const std::string& model);

  // What is left of a pause, be it from this run or an earlier one.
  Duration PausedFor(const std::string& model, absl::Time now) const;

  // Also stores the pauses that are in force.
  Survey Look(absl::Time now);

 private:
  Options options_;
  Sharing sharing_;
  Pauses pauses_;
  std::map<std::string, std::shared_ptr<Limiter>> limiters_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_MODELS_H_
