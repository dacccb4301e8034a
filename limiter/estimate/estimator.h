// Prompts to input tokens, corrected by what each model has reported.

#ifndef LIMITER_ESTIMATE_ESTIMATOR_H_
#define LIMITER_ESTIMATE_ESTIMATOR_H_

#include <cstddef>
#include <memory>
#include <shared_mutex>

#include "absl/container/flat_hash_map.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/estimate/calibration.h"
#include "limiter/estimate/prefix_cache.h"
#include "limiter/estimate/prompt.h"

namespace limiter {

// Thread-safe. It remembers the 256 models that reported last, in under 2 MB.
// Text is read while a Prompt is built, so no lock here is held for that.
class Estimator {
 public:
  // Fills in the input, its error and the expected cache reads. The error is
  // exceeded by about one prompt in 20, and is never more than the input.
  Cost Estimate(const Prompt& prompt, Instant now) const;

  // Improves later estimates for the same model. Outliers are ignored, and so
  // is a server whose figures do not follow the prompts.
  void Learn(const Prompt& prompt, const Usage& usage, Instant now);

 private:
  struct Model {
    internal::Calibration calibration;
    Instant last_report;
  };

  Model& FindOrAdd(std::string_view name);

  mutable std::shared_mutex mutex_;
  // By the hash of the name, which can be of any length.
  absl::flat_hash_map<size_t, std::unique_ptr<Model>> models_;
  internal::PrefixCache cache_;
};

}  // namespace limiter

#endif  // LIMITER_ESTIMATE_ESTIMATOR_H_
