// A JSON request body to its cost.

#ifndef LIMITER_BODIES_REQUEST_H_
#define LIMITER_BODIES_REQUEST_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/cost.h"

namespace limiter {

// The exact number of tokens that `model` makes of `text`, or nullopt to have
// it estimated. Called from many threads at once.
using Tokenizer = std::function<std::optional<int64_t>(std::string_view model,
                                                       std::string_view text)>;

struct RequestOptions {
  // Stands in for the output limit of a request that generates text and sets
  // none.
  int64_t default_max_output_tokens = 1024;
  Tokenizer tokenizer = nullptr;
};

// What one request is expected to use. Holds none of the request's text.
struct RequestEstimate {
  Cost cost = {};
  std::string model = {};  // Empty if neither the body nor the caller named it.
  bool streams = false;
};

// Costs request bodies, and learns from the usage reported for them.
// Thread-safe.
class RequestEstimator {
 public:
  explicit RequestEstimator(RequestOptions options = {});

  // `model` is for APIs that name it in the URL; it overrides the body's.
  // InvalidArgument, naming the place, if `body` cannot be read.
  absl::StatusOr<RequestEstimate> Estimate(std::string_view body,
                                           std::string_view model = {}) const;

  // Improves later estimates for the same model.
  void Learn(const RequestEstimate& estimate, const Usage& usage);

 private:
  RequestOptions options_;
  std::atomic<double> ratio_ = 1;
};

}  // namespace limiter

#endif  // LIMITER_BODIES_REQUEST_H_
