// Time for pacing: steady, in whole nanoseconds, and replaceable in tests.

#ifndef LIMITER_CLOCK_H_
#define LIMITER_CLOCK_H_

#include <chrono>
#include <compare>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "absl/functional/any_invocable.h"

namespace limiter {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Duration kForever = Duration::max();
inline constexpr Instant kNever = Instant::max();

// `start + wait`, or kNever if that would overflow. A negative wait is zero.
constexpr Instant After(Instant start, Duration wait) {
  if (wait <= Duration::zero()) return start;
  return wait == kForever || start > kNever - wait ? kNever : start + wait;
}

constexpr double ToSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Saturates at zero and at kForever.
constexpr Duration FromSeconds(double seconds) {
  if (seconds >= 9e9) return kForever;
  using Seconds = std::chrono::duration<double>;
  return seconds > 0 ? std::chrono::round<Duration>(Seconds(seconds))
                     : Duration::zero();
}

// A steady time source with timers. Implementations are thread-safe.
class Clock {
 public:
  struct Timer {
    Instant due;
    uint64_t id = 0;
    friend auto operator<=>(const Timer&, const Timer&) = default;
  };
  using Task = absl::AnyInvocable<void()>;

  virtual ~Clock() = default;

  // Never decreases, and is never before Instant().
  virtual Instant Now() const = 0;

  // Runs `task` at or after `due`, never inside this call. Tasks run one at a
  // time, in order of `due` and then of scheduling, so they must not block.
  virtual Timer Schedule(Instant due, Task task) = 0;

  // Drops a task that has not started. Does not wait for one that has.
  virtual void Cancel(Timer timer) = 0;

  // Blocks until `due`. Returns false if `stop` ended the sleep first.
  bool SleepUntil(Instant due, const std::stop_token& stop = {});
};

// std::chrono::steady_clock. Its one timer thread starts with the first timer
// and serves every limiter in the process.
std::shared_ptr<Clock> SteadyClock();

// Real time multiplied by `speed`, which must be above 0, with a timer thread
// of its own. For demonstrations against a simulated provider that shares it.
std::shared_ptr<Clock> FastClock(double speed);

}  // namespace limiter

#endif  // LIMITER_CLOCK_H_
