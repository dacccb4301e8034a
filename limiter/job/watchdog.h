// When a run that is getting nowhere should stop waiting.

#ifndef LIMITER_JOB_WATCHDOG_H_
#define LIMITER_JOB_WATCHDOG_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "limiter/clock.h"
#include "limiter/retry/event_log.h"

namespace limiter::job {

class Watchdog {
 public:
  // How long a server that has never answered is given to come up.
  static constexpr Duration kConnectGrace = std::chrono::seconds(5);
  // And how often it may hang up meanwhile, since a good one drops calls too.
  static constexpr int kHangUps = 5;

  Watchdog(Duration patience, Instant now) : patience_(patience), now_(now) {}

  void OnAttempt(const Event::Attempt& attempt);

  // A pause that follows no failure of this run's is one that the server stated
  // to another process.
  void OnPause(Instant until);

  // The furthest that any of the run's calls has got.
  enum class Calls : uint8_t { kNone, kWaiting, kInFlight };

  // Why the run should stop, if it should. Time counts only while there are
  // calls, and outside any wait that the server stated.
  std::optional<std::string> Check(Instant now, Calls calls);

 private:
  // For an attempt that shows no API to be there.
  void OnNoAnswer(const Event::Attempt& attempt);

  Duration patience_;
  Instant now_;
  Instant stated_wait_ends_ = {};
  Duration fruitless_ = Duration::zero();
  bool failing_ = false;

  // The rest matter only until the server has answered.
  bool answered_ = false;
  bool reached_ = false;  // It has taken a request, so may be restarting.
  std::optional<Instant> first_attempt_;
  int hang_ups_ = 0;
  // Why it seems that it never will, once that is so.
  std::optional<std::string> unreachable_;
  std::optional<std::string> hopeless_;  // Unless a call in flight succeeds.
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_WATCHDOG_H_
