// Internal: a call, or a batch of them, that is willing to wait.

#ifndef LIMITER_CORE_WAITER_H_
#define LIMITER_CORE_WAITER_H_

#include <functional>
#include <optional>
#include <stop_token>

#include "absl/container/inlined_vector.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/permit.h"
#include "limiter/queue/wait_queue.h"
#include "limiter/refusal.h"

namespace limiter::internal {

// It is made, delivered and destroyed outside the limiter's lock.
struct Waiter : Place {
  // Hands over `refusal` if it is set, and otherwise `permits`.
  virtual void Deliver() = 0;

  absl::InlinedVector<Cost, 1> costs;
  // Deliver() only wakes a thread, so any thread may call it.
  bool blocks = false;
  Instant arrived;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;

  absl::InlinedVector<Permit, 1> permits;
  std::optional<Refusal> refusal;
};

}  // namespace limiter::internal

#endif  // LIMITER_CORE_WAITER_H_
