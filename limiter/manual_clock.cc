#include "limiter/manual_clock.h"

#include <algorithm>
#include <utility>

namespace limiter {

Clock::Timer ManualClock::Schedule(Instant due, Task task) {
  const std::lock_guard lock(mutex_);
  return timers_.Add(due, std::move(task));
}

void ManualClock::Cancel(Timer timer) {
  Task dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  dropped = timers_.Remove(timer);
}

void ManualClock::AdvanceTo(Instant time) {
  time = std::max(time, Now());
  while (RunNext(time)) {
  }
  now_.store(std::max(time, Now()));
}

bool ManualClock::RunNext(Instant limit) {
  std::unique_lock lock(mutex_);
  const Instant due = timers_.NextDue();
  if (due == kNever || due > limit) return false;
  now_.store(std::max(due, Now()));
  Task task = timers_.RemoveNext();
  lock.unlock();
  task();
  return true;
}

}  // namespace limiter
