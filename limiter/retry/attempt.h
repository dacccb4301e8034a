// One admitted attempt, and what its sender learns of it.

#ifndef LIMITER_RETRY_ATTEMPT_H_
#define LIMITER_RETRY_ATTEMPT_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/headers/reader.h"
#include "limiter/limiter.h"
#include "limiter/retry/outcome.h"
#include "limiter/signal.h"

namespace limiter {
namespace internal {
class RetryLoop;
}

// Takes the place of a Permit inside a send function. Not thread-safe.
class Attempt {
 public:
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  Attempt(Limiter& limiter, Permit permit)
      : limiter_(limiter), permit_(std::move(permit)) {}

  // The limiter's, for reading the reply.
  const Provider& provider() const { return limiter_.provider(); }

  // What the reply said. May be called again with a later verdict, from the
  // body or from inside a stream: the last one counts.
  void Report(const Signal& signal);
  template <typename Headers = HeaderPairs>
  void Report(int status, const Headers& headers) {
    Report(ReadHeaders(status, headers, limiter_.provider()));
  }
  // For a transport that says no more than "throttled".
  void Throttled(std::optional<Duration> wait = std::nullopt);
  // What the call used.
  void Settle(const Usage& usage) { outcome_.signal.usage = usage; }

  // The request never left, so it is free and safe to repeat. Without this, a
  // failure with no reply has an unknown outcome.
  void NotSent() { outcome_.delivery = Delivery::kNotSent; }
  // The failure would recur, so the call ends here.
  void DoNotRetry() { outcome_.permanent = true; }
  // Call before passing on a piece of a stream. The first marks the first
  // token, and from then on the call is never restarted.
  void Streaming();

 private:
  friend class internal::RetryLoop;

  // Gives the limiter the verdict. `transport` is OK if the exchange was whole.
  const Outcome& Finish(absl::Status transport);

  Limiter& limiter_;
  Permit permit_;
  Outcome outcome_ = {.delivery = Delivery::kUnknown};
  const Instant sent_at_ = limiter_.clock().Now();
  std::optional<Instant> received_at_;
  std::optional<Instant> first_token_at_;
};

}  // namespace limiter

#endif  // LIMITER_RETRY_ATTEMPT_H_
