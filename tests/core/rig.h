// A limiter in virtual time, with shorthand for driving it.

#ifndef TESTS_CORE_RIG_H_
#define TESTS_CORE_RIG_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "limiter/limiter.h"
#include "limiter/manual_clock.h"

namespace limiter::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Constraint = Refusal::Constraint;
using Reason = Refusal::Reason;

inline Limit BucketOf(int64_t per_minute,
                      Dimension dimension = Dimension::kTokens) {
  return {dimension, per_minute, 1min, Enforcement::kBucket};
}

// With no safety margin and no ramp, so that the arithmetic is exact.
inline Options Exact(Options options = {.limits = {BucketOf(60'000)}}) {
  options.headroom = 0;
  options.ramp_up = false;
  return options;
}

// What became of a call that was willing to wait.
struct Ticket {
  bool admitted() const { return answer && answer->ok(); }
  std::optional<Reason> refused() const {
    if (!answer || answer->ok()) return std::nullopt;
    return answer->refusal().reason;
  }
  Permit& permit() { return **answer; }

  std::optional<Admission> answer;
  Duration at = kForever;  // Since the start.
};

class Rig {
 public:
  explicit Rig(Options options = Exact()) {
    options.clock = clock;
    gate = Limiter::Create(std::move(options)).value();
  }

  Limiter* operator->() { return gate.get(); }

  // Moves to `time` after the start.
  void At(Duration time) { clock->AdvanceTo(Instant(time)); }
  Duration now() const { return clock->Now().time_since_epoch(); }

  Admission Try(int64_t tokens) {
    return gate->TryAcquire({.input_tokens = tokens});
  }
  // Throws if the call is refused.
  Permit Take(int64_t tokens) { return *Try(tokens); }

  Ticket& Ask(const Cost& cost, const Wait& wait = {}) {
    Ticket& ticket = tickets_.emplace_back();
    gate->AcquireAsync(cost, wait, [this, &ticket](Admission admission) {
      ticket.answer.emplace(std::move(admission));
      ticket.at = now();
    });
    return ticket;
  }
  Ticket& Ask(int64_t tokens, const Wait& wait = {}) {
    return Ask({.input_tokens = tokens}, wait);
  }

  // Both are the least over the limits of `dimension`.
  int64_t Available(Dimension dimension = Dimension::kTokens) const {
    return Least(dimension, [](const LimitStats& s) { return s.available; });
  }
  int64_t Amount(Dimension dimension = Dimension::kTokens) const {
    return Least(dimension, [](const LimitStats& s) { return s.limit.amount; });
  }

 private:
  int64_t Least(Dimension dimension, int64_t (*of)(const LimitStats&)) const {
    int64_t least = kMaxAmount;
    for (const LimitStats& stats : gate->GetStats().limits) {
      if (stats.limit.dimension == dimension)
        least = std::min(least, of(stats));
    }
    return least;
  }

  std::deque<Ticket> tickets_;  // Outlives the limiter, whose end answers them.

 public:
  const std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  std::unique_ptr<Limiter> gate;
};

}  // namespace limiter::test

#endif  // TESTS_CORE_RIG_H_
