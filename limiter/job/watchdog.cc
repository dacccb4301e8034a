#include "limiter/job/watchdog.h"

#include <algorithm>

#include "limiter/job/text.h"

namespace limiter::job {
namespace {

// What a file server says to a POST. Unlike other 5xx, it does not pass.
constexpr int kNotImplemented = 501;

}  // namespace

void Watchdog::OnAttempt(const Event::Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  failing_ = !outcome.ok();
  const bool replied = outcome.delivery == Delivery::kReplied ||
                       outcome.delivery == Delivery::kTruncated;
  if (!replied || outcome.signal.status == kNotImplemented) {
    return OnNoAnswer(attempt);
  }
  answered_ = true;
  if (outcome.ok()) {
    fruitless_ = Duration::zero();
  } else if (outcome.signal.wait &&
             outcome.signal.reply_class != ReplyClass::kTooLarge &&
             outcome.signal.reply_class != ReplyClass::kFatalError) {
    stated_wait_ends_ = std::max(
        stated_wait_ends_, After(attempt.received_at, *outcome.signal.wait));
  }
}

void Watchdog::OnNoAnswer(const Event::Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  const std::string error(outcome.error.message());
  first_attempt_ = first_attempt_.value_or(attempt.sent_at);
  if (absl::IsUnimplemented(outcome.error)) {
    hopeless_ = "cannot reach the server (" + error + ")";
  } else if (outcome.delivery == Delivery::kUnknown) {
    reached_ = true;
    // A stall does not count, since it may be a slow reply.
    if (absl::IsUnavailable(outcome.error) && ++hang_ups_ >= kHangUps &&
        attempt.sent_at - *first_attempt_ >= kConnectGrace) {
      hopeless_ = "the server has hung up on every call (" + error + ")";
    }
  } else if (attempt.received_at - *first_attempt_ >= kConnectGrace) {
    if (outcome.signal.status == kNotImplemented) {
      unreachable_ = "what listens there answers HTTP 501";
    } else if (!reached_) {
      unreachable_ = error;
    }
  }
}

void Watchdog::OnPause(Instant until) {
  if (!failing_) stated_wait_ends_ = std::max(stated_wait_ends_, until);
}

std::optional<std::string> Watchdog::Check(Instant now, Calls calls) {
  const Instant from = std::max(now_, stated_wait_ends_);
  if (calls != Calls::kNone && now > from) fruitless_ += now - from;
  now_ = now;
  if (!answered_ && unreachable_) {
    return "cannot reach the server (" + *unreachable_ + "); check --url";
  }
  // A call in flight may be one that a slow server will answer properly.
  if (!answered_ && hopeless_ && calls != Calls::kInFlight) {
    return *hopeless_ + "; check --url";
  }
  if (fruitless_ >= patience_) {
    return "no call has succeeded for " + Roughly(patience_);
  }
  return std::nullopt;
}

}  // namespace limiter::job
