// A request's body, with any media in it; and the same bytes as a plain text.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "limiter/bodies/request.h"
#include "limiter/estimate/text.h"
#include "tests/fuzz/checks.h"

namespace limiter {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view body(reinterpret_cast<const char*>(data), size);
  Require(body.empty() ? EstimateTokens(body) == 0 : EstimateTokens(body) > 0,
          "only an empty text is free");

  RequestEstimator estimator;
  for (int turn = 0; turn < 2; ++turn) {
    const absl::StatusOr<RequestEstimate> estimate = estimator.Estimate(body);
    if (!estimate.ok()) break;
    Require(Validate(estimate->cost).ok(), "an estimate can be admitted");
    const auto tokens = static_cast<int64_t>(size * size % 9973);
    estimator.Learn(*estimate, {tokens, tokens / 3, tokens / 2});
  }
  return 0;
}

}  // namespace limiter
