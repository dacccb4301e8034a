#include "limiter/job/estimate.h"

#include <cstdint>
#include <string>

#include "limiter/estimate/text.h"
#include "limiter/job/json.h"

namespace limiter::job {

absl::StatusOr<RequestEstimate> Estimate(const RequestEstimator& estimator,
                                         std::string_view body,
                                         std::string_view model) {
  absl::StatusOr<RequestEstimate> estimate = estimator.Estimate(body, model);
  if (estimate.ok() || !IsJson(body)) return estimate;
  const int64_t tokens = EstimateTokens(body);
  return RequestEstimate{
      .cost = {.input_tokens = tokens, .input_error_tokens = tokens},
      .model = std::string(model)};
}

}  // namespace limiter::job
