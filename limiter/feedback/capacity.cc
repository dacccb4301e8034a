#include "limiter/feedback/capacity.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

// How much longer one call may take to reach the server than another: as a
// rule, and at worst.
constexpr Duration kUsualTransit = 200ms;
constexpr Duration kLongestTransit = 1s;

// The pause after a 429 with no hint. It triples while nothing gets through.
constexpr Duration kFirstOwnPause = 100ms;
constexpr Duration kLongestOwnPause = 30s;

}  // namespace

Capacity::Capacity(const Options& options, Duration lag, Instant now)
    : provider_(options.provider),
      allows_for_transit_(options.headroom > 0),
      lag_(lag),
      given_(LimitsOf(options)),
      history_(now),
      ramp_(options.ramp_up, options.max_in_flight),
      headers_(provider_,
               {.transit = allows_for_transit_ ? kUsualTransit + lag : lag,
                .shared = options.source != nullptr}) {}

void Capacity::SetGiven(std::vector<Limit> limits) {
  given_ = std::move(limits);
  changed_ = true;
}

void Capacity::Observe(const Books& books) {
  const bool as_generated =
      provider_.charging.output == Charging::Output::kAsGenerated;
  const int64_t unbooked = as_generated ? books.counters().reserved_output : 0;
  history_.Observe(books.now(),
                   books.counters().total - Amounts{0, unbooked, 0, unbooked},
                   unbooked);
}

void Capacity::OnEnded(const Call& call, const Amounts& correction,
                       const Amounts& withheld) {
  history_.Correct(call.sent, correction);
  finder_.Correct(call.taken, correction);
  if (provider_.charging.refund != Charging::Refund::kOnceHeadersShowIt) return;
  for (const Mirror& mirror : headers_.mirrors()) {
    const Dimension d = mirror.key().dimension;
    if (mirror.key().window != 1min) continue;
    // A given limit that is the server's own is meant as the server counts it,
    // and it may not count output at all.
    const bool servers_own = Real(mirror.amount()) / 60 <= Ceiling(d);
    withheld_[d] = std::min(
        mirror.amount(),
        withheld_[d] + (servers_own ? call.charge.output_tokens : withheld[d]));
  }
}

void Capacity::OnHeaders(const Call& call, const Signal& signal,
                         const Books& books) {
  ReadHeaders({call, signal.limits}, books);
}

HeaderLimits::Findings Capacity::ReadHeaders(const HeaderLimits::Reply& reply,
                                             const Books& books) {
  const HeaderLimits::Findings findings =
      headers_.Read(reply, given_, books, history_);
  changed_ |= findings.any;
  if (provider_.charging.refund != Charging::Refund::kOnceHeadersShowIt) {
    return findings;
  }
  // The server has more than we thought, so it did not keep all of the output
  // that we reserved. No header can give back more than that.
  for (const Dimension d : {Dimension::kTokens, Dimension::kOutputTokens}) {
    const int64_t most = withheld_[d] + books.counters().reserved_output;
    const int64_t refund =
        std::max<int64_t>(std::min(findings.rise[d], most), 0);
    withheld_[d] -= refund;
    shown_refunded_[d] += refund;
  }
  return findings;
}

void Capacity::StartEpisode(const Books& books) {
  ++episodes_;
  const int64_t accepted = history_.total().requests;
  const bool dry = accepted <= episode_.accepted_calls;
  episode_ = {books.order(), accepted,
              std::clamp(dry ? 3 * episode_.own_pause : 0s, kFirstOwnPause,
                         kLongestOwnPause)};
}

Instant Capacity::OnThrottled(const Call& call, const Signal& signal,
                              const Books& books) {
  changed_ = true;
  Throttle throttle = {.hit = signal.hit, .now = books.now()};
  if (const std::optional<Limit>& limit = signal.stated_limit;
      limit && Validate(*limit).ok()) {
    headers_.OnStated(*limit, books.now());
    if (std::min(call.estimated_input, call.charge[limit->dimension]) >
        limit->amount) {
      return books.now();  // Only this call is at fault.
    }
    throttle.hit = limit->dimension;
    if (limit->window <= 1min) {
      throttle.stated = Real(limit->amount) / ToSeconds(limit->window);
    }
  }

  const bool is_new = call.taken.order > episode_.order;
  if (is_new) StartEpisode(books);
  const Duration hint = signal.wait.value_or(0s);
  const Duration own_pause = is_new ? episode_.own_pause : kFirstOwnPause;
  throttle.resume = resume_ =
      std::max(resume_, After(books.now(), hint > 0s ? hint : own_pause));

  const auto lacking =
      ReadHeaders({call, signal.limits, true, hint}, books).lacking;
  for (const Dimension d : kDimensions) {
    if (lacking[d] == nullptr) continue;
    Mirror* const named = lacking[throttle.hit.value_or(d)];
    (named != nullptr ? named : lacking[d])->OnRefused(is_new, books.now());
    return resume_;
  }

  for (const Dimension d : kDimensions) throttle.ceiling[d] = Ceiling(d);
  if (is_new) {
    // Whatever is in flight was sent before the refusal, as far as we can tell.
    finder_.OnRefusal({.taken = {call.sent, books.order()},
                       .charge = call.charge,
                       .hint = hint},
                      throttle, history_);
    episode_.is_finders = true;
    ramp_.Finish();
  } else if (episode_.is_finders) {
    finder_.OnEcho(throttle, history_);
  }
  return resume_;
}

void Capacity::Review(const Books& books, const Amounts& next) {
  // When a learned limit goes, what it kept us from has not been proven.
  for (Mirror& mirror : headers_.mirrors())
    changed_ |= mirror.Review(books, history_, backlog_.haste());
  if (std::erase_if(headers_.mirrors(), std::mem_fn(&Mirror::expired)) > 0) {
    ramp_.Restart(books);
  }
  if (books.now() < finder_.review_at()) return;
  changed_ = true;
  finder_.Review(books, next, history_);
  if (!finder_.active()) ramp_.Restart(books);
}

double Capacity::Ceiling(Dimension dimension) const {
  double ceiling = std::numeric_limits<double>::infinity();
  const auto consider = [&](Dimension d, int64_t amount, Duration window) {
    if (d != dimension || window > 1min) return;
    ceiling = std::min(ceiling, Real(amount) / ToSeconds(window));
  };
  for (const Limit& limit : given_) {
    consider(limit.dimension, limit.amount, limit.window);
  }
  for (const Mirror& mirror : headers_.mirrors()) {
    consider(mirror.key().dimension, mirror.amount(), mirror.key().window);
  }
  return ceiling;
}

MeterSpec Capacity::WithMargin(MeterSpec spec) const {
  // One call may be delayed on its way, and arrive together with later ones.
  const Duration transit = allows_for_transit_
                               ? std::min(kLongestTransit, spec.key.window / 20)
                               : 0s;
  // A window's slots add as much again, on average.
  spec.transit = transit / 2 + lag_;
  const double refill =
      Real(spec.rate.amount) * ToSeconds(transit) / ToSeconds(spec.rate.period);
  if (!spec.refills) return spec;
  if (spec.capacity >= 20) {
    spec.reserve += std::min(Whole(std::ceil(refill)), spec.capacity / 20);
  } else {
    // It is too small to spare anything, so it fills a little more slowly.
    spec.rate.period += transit / 2;
  }
  return spec;
}

MeterPlan Capacity::PlanGiven(Limit limit, const Books& books) const {
  if (limit.enforcement == Enforcement::kAutomatic &&
      headers_.Refills(limit.window)) {
    limit.enforcement = Enforcement::kBucket;
  }
  MeterPlan plan = {WithMargin(SpecFor(limit, Origin::kGiven))};
  const int64_t refund =
      limit.window == 1min ? shown_refunded_[limit.dimension] : 0;
  const Meter* const meter = books.Find(plan.spec.key);
  if (refund > 0 && meter != nullptr &&
      meter->spec().refills == plan.spec.refills) {
    plan.level = meter->level() + refund;
  }
  return plan;
}

void Capacity::TakePlans(const Books& books, std::vector<MeterPlan>& plans) {
  for (const Limit& limit : given_) plans.push_back(PlanGiven(limit, books));
  shown_refunded_ = {};

  const double requests = Ceiling(Dimension::kRequests);
  if (provider_.request_slice && std::isfinite(requests)) {
    const Duration slice = *provider_.request_slice;
    const int64_t amount =
        std::max<int64_t>(Whole(requests * ToSeconds(slice) + 1e-9), 1);
    plans.push_back({WithMargin(
        SpecFor({Dimension::kRequests, amount, slice}, Origin::kSlice))});
  }
  for (Mirror& mirror : headers_.mirrors()) {
    MeterPlan& plan = plans.emplace_back(mirror.TakePlan());
    plan.spec = WithMargin(plan.spec);
  }
  if (const auto plan = finder_.TakePlan()) plans.push_back(*plan);
  changed_ = false;
}

void Capacity::UpdateRules(const Books& books, Books::Rules& rules) {
  const bool blind = std::ranges::none_of(
      kDimensions, [&](Dimension d) { return std::isfinite(Ceiling(d)); });
  ramp_.Advance(books, blind, rules);
  rules.mirrored_order = headers_.latest().order;
  rules.review_at = finder_.review_at();
  for (const Mirror& mirror : headers_.mirrors()) {
    rules.review_at = std::min(rules.review_at, mirror.review_at());
  }
}

}  // namespace limiter::internal
