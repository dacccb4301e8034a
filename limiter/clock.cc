#include "limiter/clock.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "limiter/timer_queue.h"

namespace limiter {
namespace {

Instant RealNow() { return std::chrono::steady_clock::now(); }

// Timers on a thread. The thread shares ownership, because a task may drop the
// last reference to the clock that runs it.
class TimerThread : public std::enable_shared_from_this<TimerThread> {
 public:
  explicit TimerThread(double speed) : speed_(speed) {}

  Instant Now() const {
    if (speed_ == 1) return RealNow();
    return After(origin_, FromSeconds(ToSeconds(RealNow() - origin_) * speed_));
  }

  Clock::Timer Schedule(Instant due, Clock::Task task) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(started_, true)) {
      std::thread([self = shared_from_this()] { self->Run(); }).detach();
    }
    if (due < timers_.NextDue()) changed_.notify_one();
    return timers_.Add(due, std::move(task));
  }

  Clock::Task Remove(Clock::Timer timer) {
    const std::lock_guard lock(mutex_);
    return timers_.Remove(timer);
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_one();
  }

 private:
  void Run() {
    // wait_for() overflows on very long durations.
    constexpr Duration kLongestNap = std::chrono::hours(24);
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      const Duration left = timers_.NextDue() - Now();
      if (left > Duration::zero()) {
        changed_.wait_for(
            lock, FromSeconds(ToSeconds(std::min(left, kLongestNap)) / speed_));
        continue;
      }
      Clock::Task task = timers_.RemoveNext();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
  }

  const double speed_;
  const Instant origin_ = RealNow();
  std::mutex mutex_;
  std::condition_variable changed_;
  internal::TimerQueue timers_;
  bool started_ = false;
  bool stopped_ = false;
};

class RealClock final : public Clock {
 public:
  explicit RealClock(double speed)
      : thread_(std::make_shared<TimerThread>(speed)) {}
  ~RealClock() override { thread_->Stop(); }

  Instant Now() const override { return thread_->Now(); }
  Timer Schedule(Instant due, Task task) override {
    return thread_->Schedule(due, std::move(task));
  }
  void Cancel(Timer timer) override { thread_->Remove(timer); }

 private:
  const std::shared_ptr<TimerThread> thread_;
};

}  // namespace

bool Clock::SleepUntil(Instant due, const std::stop_token& stop) {
  struct Alarm {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool rang = false;
  };
  if (due <= Now()) return true;
  const auto alarm = std::make_shared<Alarm>();
  const Timer timer = Schedule(due, [alarm] {
    const std::lock_guard lock(alarm->mutex);
    alarm->rang = true;
    alarm->changed.notify_one();
  });
  std::unique_lock lock(alarm->mutex);
  if (alarm->changed.wait(lock, stop, [&] { return alarm->rang; })) return true;
  lock.unlock();
  Cancel(timer);
  return false;
}

std::shared_ptr<Clock> SteadyClock() {
  // Never destroyed: limiters with static storage may use it during exit.
  static const auto* const clock = new std::shared_ptr<Clock>(FastClock(1));
  return *clock;
}

std::shared_ptr<Clock> FastClock(double speed) {
  return std::make_shared<RealClock>(speed);
}

}  // namespace limiter
