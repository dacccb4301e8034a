#include "limiter/feedback/ramp.h"

#include <algorithm>
#include <cmath>

namespace limiter::internal {
namespace {

// With no limit known: calls in flight, how many more each second at first, and
// the seconds in which that doubles.
constexpr double kFirstCalls = 2;
constexpr double kCallGrowth = 2;
constexpr double kCallDoubling = 5;
constexpr double kMostCalls = 100'000;
// A cap on calls in flight that is this small is care enough.
constexpr int64_t kCarefulCap = 16;

// With one known. Eight limiters that start together, each told the whole
// limit, see each other in their headers before they have used it up.
constexpr double kFirstShare = 0.04;
constexpr double kShareDoubling = 3;
// Calls are refused for one round trip before we hear of it. At this share of a
// limit each second, that is one or two.
constexpr double kFastestShareGrowth = 0.2;
// A large call needs no long gap after it, being one refusal at worst.
constexpr double kLongestGapSeconds = 0.1;

}  // namespace

Ramp::Ramp(bool enabled, std::optional<int64_t> max_in_flight)
    : enabled_(enabled),
      max_in_flight_(max_in_flight),
      done_(!enabled),
      calls_(max_in_flight && *max_in_flight <= kCarefulCap
                 ? Real(*max_in_flight)
                 : kFirstCalls),
      share_(kFirstShare) {}

void Ramp::Restart(const Books& books) {
  *this = Ramp(enabled_, max_in_flight_);
  start_ = books.counters();
}

double Ramp::CallGrowth() const {
  return kCallGrowth * std::exp2(seconds_held_ / kCallDoubling) +
         answered_calls_ / 16;
}

double Ramp::ShareGrowth() const {
  const double with_time = (std::exp2(seconds_held_ / kShareDoubling) - 1) / 60;
  return std::min(with_time + 0.7 * answered_share_, kFastestShareGrowth);
}

void Ramp::Advance(const Books& books, bool blind, Books::Rules& rules) {
  if (!done_) {
    const double seconds = holding_ ? ToSeconds(books.now() - now_) : 0;
    (blind_ ? calls_ : share_) +=
        seconds * (blind_ ? CallGrowth() : ShareGrowth());
    seconds_held_ = blind == blind_ ? seconds_held_ + seconds : 0;
    now_ = books.now();
    blind_ = blind;

    const Books::Counters& counters = books.counters();
    const double sent = Real(counters.admitted - counters.cancelled -
                             start_.admitted + start_.cancelled);
    answered_calls_ = std::max(sent - Real(counters.in_flight), 0.0);
    if (!blind) {
      answered_share_ = books.Weight(counters.total - start_.total) / 60 *
                        answered_calls_ / std::max(sent, 1.0);
      // Traffic that comes at its own pace proves the limit as it goes.
      share_ = std::max(
          {share_, books.ShareInUse({}), holding_ ? 0 : 2 * answered_share_});
    }
    done_ = share_ >= 1 || calls_ >= kMostCalls;
  }
  rules.proven_calls =
      done_ ? Books::kUncapped : Whole(blind ? calls_ : kFirstCalls);
  rules.proven_share = done_ ? 1 : blind ? -1 : share_;
}

void Ramp::OnDeparture(const Amounts& charge, const Books& books) {
  if (!enabled_) return;
  double seconds = 0;
  for (const Meter& meter : books.meters()) {
    const double share = Real(charge[meter.dimension()]) / meter.scale();
    seconds = std::max(seconds, share / kFastestShareGrowth);
  }
  // A little slack, so that high rates do not need a timer for each call.
  constexpr Duration kSlack = std::chrono::milliseconds(5);
  next_departure_ = std::max(next_departure_, books.now() - kSlack) +
                    FromSeconds(std::min(seconds, kLongestGapSeconds));
}

Instant Ramp::Hold(const Amounts& charge, const Books& books) {
  holding_ = true;
  const double calls = Real(books.counters().in_flight + charge.requests);
  const double seconds =
      blind_ ? (calls - calls_) / CallGrowth()
             : (books.ShareInUse(charge) - share_) / (ShareGrowth() + 1.0 / 60);
  // Refill helps too and the pace quickens, so a long wait is taken in steps.
  return now_ + FromSeconds(std::clamp(seconds, 1e-4, 0.5));
}

}  // namespace limiter::internal
