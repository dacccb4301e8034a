#include "limiter/options.h"

#include <chrono>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "limiter/range.h"

namespace limiter {
namespace {

using internal::InRange;

absl::Status ValidateLimits(const std::vector<Limit>& limits) {
  absl::Status status =
      InRange("the number of limits", static_cast<int64_t>(limits.size()), 0,
              kMaxLimits);
  for (size_t i = 0; i < limits.size() && status.ok(); ++i) {
    status = Validate(limits[i]);
    for (size_t j = 0; j < i; ++j) {
      if (limits[j].dimension != limits[i].dimension ||
          limits[j].window != limits[i].window) {
        continue;
      }
      status.Update(absl::InvalidArgumentError(
          absl::StrCat("limits of ", ToString(limits[j]), " and ",
                       ToString(limits[i]), " are both given; keep one")));
    }
  }
  return status;
}

}  // namespace

std::vector<Limit> LimitsOf(const Options& options) {
  const PerDimension<std::optional<int64_t>> per_minute = {
      options.requests_per_minute, options.tokens_per_minute,
      options.input_tokens_per_minute, options.output_tokens_per_minute};
  std::vector<Limit> limits;
  for (const Dimension dimension : kDimensions) {
    if (per_minute[dimension]) {
      limits.push_back({dimension, *per_minute[dimension]});
    }
  }
  limits.insert(limits.end(), options.limits.begin(), options.limits.end());
  return limits;
}

absl::Status Validate(const Options& options) {
  const Provider& provider = options.provider;
  absl::Status status = ValidateLimits(LimitsOf(options));
  status.Update(InRange("max_in_flight", options.max_in_flight.value_or(1), 1,
                        kMaxAmount));
  status.Update(InRange("max_waiters", options.max_waiters, 0, kMaxAmount));
  status.Update(InRange("provider.charging.output_multiplier",
                        provider.charging.output_multiplier, 1, 1000));
  status.Update(InRange("provider.token_rounding", provider.token_rounding, 1,
                        kMaxAmount));
  if (provider.request_slice) {
    using std::chrono::milliseconds;
    status.Update(InRange("provider.request_slice, in milliseconds,",
                          *provider.request_slice / milliseconds(1), 1,
                          60'000));
  }
  status.Update(InRange("headroom", options.headroom, 0, 1));
  if (options.clock == nullptr) {
    status.Update(absl::InvalidArgumentError("clock is null"));
  } else if (options.source != nullptr) {
    status.Update(options.source->CanServe(*options.clock));
  }
  return status;
}

}  // namespace limiter
