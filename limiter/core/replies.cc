// What the server says, passed on to the capacity and the breaker.

#include <algorithm>
#include <chrono>

#include "limiter/core/core.h"
#include "limiter/core/sharing.h"

namespace limiter::internal {
namespace {

using enum ReplyClass;
using namespace std::chrono_literals;

// Of good replies, this many are read in each tick of the coarse clock. More
// would add nothing but contention.
constexpr int kHeadersInBurst = 8;

// An overload is the provider's trouble, and one reply should not idle all.
constexpr Duration kLongestOverloadPause = 1min;

bool HasLimits(const Signal& signal) {
  return std::ranges::any_of(kDimensions, [&](Dimension d) {
    return signal.limits[d].limit || signal.limits[d].remaining;
  });
}

}  // namespace

void Core::EndLocked(const Call& call, const Settlement& settlement,
                     const Amounts& withheld, Turn& turn) {
  Amounts correction = settlement.change - settlement.server_change;
  turn.Update([&](Books& books) {
    books.Settle(settlement);
    books.Backdate(correction);
    return true;
  });
  if (settlement.ending == Ending::kRefused) correction.requests = -1;
  capacity_.OnEnded(call, correction, withheld);
  if (settlement.ending == Ending::kServed ||
      settlement.ending == Ending::kServedUsageUnknown) {
    breaker_.OnGoodReply(call.taken);
  }
}

void Core::OnGoodReply(const Call& call, const Signal& signal) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const bool informs = HasLimits(signal) &&
                       call.sent >= headers_sent_from_.load(kRelaxed) &&
                       coarse_.Now() >= headers_wanted_at_.load(kRelaxed);
  if (!informs && !stopped_.load(kRelaxed)) return;

  Turn turn(*this);
  breaker_.OnGoodReply(call.taken);
  capacity_.OnHeaders(call, signal, turn.books());
  if (informs && options_.source) reading_ = ReadingOf(signal, call.sent);
  headers_sent_from_.store(capacity_.latest_headers(), kRelaxed);
  if (turn.now() >= headers_burst_ends_) {
    headers_burst_ends_ = turn.now() + coarse_.lag() / 2;
    headers_in_burst_ = 0;
  }
  if (++headers_in_burst_ >= kHeadersInBurst) {
    headers_wanted_at_.store(headers_burst_ends_, kRelaxed);
  }
}

void Core::OnOtherModel() {
  const Turn turn(*this);
  ++stats_.other_model;
}

void Core::OnError(const Call& call, const Signal& signal,
                   std::optional<ReplyClass> earlier) {
  Turn turn(*this);
  ++stats_.replies[signal.reply_class];
  if (earlier.value_or(kOk) != kOk) {
    --stats_.replies[*earlier];
    return ObeyError(call, signal, turn);
  }
  ++failed_permits_;
  // A call that was turned away still counts as a request.
  Settlement settlement = {.taken = call.taken,
                           .ending = Ending::kRefused,
                           .reserved_output = call.charge.output_tokens,
                           .change = Amounts{.requests = 1} - call.charge};
  if (earlier || signal.status / 100 == 2 ||
      signal.reply_class == kRetryableError) {
    settlement.ending = Ending::kUnknown;
    settlement.change = {};
  }
  EndLocked(call, settlement, {}, turn);
  ObeyError(call, signal, turn);
}

void Core::ObeyError(const Call& call, const Signal& signal, Turn& turn) {
  const Instant now = turn.now();
  const Duration hint = signal.wait.value_or(0s);
  if (const auto stop =
          Breaker::StopFor(signal, options_.provider.replies, now)) {
    // Not even a probe goes sooner than a believable wait for a rate limit.
    if (signal.reply_class != kSpendCap && hint <= Breaker::kLongestDay) {
      breaker_.PauseUntil(now + hint);
    }
    return Stop(*stop, turn);
  }
  if (signal.reply_class == kRateLimited || signal.reply_class == kDailyQuota) {
    return breaker_.PauseUntil(
        capacity_.OnThrottled(call, signal, turn.books()));
  }
  if (signal.reply_class == kOverloaded) {
    breaker_.PauseUntil(now + std::min(hint, kLongestOverloadPause));
  }
  capacity_.OnHeaders(call, signal, turn.books());
}

void Core::Stop(const Breaker::Stop& stop, Turn& turn) {
  if (!breaker_.Open(stop, {turn.now(), turn.books().order()})) return;
  capacity_.ramp().Restart(turn.books());
  if (!options_.on_alert) return;
  clock().Schedule(turn.now(), [alert = options_.on_alert,
                                refusal = breaker_.RefusalAt(turn.now())] {
    const Nested nested(clock_callbacks);
    alert(refusal);
  });
}

void Core::Forget() {
  const Turn turn(*this);
  --failed_permits_;
}

}  // namespace limiter::internal
