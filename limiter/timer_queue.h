// Internal: the pending tasks of a Clock.

#ifndef LIMITER_TIMER_QUEUE_H_
#define LIMITER_TIMER_QUEUE_H_

#include <cstdint>
#include <map>
#include <utility>

#include "limiter/clock.h"

namespace limiter::internal {

// Not thread-safe. Tasks are handed back rather than run or destroyed here, so
// that the owner can do either outside its lock.
class TimerQueue {
 public:
  Clock::Timer Add(Instant due, Clock::Task task) {
    const Clock::Timer timer{due, ++last_id_};
    tasks_.emplace(timer, std::move(task));
    return timer;
  }

  // Empty if the timer is not pending.
  Clock::Task Remove(Clock::Timer timer) {
    auto node = tasks_.extract(timer);
    return node ? std::move(node.mapped()) : nullptr;
  }

  // Requires NextDue() != kNever.
  Clock::Task RemoveNext() { return Remove(tasks_.begin()->first); }

  Instant NextDue() const {
    return tasks_.empty() ? kNever : tasks_.begin()->first.due;
  }

 private:
  std::map<Clock::Timer, Clock::Task> tasks_;
  uint64_t last_id_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_TIMER_QUEUE_H_
