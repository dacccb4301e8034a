#include "limiter/bodies/request.h"

#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/estimate/text.h"

namespace limiter {
namespace {

int64_t CountStrings(simdjson::dom::element value) {
  int64_t tokens = 0;
  if (value.is_string())
    return EstimateTokens(value.get_string().value_unsafe());
  if (simdjson::dom::array items; !value.get(items)) {
    for (auto item : items) tokens += CountStrings(item);
  } else if (simdjson::dom::object fields; !value.get(fields)) {
    for (auto field : fields) tokens += CountStrings(field.value);
  }
  return tokens;
}

}  // namespace

RequestEstimator::RequestEstimator(RequestOptions options)
    : options_(std::move(options)) {}

absl::StatusOr<RequestEstimate> RequestEstimator::Estimate(
    std::string_view body, std::string_view model) const {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto error = parser.parse(body.data(), body.size()).get(root)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request is not JSON: ", simdjson::error_message(error)));
  }
  RequestEstimate estimate;
  if (model.empty() && root["model"].get(model)) model = {};
  estimate.model = model;
  if (root["stream"].get(estimate.streams)) estimate.streams = false;
  Cost& cost = estimate.cost;
  cost.input_tokens =
      static_cast<int64_t>(ratio_ * static_cast<double>(CountStrings(root)));
  cost.input_error_tokens = cost.input_tokens / 8;
  if (root["max_tokens"].get(cost.max_output_tokens) &&
      root["max_completion_tokens"].get(cost.max_output_tokens)) {
    cost.max_output_tokens = options_.default_max_output_tokens;
  }
  return estimate;
}

void RequestEstimator::Learn(const RequestEstimate& estimate,
                             const Usage& usage) {
  const double off = static_cast<double>(usage.input_tokens + 1) /
                     static_cast<double>(estimate.cost.input_tokens + 1);
  ratio_ = std::clamp(ratio_ * (0.9 + 0.1 * std::min(off, 2.0)), 0.25, 4.0);
}

}  // namespace limiter
