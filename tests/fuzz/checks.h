// What must hold whatever a server sends.

#ifndef TESTS_FUZZ_CHECKS_H_
#define TESTS_FUZZ_CHECKS_H_

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string_view>

#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter {

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "Broken promise: %s\n", promise);
  std::abort();
}

// Chosen by a hash, so that an input is an ordinary file and needs no prefix.
inline const Provider& ProviderFor(std::string_view input) {
  return Providers()[std::hash<std::string_view>()(input) % Providers().size()];
}

inline void RequireSane(const Signal& signal) {
  const auto not_negative = [](std::optional<Duration> duration) {
    return !duration || *duration >= Duration::zero();
  };
  const auto in_range = [](std::optional<int64_t> count) {
    return !count || (*count >= 0 && *count <= kMaxAmount);
  };
  Require(not_negative(signal.wait) && not_negative(signal.lifts_in),
          "waits are not negative");
  Require(signal.wait.has_value() == signal.hint.has_value(),
          "a wait has a source");
  for (const Dimension dimension : kDimensions) {
    const LimitReport& report = signal.limits[dimension];
    Require(in_range(report.limit) && in_range(report.remaining) &&
                not_negative(report.reset) && not_negative(report.window),
            "reported limits are in range");
  }
  Require(!signal.stated_limit || Validate(*signal.stated_limit).ok(),
          "a stated limit can be enforced");
  Require(!signal.usage || Validate(*signal.usage).ok(),
          "usage can be settled");
}

}  // namespace limiter

#endif  // TESTS_FUZZ_CHECKS_H_
