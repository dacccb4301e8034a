#include "limiter/job/watchdog.h"

#include <algorithm>

#include "limiter/job/text.h"

namespace limiter::job {

void Watchdog::OnAttempt(const Event::Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  failing_ = !outcome.ok();
  // What a file server says to a POST. Unlike other 5xx, it does not pass.
  const bool no_api = outcome.signal.status == 501;
  if (outcome.delivery == Delivery::kNotSent || no_api) {
    first_attempt_ = first_attempt_.value_or(attempt.sent_at);
    unreachable_ = attempt.received_at - *first_attempt_;
    cause_ = no_api ? "what listens there answers HTTP 501"
                    : std::string(outcome.error.message());
    return;
  }
  reached_ = true;
  if (outcome.ok()) {
    fruitless_ = Duration::zero();
  } else if (outcome.signal.wait &&
             outcome.signal.reply_class != ReplyClass::kTooLarge &&
             outcome.signal.reply_class != ReplyClass::kFatalError) {
    stated_wait_ends_ = std::max(
        stated_wait_ends_, After(attempt.received_at, *outcome.signal.wait));
  }
}

void Watchdog::OnPause(Instant until) {
  if (!failing_) stated_wait_ends_ = std::max(stated_wait_ends_, until);
}

std::optional<std::string> Watchdog::Check(Instant now, bool outstanding) {
  const Instant from = std::max(now_, stated_wait_ends_);
  if (outstanding && now > from) fruitless_ += now - from;
  now_ = now;
  if (!reached_ && unreachable_ >= kConnectGrace) {
    return "cannot reach the server (" + cause_ + "); check --url";
  }
  if (fruitless_ >= patience_) {
    return "no call has succeeded for " + Roughly(patience_);
  }
  return std::nullopt;
}

}  // namespace limiter::job
