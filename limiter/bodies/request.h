// A JSON request body to its cost.

#ifndef LIMITER_BODIES_REQUEST_H_
#define LIMITER_BODIES_REQUEST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/estimate/estimator.h"
#include "limiter/estimate/prompt.h"

namespace limiter {

// Several times what any provider accepts.
inline constexpr size_t kMaxRequestBytes = size_t{256} << 20;

struct RequestOptions {
  // Stands in for the output limit of a request that generates text and sets
  // none.
  int64_t default_max_output_tokens = 1024;
  Tokenizer tokenizer = nullptr;
  // Tells when a cached prefix has expired. If null, the steady clock.
  std::shared_ptr<Clock> clock = nullptr;
};

// What one request is expected to use. Holds none of the request's text.
struct RequestEstimate {
  Cost cost = {};
  std::string model = {};  // Empty if neither the body nor the caller named it.
  bool streams = false;
  Prompt prompt = {};  // What Learn compares the usage with.
};

// Costs the bodies of OpenAI's chat, completions, Responses and embeddings,
// Anthropic's Messages, Gemini and Bedrock's Converse, and learns from the
// usage reported for them. Thread-safe.
class RequestEstimator {
 public:
  explicit RequestEstimator(RequestOptions options = {});

  // `model` is for APIs that name it in the URL; it overrides the body's.
  // InvalidArgument, naming the place, if `body` cannot be read.
  absl::StatusOr<RequestEstimate> Estimate(std::string_view body,
                                           std::string_view model = {}) const;

  // Improves later estimates for the same model, and of cache reads for
  // requests that start as this one did.
  void Learn(const RequestEstimate& estimate, const Usage& usage);

 private:
  RequestOptions options_;
  Estimator estimator_;
};

}  // namespace limiter

#endif  // LIMITER_BODIES_REQUEST_H_
