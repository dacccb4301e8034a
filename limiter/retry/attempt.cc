#include "limiter/retry/attempt.h"

namespace limiter {

void Attempt::Report(const Signal& signal) {
  const std::optional<Usage> settled = outcome_.signal.usage;
  outcome_.delivery = Delivery::kReplied;
  outcome_.signal = signal;
  if (!signal.usage) outcome_.signal.usage = settled;
  if (received_at_) return;
  received_at_ = limiter_.clock().Now();
  // A good reply's headers are of use at once, and its body may take minutes.
  // Anything that would end the permit waits, as the body may overrule it.
  if (outcome_.ok() && !signal.usage) permit_.Report(signal);
}

void Attempt::Throttled(std::optional<Duration> wait) {
  Report({.reply_class = ReplyClass::kRateLimited, .wait = wait});
}

void Attempt::Streaming() {
  if (std::exchange(outcome_.output_used, true)) return;
  first_token_at_ = limiter_.clock().Now();
}

const Outcome& Attempt::Finish(absl::Status transport) {
  if (outcome_.delivery == Delivery::kUnknown &&
      (transport.ok() || outcome_.output_used)) {
    outcome_.delivery = Delivery::kReplied;
  }
  constexpr int kNoContent = 204;
  if (outcome_.signal.body == BodyState::kTruncated &&
      outcome_.signal.status != kNoContent) {
    transport.Update(absl::UnavailableError("its body stops short of its end"));
  }
  // A refusal stands even if its body broke off; a success does not.
  if (outcome_.ok() && !transport.ok()) {
    outcome_.delivery = Delivery::kTruncated;
    outcome_.signal.usage.reset();  // It covers only what arrived.
    if (!absl::IsCancelled(transport)) {
      outcome_.signal.reply_class = ReplyClass::kRetryableError;
    }
  }
  if (outcome_.delivery != Delivery::kReplied) {
    outcome_.error = std::move(transport);
  }

  if (outcome_.delivery == Delivery::kNotSent) {
    permit_.Cancel();
  } else if (outcome_.delivery != Delivery::kUnknown) {
    permit_.Report(outcome_.signal);
  }
  permit_ = Permit();
  return outcome_;
}

}  // namespace limiter
