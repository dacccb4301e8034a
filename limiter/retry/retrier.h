// One call that admits, sends, reads, settles and retries, with any transport.
//
//   limiter::Retrier retrier(*gate, {.policy = RetryPolicy::Interactive()});
//   absl::StatusOr<Reply> reply = retrier.Call(cost, [&](Attempt& attempt) {
//     Reply reply = Send(request);
//     attempt.Report(reply.status, reply.headers);
//     return reply;
//   });

#ifndef LIMITER_RETRY_RETRIER_H_
#define LIMITER_RETRY_RETRIER_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/limiter.h"
#include "limiter/retry/attempt.h"
#include "limiter/retry/budget.h"
#include "limiter/retry/event_log.h"
#include "limiter/retry/loop.h"
#include "limiter/retry/outcome.h"
#include "limiter/retry/policy.h"

namespace limiter {

struct RetrierOptions {
  RetryPolicy policy = {};
  RetryBudget budget = {};
  EventLog log = nullptr;
};

struct CallOptions {
  // The retrier's, if absent.
  std::optional<RetryPolicy> policy = std::nullopt;
  // On the limiter's clock. The earlier of it and the policy's timeout applies.
  Instant deadline = kNever;
  // Ends waits. Only the send function can end an attempt.
  std::stop_token stop = {};
  // Names the call in the event log. If absent, calls are numbered from 1.
  std::optional<int64_t> id = std::nullopt;
  // If not null, gets the attempts and why they ended.
  CallReport* report = nullptr;
};

namespace internal {

// What Retrier::Call returns for a send function that returns T.
template <typename T>
struct CallResult {
  using Type = absl::StatusOr<T>;
};
template <typename T>
struct CallResult<absl::StatusOr<T>> : CallResult<T> {};
template <>
struct CallResult<absl::Status> {
  using Type = absl::Status;
};
template <>
struct CallResult<void> : CallResult<absl::Status> {};

template <typename Send>
using CallResultOf =
    typename CallResult<std::invoke_result_t<Send&, Attempt&>>::Type;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

}  // namespace internal

// Thread-safe. Keep one for each limiter: its calls share a retry budget and
// the learned time to first token.
class Retrier {
 public:
  // `limiter` must outlive it.
  explicit Retrier(Limiter& limiter, RetrierOptions options = {});

  // Runs `send(Attempt&)` on this thread, each time the limiter admits `cost`,
  // until an attempt succeeds or the policy says stop.
  //
  // `send` reports the reply on the attempt, and returns a value, a StatusOr, a
  // Status or nothing. An error means that the transport failed; with no error
  // and no report, the attempt succeeded. An exception passes through, and the
  // attempt keeps its charge.
  //
  // Returns what the successful attempt returned, or CallReport::ToStatus().
  template <typename Send>
  internal::CallResultOf<Send> Call(const Cost& cost, Send&& send,
                                    const CallOptions& options = {});

 private:
  internal::RetryLoop Begin(const CallOptions& options);
  // Waits until `time` and then for admission. Nullopt if the call ends first.
  std::optional<Permit> Admit(internal::RetryLoop& loop, Instant time,
                              const Cost& cost, const std::stop_token& stop);

  Limiter& limiter_;
  const RetryPolicy policy_;
  internal::RetryCommons commons_;
  std::atomic<int64_t> calls_ = 0;
};

template <typename Send>
internal::CallResultOf<Send> Retrier::Call(const Cost& cost, Send&& send,
                                           const CallOptions& options) {
  internal::RetryLoop loop = Begin(options);
  // An optional, so that the value need not be assignable.
  std::optional<internal::CallResultOf<Send>> result;
  for (std::optional<Instant> time = Instant(); time;) {
    std::optional<Permit> permit = Admit(loop, *time, cost, options.stop);
    if (!permit) break;
    Attempt attempt(limiter_, *std::move(permit));
    if constexpr (std::is_void_v<std::invoke_result_t<Send&, Attempt&>>) {
      send(attempt);
      result.emplace(absl::OkStatus());
    } else {
      result.emplace(send(attempt));
    }
    time = loop.OnAttempt(attempt, internal::StatusOf(*result),
                          options.stop.stop_requested());
  }
  if (options.report != nullptr) *options.report = loop.report();
  if (loop.report().stop != Stop::kSucceeded) return loop.report().ToStatus();
  return *std::move(result);
}

}  // namespace limiter

#endif  // LIMITER_RETRY_RETRIER_H_
