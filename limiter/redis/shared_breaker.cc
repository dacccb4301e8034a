#include "limiter/redis/shared_breaker.h"

#include <algorithm>
#include <utility>

namespace limiter::redis::internal {

bool SharedBreaker::OnNeed(const QuotaSource::Need& need) {
  bool news = false;
  if (need.paused_until > std::max(paused_until_, need.now)) {
    paused_until_ = need.paused_until;
    news = pause_is_fresh_ = true;
  }
  // Unless the limiter has changed its own, it takes ours.
  if (need.halt != told_halt_) {
    halt_ = need.halt;
    // One whose time has come ends everywhere, untold.
    if (halt_ || need.now < told_halt_->stop.until) {
      news = halt_is_fresh_ = true;
    }
  }
  told_halt_ = halt_;
  return news;
}

void SharedBreaker::AddTo(Report& report) {
  report.paused_until = paused_until_;
  report.pause_is_fresh = std::exchange(pause_is_fresh_, false);
  report.halt = halt_;
  report.halt_is_fresh = std::exchange(halt_is_fresh_, false);
}

void SharedBreaker::OnAnswer(const Report& report, const Answer& previous,
                             const Answer& answer, Duration slack) {
  if (answer.paused_until > After(paused_until_, slack)) {
    paused_until_ = answer.paused_until;
  }
  const bool changed = answer.born != previous.born ||
                       answer.halt_serial != previous.halt_serial;
  if (changed && !halt_is_fresh_ && !report.halt_is_fresh) halt_ = answer.halt;
}

void SharedBreaker::OnFailure(const Report& report) {
  pause_is_fresh_ |= report.pause_is_fresh;
  halt_is_fresh_ |= report.halt_is_fresh;
}

}  // namespace limiter::redis::internal
