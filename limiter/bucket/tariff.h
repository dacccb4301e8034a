// What a call is charged, by the provider's rule and what usage has shown.

#ifndef LIMITER_BUCKET_TARIFF_H_
#define LIMITER_BUCKET_TARIFF_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "limiter/bucket/amounts.h"
#include "limiter/charging.h"
#include "limiter/cost.h"

namespace limiter::internal {

// Thread-safe and lock-free. Costs and usage must be valid.
class Tariff {
 public:
  Tariff(const Charging& charging, double headroom);

  const Charging& charging() const { return charging_; }

  // Taken at admission: the provider's charge, with headroom on the input.
  Amounts Upfront(const Cost& cost) const {
    int64_t input = Counted(cost.input_tokens, cost.cached_input_tokens);
    input += std::max(
        cost.input_error_tokens,
        input * headroom_.load(std::memory_order_relaxed) >> kFractionBits);
    int64_t output = cost.max_output_tokens;
    if (charging_.output == Charging::Output::kAsGenerated) {
      output = std::min(output, usual_output_.load(std::memory_order_relaxed));
    }
    return OnArrival(input, output * cost.choices);
  }

  // The least that the provider could charge on arrival.
  Amounts Least(const Cost& cost) const {
    const int64_t input = Counted(cost.input_tokens, cost.cached_input_tokens);
    const bool certain = limit_surely_counts_ && !cost.max_output_is_guess;
    return OnArrival(std::max<int64_t>(input - 2 * cost.input_error_tokens, 0),
                     certain ? cost.max_output_tokens * cost.choices : 0);
  }

  // What a call that reserved `reserved_output` costs in the end.
  Amounts Final(const Usage& usage, int64_t reserved_output) const {
    return Final(usage, reserved_output, refunds_);
  }

  // How the server's own count is known to change when the call ends.
  Amounts ServerChange(const Usage& usage, int64_t reserved_output) const;

  // What Final() would give back if unused output were refunded, and does not.
  Amounts Withheld(const Usage& usage, int64_t reserved_output) const;

  // Adapts the headroom and the usual output. Racing calls may lose a sample.
  void Learn(int64_t estimated_input, int64_t choices, const Usage& usage);

  // False where Learn() would change nothing, which is quicker to find out.
  bool CanLearn(int64_t estimated_input, const Usage& usage) const {
    const int64_t headroom = headroom_.load(std::memory_order_relaxed);
    return charging_.output == Charging::Output::kAsGenerated ||
           headroom - least_headroom_ >= kSinkSteps ||
           (usage.input_tokens - estimated_input) * kOne >
               headroom * estimated_input;
  }

  double headroom() const;

 private:
  static constexpr int kFractionBits = 16;
  static constexpr int64_t kOne = int64_t{1} << kFractionBits;
  static constexpr int64_t kSinkSteps = 256;

  int64_t Counted(int64_t input, int64_t cached) const {
    return charging_.cache_reads_count ? input
                                       : input - std::min(input, cached);
  }

  Amounts OnArrival(int64_t input, int64_t output) const {
    using enum Charging::Output;
    const int64_t tokens = charging_.output == kLargerOfBoth
                               ? std::max(input, output)
                           : charging_.output == kFree ? input
                                                       : input + output;
    return {1, tokens, input, output};
  }

  Amounts Final(const Usage& usage, int64_t reserved, bool refunds) const {
    const int64_t input =
        Counted(usage.input_tokens, usage.cached_input_tokens);
    const int64_t output = usage.output_tokens * charging_.output_multiplier;
    if (refunds) {
      const bool free = charging_.output == Charging::Output::kFree;
      return {1, free ? input : input + output, input, output};
    }
    return OnArrival(input, std::max(reserved, output));
  }

  const Charging charging_;
  // False if the output limit plays no part, or the rule is only our guess.
  const bool limit_surely_counts_;
  const bool refunds_;
  const int64_t least_headroom_;
  std::atomic<int64_t> headroom_;  // A fraction.
  std::atomic<int64_t> usual_output_;
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_TARIFF_H_
