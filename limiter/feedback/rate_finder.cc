#include "limiter/feedback/rate_finder.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

#include "limiter/feedback/tune.h"

namespace limiter::internal {
namespace {

using enum Dimension;
using namespace std::chrono_literals;

constexpr size_t kMostPoints = 8;
// With nothing to measure, a rate is cut to this, and never below the floor.
KNOB(kBlindCut, 0.7);
constexpr double kFloor = 0.1;
// Fewer calls than this show a small burst, but say nothing of a rate.
constexpr double kFewCalls = 8;
KNOB(kHoldGrowth, 4);
// In seconds: a limit that has fallen is soon noticed when it returns.
KNOB(kLongestHold, 135);
KNOB(kHoldBeats, 250);
KNOB(kLongestDoubling, 7);
KNOB(kMargin, 0.99);
KNOB(kBeatCalls, 4);
KNOB(kWindowShare, 0.98);
KNOB(kSmallBucket, 100000);
KNOB(kShortest, 0.5);
KNOB(kUnsureHold, 20);
KNOB(kShown, 0.98);
KNOB(kShallow, 8);
KNOB(kJitterCut, 0.9);
KNOB(kLikelyBurst, 0.2);
KNOB(kShallowStep, 0.1);
KNOB(kAgree, 0.15);
KNOB(kProbeStart, 0.02);

// The highest rate of which `history` is proof, if the server allowed a burst
// of `burst` plus `seconds` of that rate.
double RateShown(const History& history, Instant now, Dimension dimension,
                 double burst, double seconds) {
  double rate = 0;
  for (Duration span = 125ms; span < 5min; span *= 2) {
    const double amount = history.BookedSince(now - span, dimension);
    const auto spells = history.Since(now - span);
    if (spells.empty()) continue;
    // With a burst of seconds, idle time before the first call is no evidence.
    const Duration busy =
        seconds > 0 ? std::min(span, now - spells.front().from) : span;
    rate = std::max(rate, (amount - burst) / (ToSeconds(busy) + seconds));
  }
  return rate;
}

}  // namespace

void RateFinder::OnRefusal(RefusalPoint point, const Context& context,
                           const History& history) {
  point.accepted = history.total();
  if (points_.empty() ||
      point.accepted.requests > points_.back().accepted.requests) {
    dry_since_ = point.taken.time;
  } else if (points_.size() > 1) {
    points_.pop_back();
  }
  if (!active_ && !points_.empty() &&
      point.taken.time - points_.back().taken.time > 2min) {
    points_.clear();
    dry_since_ = point.taken.time;
    belief_ = {};
  }
  if (points_.size() == kMostPoints) points_.erase(points_.begin());
  points_.push_back(point);
  before_ = belief_;
  probe_ = probed_for_ > 0 ? std::optional(Probe{rate_, slope_}) : std::nullopt;
  Estimate(context, history);
}

void RateFinder::OnEcho(const Context& context, const History& history) {
  if (active_) Estimate(context, history);
}

void RateFinder::Correct(Stamp taken, const Amounts& change) {
  // A point's total was read when its refusal came back, so it holds every call
  // sent by then. Those sent within a round trip of it are counted as earlier.
  for (size_t i = 0; i < points_.size(); ++i) {
    if (taken.order <= points_[i].taken.order) {
      points_[i].accepted = points_[i].accepted + change;
    }
  }
}

void RateFinder::Estimate(const Context& context, const History& history) {
  const RefusalPoint& point = points_.back();
  const double calls = history.BookedSince(context.now - 2min, kRequests);
  for (const Dimension d : kDimensions) {
    usual_charge_[d] = std::max(
        (history.BookedSince(context.now - 2min, d) + Real(point.charge[d])) /
            (std::max(calls, 0.0) + 1),
        1.0);
  }
  belief_ = before_;
  belief_.is_guess = false;
  linger_ = 1min;
  belief_.rate == 0 ? FirstEstimate(context, history)
                    : NextEstimate(context, history);
  if (linger_ == 1min && !context.stated) EstimateWindow(context, history);
  ceiling_ = context.ceiling[belief_.dimension];
  belief_.rate = std::min(belief_.rate, ceiling_);
  if (before_.rate == 0) belief_.best = belief_.rate;

  active_ = true;
  rate_ = belief_.rate * kMargin;
  probed_for_ = 0;
  reviewed_at_ = review_at_ = After(context.resume, FromSeconds(belief_.hold));
  // The server has nothing now, and by a hint no more than this call at its
  // end.
  const double paused = ToSeconds(context.resume - context.now);
  const double charge = Real(point.charge[belief_.dimension]);
  const double level = std::ceil(std::min(charge, Capacity()) - rate_ * paused);
  new_level_ = Whole(point.hint > 0s ? level : std::min(level, 0.0));
  if (linger_ < 1min) new_level_.reset();
}

void RateFinder::FirstEstimate(const Context& context, const History& history) {
  PerDimension<double> recent;
  for (const Dimension d : kDimensions) {
    recent[d] = history.BookedSince(context.now - 61s, d);
    belief_.burst[d] = Whole(recent[d]);
  }
  // Unless it is named, it is the limit that we came closest to; but tokens are
  // the usual one, and a server that stops at a few calls is counting calls.
  const bool few = recent.requests < kFewCalls;
  Dimension d =
      few || recent.tokens < kFewCalls * recent.requests ? kRequests : kTokens;
  double closest = 0;
  for (const Dimension other : kDimensions) {
    const double used = (recent[other] + Real(points_.back().charge[other])) /
                        (60 * context.ceiling[other]);
    if (used > closest) std::tie(closest, d) = std::pair(used, other);
  }
  belief_.dimension = d = context.hit.value_or(d);

  const double ceiling = context.ceiling[d];
  const double used = recent[d] / (60 * ceiling);
  if (context.stated) {
    belief_.rate = *context.stated;
  } else if (used > 0.85) {
    // At a window's edge one refusal does not show that the limit is wrong.
    belief_.rate = 0.9 * ceiling;
    linger_ = 5s;
  } else if (std::isfinite(ceiling) && (few || used < kFloor)) {
    belief_.rate = kBlindCut * ceiling;
  } else if (few && !context.hit) {
    belief_.rate = std::max(recent[d], usual_charge_[d]);
    belief_.is_guess = true;
  } else {
    // The usual bucket holds a minute. If this one holds less, it is faster.
    belief_.rate = std::max(RateShown(history, context.now, d, 0, 60),
                            usual_charge_[d] / 60);
    belief_.is_guess = recent.tokens < kSmallBucket || recent.requests < 3 * kFewCalls;
  }
  belief_.hold = context.stated ? kLongestHold : Beat();
}

void RateFinder::EstimateWindow(const Context& context, const History& history) {
  const Dimension d = belief_.dimension;
  const Instant start = dry_since_ - 1min;
  const double accepted = history.BookedSince(start, d);
  const double dry = ToSeconds(context.resume - dry_since_);
  if (history.BookedSince(start, kRequests) < kFewCalls || dry > 2 * 60) return;
  // A bucket would have room for the call much sooner.
  belief_.windowed |= dry > 5 && dry * accepted / 60 > 4 * Real(points_.back().charge[d]);
  if (!belief_.windowed) return;
  belief_.rate = kWindowShare * accepted / 60;
  belief_.hold = std::max(belief_.hold, kLongestHold);
  belief_.is_guess = false;
}

Dimension RateFinder::ChooseDimension(const Context& context) const {
  if (context.hit) return *context.hit;
  const Dimension now = before_.dimension;
  // A bucket of tokens that small would not hold a large call.
  if (IsShallow() && !std::isfinite(context.ceiling[now])) return kRequests;
  const Dimension other = now == kRequests ? kTokens : kRequests;
  const auto fit = [&](Dimension d) {
    return FitRate(points_, d,
                   before_.rate * usual_charge_[d] / usual_charge_[now]);
  };
  const RateFit rival = fit(other);
  const RateFit own = fit(now);
  const bool better = rival.points > 3 && rival.points > own.points + 1 &&
                      rival.calls > 4 * kFewCalls && usual_charge_.tokens > 1;
  return better ? other : now;
}

void RateFinder::NextEstimate(const Context& context, const History& history) {
  const Dimension d = belief_.dimension = ChooseDimension(context);
  const double scale = usual_charge_[d] / usual_charge_[before_.dimension];
  const double old = before_.rate * scale;
  belief_.best *= scale;

  const RateFit fit = FitRate(points_, d, old);
  const double middle = (fit.least + fit.most) / 2;
  const bool sharp = fit.most < 1.25 * fit.least;
  double rate = sharp ? middle : std::clamp(old, fit.least, fit.most);
  if (probe_ && IsShallow()) {
    // It overflowed while we were slower than it, which hides refill from the
    // fit. It ran dry soon after the probe passed its rate.
    const double reached = probe_->rate * scale;
    const double burst = std::clamp(Real(belief_.burst[d]) - 1.5 * usual_charge_[d], 0.0, kLikelyBurst * reached);
    rate = std::max(rate, kShown * reached - std::sqrt(2 * burst * probe_->slope * scale));
  } else if (probe_) {
    rate = std::max(rate, kShown * RateShown(history, context.now, d,
                               Real(belief_.burst[d]) + usual_charge_[d], 0));
  } else if (!sharp) {
    rate = std::min({rate, std::max(middle, kBlindCut * old), 0.95 * old});
  }
  // With no burst to spare, a refusal may be mere jitter.
  if (IsShallow() && fit.calls > 0 && belief_.burst.requests < 3) {
    rate = std::max(rate, kJitterCut * old);
  }
  if (fit.calls < kFewCalls) {
    const double known =
        std::isfinite(context.ceiling[d]) && before_.burst.requests < kFewCalls
            ? context.ceiling[d]
            : belief_.best;
    rate = std::max({rate, kFloor * known, 0.5 * old});
  }
  belief_.rate = std::max(rate, kFloor * std::min(belief_.best, old));
  if (context.stated) belief_.rate = std::min(belief_.rate, *context.stated);

  const bool agrees = fit.calls >= kBeatCalls && std::abs(std::log(belief_.rate / old)) < kAgree;
  if (agrees) belief_.best = std::max(belief_.best, belief_.rate);
  const bool has_fallen = belief_.rate < 0.8 * belief_.best;
  // Probing costs a refusal, which should be rare among the calls served.
  const double longest =
      has_fallen ? kLongestHold : std::max(kLongestHold, kHoldBeats * Beat());
  const double baseline = fit.calls * usual_charge_[d] / belief_.rate;
  // A baseline that gives a new answer may span a change, so is checked soon.
  const double earned = sharp ? 2 * baseline : 0;
  belief_.hold = std::min(
      longest, agrees ? std::max(before_.hold * kHoldGrowth, earned)
                      : std::max(Beat(), std::min(earned, belief_.rate < old ? earned : IsShallow() ? 0 : kUnsureHold)));
}

bool RateFinder::IsShallow() const {
  const double rate = probe_ ? probe_->rate : before_.rate;
  return Real(before_.burst[before_.dimension]) < kShallow * rate && !before_.windowed;
}

double RateFinder::Beat() const {
  if (belief_.is_guess) return kShortest;
  return std::clamp(kBeatCalls * usual_charge_[belief_.dimension] / belief_.rate, kShortest, 20.0);
}

void RateFinder::Review(Instant now, bool waiting, const History& history) {
  if (now < review_at()) return;
  if (rate_ >= ceiling_) {
    active_ = false;
    return;
  }
  const double seconds = ToSeconds(now - reviewed_at_);
  const Instant lately = std::max(reviewed_at_, now - 1min);
  const bool busy = waiting || history.BookedSince(lately, belief_.dimension) >
                                   rate_ * ToSeconds(now - lately) / 2;
  // The surer the belief, the more gently it is left.
  const double doubling =
      std::clamp(belief_.hold / 8, Beat(), std::max(Beat(), kLongestDoubling));
  const double first_step = std::clamp(Beat() / belief_.hold, kProbeStart, belief_.is_guess || !IsShallow() ? 1.0 : kShallowStep);
  const double step = doubling / 8;
  // With no stated limit, only demand is a reason to go where we have not been.
  const double most = busy || std::isfinite(ceiling_)
                          ? std::min(ceiling_, Real(kMaxAmount) / 3600)
                          : std::max(belief_.best, rate_);
  // Waiting longer than a doubling would overshoot; idling risks nothing.
  const double probed =
      probed_for_ + (busy ? std::clamp(seconds, step, doubling)
                          : std::max(seconds * std::max(doubling / kLongestDoubling, 1.0), step));
  const double wanted =
      belief_.rate *
      (kMargin +
       first_step * (std::exp2(std::min(probed / doubling, 60.0)) - 1));
  rate_ = std::min(wanted, most);
  probed_for_ =
      doubling * std::log2((rate_ / belief_.rate - kMargin) / first_step + 1);
  slope_ = (rate_ - belief_.rate * (kMargin - first_step)) * std::numbers::ln2 / doubling;
  active_ = rate_ < ceiling_ || probed - probed_for_ < ToSeconds(linger_) + doubling;
  reviewed_at_ = now;
  review_at_ = After(now, rate_ >= ceiling_ ? linger_ : FromSeconds(step));
}

double RateFinder::Capacity() const {
  if (belief_.windowed) return std::max(rate_, 1.0);
  const double burst = 0.8 * Real(belief_.burst[belief_.dimension]) - 1;
  // Timers are a little late, so a high rate needs a few calls' slack.
  return std::max({std::min(burst, 60 * rate_), 0.002 * rate_, 1.0});
}

std::optional<MeterPlan> RateFinder::TakePlan() {
  if (!active_) return std::nullopt;
  const Dimension d = belief_.dimension;
  const MeterSpec spec = {
      .key = {1min, d, Origin::kRefusals},
      .refills = true,
      .strict = false,
      .capacity = Whole(Capacity()),
      .rate = {std::max<int64_t>(Whole(rate_ * 3600), 1), 1h}};
  return MeterPlan{spec, std::exchange(new_level_, std::nullopt)};
}

}  // namespace limiter::internal
