#include "limiter/batch/set_aside.h"

#include <algorithm>

#include "limiter/bucket/tariff.h"

namespace limiter::internal {

SetAside SetAsideFor(size_t index, const Cost& cost, const Limit& exceeded,
                     std::span<const LimitStats> limits,
                     const Charging& charging) {
  Amounts most = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};
  most[exceeded.dimension] = exceeded.capacity();
  for (const LimitStats& stats : limits) {
    // A learned burst may be only a pace, which refuses no size.
    if (stats.learned && stats.limit.burst) continue;
    int64_t& amount = most[stats.limit.dimension];
    amount = std::min(amount, stats.limit.capacity());
  }

  // Bisection works for any charging rule.
  const Tariff tariff(charging, /*headroom=*/0);
  const auto largest = [&](int64_t Cost::* count) {
    Cost cut = cost;
    cut.input_error_tokens = 0;
    int64_t fits = 0;
    for (int64_t too_much = cost.*count; too_much - fits > 1;) {
      cut.*count = fits + (too_much - fits) / 2;
      const Amounts charge = tariff.Upfront(cut);
      const bool ok = charge.tokens <= most.tokens &&
                      charge.input_tokens <= most.input_tokens &&
                      charge.output_tokens <= most.output_tokens;
      (ok ? fits : too_much) = cut.*count;
    }
    return fits;
  };
  return {index, exceeded, largest(&Cost::input_tokens),
          largest(&Cost::max_output_tokens)};
}

}  // namespace limiter::internal
