// When a run that is getting nowhere should stop waiting.

#ifndef LIMITER_JOB_WATCHDOG_H_
#define LIMITER_JOB_WATCHDOG_H_

#include <chrono>
#include <optional>
#include <string>

#include "limiter/clock.h"
#include "limiter/retry/event_log.h"

namespace limiter::job {

class Watchdog {
 public:
  // How long a server that has never been reached is given to come up.
  static constexpr Duration kConnectGrace = std::chrono::seconds(5);

  Watchdog(Duration patience, Instant now) : patience_(patience), now_(now) {}

  void OnAttempt(const Event::Attempt& attempt);

  // A pause that follows no failure of this run's is one that the server stated
  // to another process.
  void OnPause(Instant until);

  // Why the run should stop, if it should. Time counts only while calls are
  // `outstanding`, and outside any wait that the server stated.
  std::optional<std::string> Check(Instant now, bool outstanding);

 private:
  Duration patience_;
  Instant now_;
  Instant stated_wait_ends_ = {};
  Duration fruitless_ = Duration::zero();
  bool reached_ = false;
  bool failing_ = false;
  std::optional<Instant> first_attempt_;
  Duration unreachable_ = Duration::zero();
  std::string cause_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_WATCHDOG_H_
