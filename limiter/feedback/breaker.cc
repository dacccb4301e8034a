#include "limiter/feedback/breaker.h"

#include <algorithm>

namespace limiter::internal {
namespace {

using enum Refusal::Reason;
using namespace std::chrono_literals;

constexpr Duration kProbeInterval = 1min;

}  // namespace

std::optional<Breaker::Stop> Breaker::StopFor(const Signal& signal,
                                              const ReplyRules& rules,
                                              Instant now) {
  const Duration hint = signal.wait.value_or(0s);
  const Duration wait = std::max(hint, signal.lifts_in.value_or(0s));
  const Instant until = wait > 0s ? After(now, wait) : kNever;
  switch (signal.reply_class) {
    case ReplyClass::kSpendCap:
      if (signal.this_request_only) return std::nullopt;
      return Stop{kSpendCap, wait > kProbeInterval ? until : kNever};
    case ReplyClass::kRateLimited:
      if (hint <= kLongestPause) return std::nullopt;
      return Stop{kSpendCap, until};
    case ReplyClass::kDailyQuota: {
      if (wait > kLongestDay) return Stop{kSpendCap, until};
      const bool refills =
          rules.daily_reset == ReplyRules::DailyReset::kContinuous && hint > 0s;
      if (refills && hint <= kProbeInterval) return std::nullopt;
      if (refills) return Stop{kDailyQuota, now + hint};
      // A hint of seconds says nothing of when the day ends.
      const bool known = signal.lifts_in || hint > kProbeInterval;
      return Stop{kDailyQuota, known ? until : kNever};
    }
    default:
      return std::nullopt;
  }
}

void Breaker::PauseUntil(Instant time) {
  paused_until_ = std::max(paused_until_, time);
}

bool Breaker::Open(const Stop& stop, Stamp now) {
  if (stop_ && stop_->reason == kSpendCap && stop.reason != kSpendCap) {
    return false;
  }
  const bool news = !stop_ || stop_->reason != stop.reason;
  stop_ = stop;
  opened_order_ = now.order;
  const bool probes = stop.reason == kSpendCap || stop.until == kNever;
  next_probe_ = probes ? now.time + kProbeInterval : kNever;
  return news;
}

void Breaker::OnAdmitted(Instant now) {
  if (stop_) next_probe_ = now + kProbeInterval;
}

void Breaker::OnGoodReply(Stamp taken) {
  if (taken.order > opened_order_) Close();
}

void Breaker::Review(Instant now) {
  if (stop_ && now >= stop_->until) Close();
}

Instant Breaker::next_send() const {
  if (!stop_) return paused_until_;
  return std::max(paused_until_, std::min(next_probe_, stop_->until));
}

bool Breaker::FailsCalls(Instant now) const {
  return stop_ && stop_->reason == kSpendCap && now < next_send();
}

Refusal Breaker::RefusalAt(Instant now) const {
  return {.reason = stop_->reason,
          .wait = stop_->until == kNever ? 0s : stop_->until - now};
}

}  // namespace limiter::internal
