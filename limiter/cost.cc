#include "limiter/cost.h"

#include <initializer_list>

#include "limiter/range.h"

namespace limiter {
namespace {

struct Count {
  const char* name;
  int64_t value;
  int64_t least = 0;
  int64_t most = kMaxTokens;
};

absl::Status ValidateAll(std::initializer_list<Count> counts) {
  for (const auto& [name, value, least, most] : counts) {
    if (absl::Status status = internal::InRange(name, value, least, most);
        !status.ok()) {
      return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const Cost& cost) {
  return ValidateAll({{"input_tokens", cost.input_tokens},
                      {"max_output_tokens", cost.max_output_tokens},
                      {"choices", cost.choices, 1, kMaxChoices},
                      {"cached_input_tokens", cost.cached_input_tokens},
                      {"input_error_tokens", cost.input_error_tokens}});
}

absl::Status Validate(const Usage& usage) {
  return ValidateAll({{"input_tokens", usage.input_tokens},
                      {"output_tokens", usage.output_tokens},
                      {"cached_input_tokens", usage.cached_input_tokens}});
}

}  // namespace limiter
