// Why a call was not admitted, and what to do next.

#ifndef LIMITER_REFUSAL_H_
#define LIMITER_REFUSAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/limits.h"

namespace limiter {

// A refused call was charged nothing.
struct Refusal {
  enum class Reason : uint8_t {
    kNotYet,      // Ask again after `wait`.           ResourceExhausted
    kNeverFits,   // Larger than `limit` ever holds.   OutOfRange
    kDeadline,    // Cannot be admitted in time.       DeadlineExceeded
    kCancelled,   // Its stop token was triggered.     Cancelled
    kQueueFull,   // Too many calls are waiting.       ResourceExhausted
    kShutDown,    // The limiter was shut down.        Aborted
    kSpendCap,    // The breaker is open.              FailedPrecondition
    kDailyQuota,  // It cannot wait for the new day.   ResourceExhausted
    kInvalid,     // The call is at fault.             InvalidArgument
  };
  static constexpr int kReasons = 9;

  // What held the call back.
  enum class Constraint : uint8_t {
    kNone,
    kLimit,     // `limit`.
    kInFlight,  // The cap on calls in flight; nobody knows for how long.
    kPause,     // The server said to wait.
    kRamp,      // Calls are paced until the server shows what it allows.
    kQueue,     // Only the calls ahead of it.
  };

  Reason reason = Reason::kNotYet;
  Constraint constraint = Constraint::kNone;
  // The limit that binds, for Constraint::kLimit.
  Limit limit = {};
  // The expected wait, which other calls can lengthen and refunds can shorten.
  // Zero if unknown, or if waiting does not help.
  Duration wait = Duration::zero();
  // For kInvalid, the error that names the value.
  absl::Status error = absl::OkStatus();

  // Never OK. The message gives the reason, the constraint and the wait.
  absl::Status ToStatus() const;
};

// "not_yet", "never_fits" and so on.
std::string_view Name(Refusal::Reason reason);

}  // namespace limiter

#endif  // LIMITER_REFUSAL_H_
