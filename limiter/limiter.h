// Keeps a program's calls inside a provider's rate limits.
//
//   auto gate = limiter::Limiter::Create(
//       {.requests_per_minute = 500, .tokens_per_minute = 200'000});
//
//   auto permit =
//       (*gate)->Acquire({.input_tokens = 1'200, .max_output_tokens = 300});
//   if (permit.ok()) {
//     Reply reply = Send(request);  // With any HTTP client.
//     permit->Report(reply.status, reply.headers);
//     permit->Settle({.input_tokens = 1'180, .output_tokens = 95});
//   }

#ifndef LIMITER_LIMITER_H_
#define LIMITER_LIMITER_H_

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/limits.h"
#include "limiter/options.h"
#include "limiter/permit.h"
#include "limiter/provider.h"
#include "limiter/refusal.h"
#include "limiter/stats.h"

namespace limiter {

// A permit for each call of a batch, in order, or the reason for having none.
using Admissions = std::variant<std::vector<Permit>, Refusal>;

// Make one for each quota, and share it: every method is thread-safe.
//
// A call is charged against all limits or none. Calls of one priority are
// admitted in the order of their arrival, and nothing passes one that waits.
// While nobody waits, admitting and settling take no lock, allocate nothing and
// make no system call.
class Limiter {
 public:
  class Awaitable;

  // InvalidArgument, naming the value, if an option is out of range.
  static absl::StatusOr<std::unique_ptr<Limiter>> Create(Options options = {});

  Limiter(const Limiter&) = delete;
  Limiter& operator=(const Limiter&) = delete;
  // Shuts down. Permits and waiting calls may outlive the limiter.
  ~Limiter();

  // Blocks until the call may be sent; this is the one that most programs want.
  // A call that can never fit, or cannot make its deadline, is refused at once.
  // Inside a callback it is refused rather than block.
  Admission Acquire(const Cost& cost, const Wait& wait = {});

  // Never waits, and so is not paced by Options::ramp_up.
  Admission TryAcquire(const Cost& cost,
                       Priority priority = Priority::kInteractive);

  // Waits without holding a thread. `done` runs exactly once and under no lock:
  // inside this call if the answer is immediate (up to 64 calls deep), inside
  // Shutdown() if that ends the wait, and otherwise on the clock's thread. It
  // must not block or throw.
  void AcquireAsync(const Cost& cost, const Wait& wait,
                    absl::AnyInvocable<void(Admission)> done);

  // The same for coroutines, which resume where `done` would run:
  //
  //   Admission permit = co_await gate.AcquireAwaitable(cost);
  Awaitable AcquireAwaitable(const Cost& cost, Wait wait = {});

  // Like AcquireAsync(), for calls that are admitted together or not at all.
  void AcquireAllAsync(std::span<const Cost> costs, const Wait& wait,
                       absl::AnyInvocable<void(Admissions)> done);

  // The refusal that TryAcquire() would give, whose `wait` says how long the
  // call would wait, or nullopt if it would be admitted. Takes nothing.
  std::optional<Refusal> Peek(const Cost& cost,
                              Priority priority = Priority::kInteractive) const;

  // What a call would be charged on admission, headroom included.
  absl::StatusOr<PerDimension<int64_t>> ChargeFor(const Cost& cost) const;

  // Replaces the limit with the same dimension and window, or adds one. What
  // has been used stays used, and waiting calls are judged again.
  absl::Status SetLimit(const Limit& limit);
  void RemoveLimit(Dimension dimension,
                   Duration window = std::chrono::minutes(1));
  absl::Status SetMaxInFlight(std::optional<int64_t> calls);

  // Lets calls go again after a spend cap or a daily quota.
  void ResetBreaker();

  // Refuses every waiting call, and all later ones. Does not wait for permits,
  // or for a callback that is already running.
  void Shutdown();

  Stats GetStats() const;
  const Provider& provider() const;
  Clock& clock() const;

 private:
  explicit Limiter(std::shared_ptr<internal::Core> core)
      : core_(std::move(core)) {}

  Admission AcquireQueued(const Cost& cost, const Wait& wait);
  void AcquireQueued(const Cost& cost, const Wait& wait,
                     absl::AnyInvocable<void(Admission)> done);

  const std::shared_ptr<internal::Core> core_;
};

// Await it once. To abandon the wait use Wait::stop; a coroutine must not be
// destroyed while it is suspended here.
class [[nodiscard]] Limiter::Awaitable {
 public:
  bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine);
  Admission await_resume() { return *std::move(admission_); }

 private:
  friend class Limiter;

  Awaitable(Limiter& limiter, const Cost& cost, Wait wait)
      : limiter_(limiter), cost_(cost), wait_(std::move(wait)) {}

  Limiter& limiter_;
  Cost cost_;
  Wait wait_;
  std::optional<Admission> admission_;
  // Of the answer and the suspension, the second to happen resumes.
  std::atomic<bool> halfway_ = false;
};

}  // namespace limiter

#endif  // LIMITER_LIMITER_H_
