// What a row is expected to use.

#ifndef LIMITER_JOB_ESTIMATE_H_
#define LIMITER_JOB_ESTIMATE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/bodies/request.h"

namespace limiter::job {

// Whether a request makes sense is for the server to say, so JSON of an API
// that `estimator` does not know is counted as text. An error for anything
// else.
absl::StatusOr<RequestEstimate> Estimate(const RequestEstimator& estimator,
                                         std::string_view body,
                                         std::string_view model);

}  // namespace limiter::job

#endif  // LIMITER_JOB_ESTIMATE_H_
