// How a limiter is set up, and how a call waits.

#ifndef LIMITER_OPTIONS_H_
#define LIMITER_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/provider.h"
#include "limiter/quota_source.h"
#include "limiter/refusal.h"

namespace limiter {

// Any limit may be absent. Those given are ceilings: what the limiter learns
// from the server can lower them but never raises them.
struct Options {
  std::optional<int64_t> requests_per_minute = std::nullopt;
  std::optional<int64_t> tokens_per_minute = std::nullopt;
  std::optional<int64_t> input_tokens_per_minute = std::nullopt;
  std::optional<int64_t> output_tokens_per_minute = std::nullopt;
  // Limits with another window, enforcement or burst. Each pair of dimension
  // and window may appear once, and there may be kMaxLimits in all.
  std::vector<Limit> limits = {};
  std::optional<int64_t> max_in_flight = std::nullopt;

  // How the provider charges, refills and words its replies.
  Provider provider = {};

  // The least share of a call's input that is held on top of it until the call
  // is settled, in case the count is low. It grows to cover the misses that
  // usage reveals. Zero also drops the allowance for time in transit.
  double headroom = 0.05;
  // Whether waiting calls are paced until the server has shown that it allows
  // them. Turn it off for limits of your own, which no server enforces.
  bool ramp_up = true;
  // How many calls may wait at once.
  int64_t max_waiters = 1'000'000;

  // Called once each time the provider stops serving for long: a spend cap or a
  // daily quota. It gets the refusal that callers get, on the clock's thread.
  std::function<void(const Refusal&)> on_alert = nullptr;

  // Shares the quota, the pause and the breaker with other processes. A source
  // serves one limiter.
  std::shared_ptr<QuotaSource> source = nullptr;

  std::shared_ptr<Clock> clock = SteadyClock();
};

inline constexpr int kMaxLimits = 10;

// The most calls that are admitted together, which bounds the sum of charges.
inline constexpr int64_t kLargestBatch = 1'000'000;

// Every limit in `options`, the per-minute ones first.
std::vector<Limit> LimitsOf(const Options& options);

// InvalidArgument, naming the value, unless a limiter can be made of `options`.
absl::Status Validate(const Options& options);

enum class Priority : uint8_t {
  // Goes first, and has headroom kept for it while it is active.
  kInteractive,
  // Gets what is left, and a fifth of the quota however much else is waiting.
  kBackground,
};

// How long a call may wait. The earlier of `timeout` and `deadline` applies.
struct Wait {
  Duration timeout = kForever;
  Instant deadline = kNever;  // On the limiter's clock.
  std::stop_token stop = {};
  Priority priority = Priority::kInteractive;
};

}  // namespace limiter

#endif  // LIMITER_OPTIONS_H_
