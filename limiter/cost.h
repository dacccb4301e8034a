// What a call is expected to use, and what it did use.

#ifndef LIMITER_COST_H_
#define LIMITER_COST_H_

#include <cstdint>

#include "absl/status/status.h"

namespace limiter {

// The size of one call, as known before it is sent.
struct Cost {
  // The whole prompt, cache reads included.
  int64_t input_tokens = 0;
  // The request's output limit (`max_tokens`), for each choice.
  int64_t max_output_tokens = 0;
  // How many completions the request asks for (`n`).
  int64_t choices = 1;
  // How much of the prompt is expected to be read from the provider's cache.
  int64_t cached_input_tokens = 0;
  // How many tokens `input_tokens` may be off by, either way. That much more is
  // held while the call is in flight, and a call that would fit if it were
  // smaller by twice as much is sent alone instead of refused.
  int64_t input_error_tokens = 0;
  // The request sets no output limit, and `max_output_tokens` only stands in
  // for one. It is reserved, but never makes the call too large.
  bool max_output_is_guess = false;

  friend bool operator==(const Cost&, const Cost&) = default;
};

// What the provider reported for one call.
struct Usage {
  int64_t input_tokens = 0;         // Cache reads and writes included.
  int64_t output_tokens = 0;        // All choices; reasoning included.
  int64_t cached_input_tokens = 0;  // Cache reads.

  friend bool operator==(const Usage&, const Usage&) = default;
};

// Bounds on one call, which keep every product and sum far from overflow.
inline constexpr int64_t kMaxTokens = (int64_t{1} << 40) - 1;
inline constexpr int64_t kMaxChoices = 1024;

// InvalidArgument, naming the value, if a count is negative or out of bounds.
absl::Status Validate(const Cost& cost);
absl::Status Validate(const Usage& usage);

}  // namespace limiter

#endif  // LIMITER_COST_H_
