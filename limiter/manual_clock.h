// Virtual time, for tests and simulations.

#ifndef LIMITER_MANUAL_CLOCK_H_
#define LIMITER_MANUAL_CLOCK_H_

#include <atomic>
#include <mutex>

#include "limiter/clock.h"
#include "limiter/timer_queue.h"

namespace limiter {

// A clock that starts at Instant() and moves only when told. Timers, and so the
// callbacks of queued calls, run on the thread that moves it, each with Now()
// at its due time. Any thread may use it, but only one at a time may move it.
class ManualClock final : public Clock {
 public:
  Instant Now() const override { return now_.load(); }
  Timer Schedule(Instant due, Task task) override;
  void Cancel(Timer timer) override;

  // Advancing by zero runs what is already due.
  void Advance(Duration duration) { AdvanceTo(After(Now(), duration)); }
  void AdvanceTo(Instant time);

  // Moves to the next timer due by `limit` and runs it. False if there is none.
  bool RunNext(Instant limit = kNever);

 private:
  std::atomic<Instant> now_{Instant()};
  std::mutex mutex_;
  internal::TimerQueue timers_;
};

}  // namespace limiter

#endif  // LIMITER_MANUAL_CLOCK_H_
