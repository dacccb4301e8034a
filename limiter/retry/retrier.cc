#include "limiter/retry/retrier.h"

namespace limiter {
namespace {

// A send function's errors may quote a URL or a body, which no log may hold.
EventLog WithoutErrorText(EventLog log) {
  if (!log) return nullptr;
  return [log = std::move(log)](Event event) {
    if (event.attempt) {
      absl::Status& error = event.attempt->outcome.error;
      error = absl::Status(error.code(), "");
    }
    log(event);
  };
}

}  // namespace

Retrier::Retrier(Limiter& limiter, RetrierOptions options)
    : limiter_(limiter),
      policy_(options.policy),
      commons_(options.budget, WithoutErrorText(std::move(options.log))) {}

internal::RetryLoop Retrier::Begin(const CallOptions& options) {
  return {limiter_, commons_, options.policy.value_or(policy_),
          options.deadline, options.id ? *options.id : ++calls_};
}

std::optional<Permit> Retrier::Admit(internal::RetryLoop& loop, Instant time,
                                     const Cost& cost,
                                     const std::stop_token& stop) {
  if (loop.over()) return std::nullopt;
  if (stop.stop_requested() || !limiter_.clock().SleepUntil(time, stop)) {
    loop.End(Stop::kCancelled);
    return std::nullopt;
  }
  Admission admission = limiter_.Acquire(cost, loop.NextWait(stop));
  if (admission.ok()) return std::move(*admission);
  loop.OnRefused(admission.refusal());
  return std::nullopt;
}

}  // namespace limiter
