#include "limiter/feedback/rate_finder.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

namespace limiter::internal {
namespace {

using Server = RateBelief::Server;
using namespace std::chrono_literals;

constexpr size_t kMostPoints = 8;
constexpr double kMargin = 0.99;
// The excess over the belief starts small and doubles at most this slowly.
constexpr double kSmallestStep = 0.02;
constexpr double kLongestDoubling = 7;
// A hint shows when the server will have the refused call's charge. Estimates
// are rough, so only this part of it is counted on.
constexpr double kTrusted = 0.85;
// Unneeded for this long, a rate is forgotten.
constexpr Duration kMemory = 10min;

}  // namespace

void RateFinder::OnRefusal(RefusalPoint point, const Throttle& throttle,
                           const History& history) {
  if (!active_ && !points_.empty() &&
      point.taken.time - points_.back().taken.time > 2min) {
    *this = RateFinder();  // The stated limit has held since.
  }
  point.accepted = history.total();
  if (points_.empty() ||
      point.accepted.requests > points_.back().accepted.requests) {
    dry_since_ = point.taken.time;
  } else if (points_.size() > 1) {
    points_.pop_back();  // With nothing between them, the later says it all.
  }
  if (points_.size() == kMostPoints) points_.erase(points_.begin());
  points_.push_back(point);
  before_ = belief_;
  probe_before_ = probed_for_ > 0 ? std::optional(probe_) : std::nullopt;
  Cut(throttle, history);
}

void RateFinder::OnEcho(const Throttle& throttle, const History& history) {
  if (active_) Cut(throttle, history);
}

void RateFinder::Correct(Stamp taken, const Amounts& change) {
  for (RefusalPoint& point : points_) {
    if (taken.order <= point.taken.order)
      point.accepted = point.accepted + change;
  }
}

void RateFinder::Cut(const Throttle& throttle, const History& history) {
  belief_ =
      Revise(before_, {throttle, history, points_, dry_since_, probe_before_});
  active_ = true;
  ceiling_ = throttle.ceiling[belief_.dimension];
  probe_ = {.rate = kMargin * belief_.rate};
  probed_for_ = 0;
  resumed_at_ = throttle.resume;
  reviewed_at_ = review_at_ = After(throttle.resume, FromSeconds(belief_.hold));

  // At a window's edge, what comes free next must not be held back.
  new_level_.reset();
  if (belief_.server == Server::kAtEdge) return;
  // Each try of a fallen limit costs a refusal. Slack keeps it to one.
  const double slack =
      belief_.HasFallen() ? belief_.usual_charge[belief_.dimension] / 2 : 0;
  new_level_ = Whole(LevelAtRefusal(throttle) - slack);
}

double RateFinder::LevelAtRefusal(const Throttle& throttle) const {
  const RefusalPoint& point = points_.back();
  const double charge = Real(point.charge[belief_.dimension]);
  if (belief_.server == Server::kDeep && point.hint > 0s &&
      probe_.rate * ToSeconds(point.hint - 1s) < charge) {
    // The hint is the time to refill what was missing, rounded up.
    return std::max(kTrusted * charge - probe_.rate * ToSeconds(point.hint),
                    0.0);
  }
  // The server has no more than this call when the pause ends. Without a hint,
  // it may have nothing now.
  const double level =
      std::ceil(std::min(charge, Burst()) -
                probe_.rate * ToSeconds(throttle.resume - throttle.now));
  return point.hint > 0s ? level : std::min(level, 0.0);
}

// Whether it is our rate that holds calls back, rather than another limit.
bool RateFinder::IsBusy(const Books& books, const Amounts& next,
                        const History& history) const {
  const Dimension d = belief_.dimension;
  const Meter* const meter = books.Find(key());
  if (meter != nullptr && next.requests > 0 &&
      meter->level() < std::min(next[d], meter->spec().capacity)) {
    return true;
  }
  const Duration lately = std::clamp<Duration>(
      books.now() - reviewed_at_, FromSeconds(belief_.Beat()), 1min);
  return history.BookedSince(books.now() - lately, d) >
         probe_.rate * ToSeconds(lately) / 2;
}

void RateFinder::Review(const Books& books, const Amounts& next,
                        const History& history) {
  const Instant now = books.now();
  if (now < review_at()) return;
  const bool unneeded = now - resumed_at_ > kMemory &&
                        history.BookedSince(now - kMemory, belief_.dimension) <
                            belief_.rate * ToSeconds(kMemory) / 4;
  if (probe_.rate >= std::min(ceiling_, kFastestRate) || unneeded) {
    active_ = false;
    return;
  }
  // The surer the belief, the more gently it is left.
  const double beat = belief_.Beat();
  const double doubling =
      std::max(beat, std::min(belief_.hold / 8, kLongestDoubling));
  const double step =
      std::clamp(beat / belief_.hold, kSmallestStep,
                 belief_.server == Server::kShallow ? 0.1 : 1.0);
  const double tick = doubling / 8;

  const bool busy = IsBusy(books, next, history);
  // A long stride under load would overshoot; while idle it risks nothing.
  const double seconds = std::max(ToSeconds(now - reviewed_at_), tick);
  const double probed =
      probed_for_ +
      (busy ? std::min(seconds, doubling)
            : seconds * std::max(doubling / kLongestDoubling, 1.0));
  // With no stated limit, only demand is a reason to go where we have not been.
  const double most = busy || std::isfinite(ceiling_)
                          ? std::min(ceiling_, kFastestRate)
                          : std::max(belief_.best, probe_.rate);

  const double base = belief_.rate * (kMargin - step);
  const double first = belief_.rate * step;
  probe_.rate = std::min(
      base + first * std::exp2(std::min(probed / doubling, 60.0)), most);
  probe_.slope = (probe_.rate - base) * std::numbers::ln2 / doubling;
  probed_for_ =
      doubling * std::log2(std::max((probe_.rate - base) / first, 1.0));

  // It stays for a while at the ceiling, to keep the burst small.
  const Duration linger = belief_.server == Server::kAtEdge ? 5s : 1min;
  const bool arrived = probe_.rate >= ceiling_;
  active_ = !arrived || probed - probed_for_ < ToSeconds(linger) + doubling;
  reviewed_at_ = now;
  review_at_ = After(now, arrived ? linger : FromSeconds(tick));
}

MeterKey RateFinder::key() const {
  return {1min, belief_.dimension, Origin::kRefusals};
}

double RateFinder::Burst() const {
  const double rate = probe_.rate;
  if (belief_.server == Server::kWindow) return std::max(rate, 1.0);
  const double shown = 0.8 * belief_.burst[belief_.dimension] - 1;
  // Timers are a little late, so a high rate needs a few calls' slack.
  return std::max({std::min(shown, 60 * rate), 0.002 * rate, 1.0});
}

std::optional<MeterPlan> RateFinder::TakePlan() {
  if (!active_) return std::nullopt;
  const MeterSpec spec = {
      .key = key(),
      .refills = true,
      .strict = false,
      .capacity = Whole(Burst()),
      .rate = {std::max<int64_t>(Whole(probe_.rate * 3600), 1), 1h}};
  return MeterPlan{spec, std::exchange(new_level_, std::nullopt)};
}

}  // namespace limiter::internal
