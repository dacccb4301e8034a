#include "limiter/estimate/text.h"

namespace limiter {

int64_t EstimateTokens(std::string_view text) {
  return static_cast<int64_t>((text.size() + 3) / 4);
}

}  // namespace limiter
