#include "limiter/bucket/tariff.h"

#include <cmath>

namespace limiter::internal {
namespace {

using enum Charging::Output;

// Reserved for output that is charged as generated, until replies say better.
constexpr int64_t kFirstOutputGuess = 1000;

// Smaller prompts are mostly framing, and say little about the estimate.
constexpr int64_t kSmallestSample = 200;

bool ReservesLimit(const Charging& charging) {
  return charging.output == kLimitUpFront || charging.output == kLargerOfBoth;
}

// Writing an unchanged value would still take the cache line from its readers.
void Set(std::atomic<int64_t>& value, int64_t from, int64_t to) {
  if (to != from) value.store(to, std::memory_order_relaxed);
}

}  // namespace

Tariff::Tariff(const Charging& charging, double headroom)
    : charging_(charging),
      limit_surely_counts_(
          charging.output == kLargerOfBoth ||
          (charging.output == kLimitUpFront &&
           charging.refund != Charging::Refund::kOnceHeadersShowIt)),
      refunds_(charging.refund == Charging::Refund::kYes ||
               !ReservesLimit(charging)),
      least_headroom_(std::llround(std::ldexp(headroom, kFractionBits))),
      headroom_(least_headroom_),
      usual_output_(kFirstOutputGuess) {}

double Tariff::headroom() const {
  const int64_t headroom = headroom_.load(std::memory_order_relaxed);
  return std::ldexp(static_cast<double>(headroom), -kFractionBits);
}

Amounts Tariff::ServerChange(const Usage& usage,
                             int64_t reserved_output) const {
  const Amounts in_the_end = Final(usage, reserved_output);
  return in_the_end - OnArrival(in_the_end.input_tokens, reserved_output);
}

Amounts Tariff::Withheld(const Usage& usage, int64_t reserved_output) const {
  if (charging_.refund != Charging::Refund::kOnceHeadersShowIt) return {};
  return Final(usage, reserved_output) - Final(usage, reserved_output, true);
}

void Tariff::Learn(int64_t estimated_input, int64_t choices,
                   const Usage& usage) {
  if (charging_.output == kAsGenerated) {
    // A quarter above the mean, since calls in flight are the long ones.
    const int64_t usual = usual_output_.load(std::memory_order_relaxed);
    const int64_t sample = usage.output_tokens / choices * 5 / 4;
    Set(usual_output_, usual, usual + (sample - usual) / 8);
  }
  if (least_headroom_ == 0 || estimated_input < kSmallestSample) return;
  // Rise quickly to a miss, up to a quarter, and sink back slowly.
  const int64_t headroom = headroom_.load(std::memory_order_relaxed);
  const int64_t most = std::max(kOne / 4, least_headroom_);
  const int64_t excess = (usage.input_tokens - estimated_input) * kOne;
  Set(headroom_, headroom,
      excess > headroom * estimated_input
          ? (headroom + std::min(excess / estimated_input, most) + 1) / 2
          : headroom - (headroom - least_headroom_) / kSinkSteps);
}

}  // namespace limiter::internal
