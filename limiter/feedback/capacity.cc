#include "limiter/feedback/capacity.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

#include "limiter/feedback/refill.h"
#include "limiter/feedback/tune.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

// How much longer one call may take to reach the server than another: as a
// rule, and at worst.
KNOB(kUsualTransitS, 0.2);
constexpr Duration kLongestTransit = 1s;

// The pause after a 429 with no hint. It triples while nothing gets through.
constexpr Duration kFirstOwnPause = 100ms;
constexpr Duration kLongestOwnPause = 30s;

}  // namespace

Capacity::Capacity(const Options& options, Duration lag, Instant now)
    : provider_(options.provider),
      transit_(options.headroom > 0 ? FromSeconds(kUsualTransitS) + lag : lag),
      lag_(lag),
      given_(LimitsOf(options)),
      history_(now),
      ramp_(options.ramp_up) {}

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
  for (const Mirror& mirror : mirrors_) {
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
  ReadReports(call, signal, false, books);
}

Mirror* Capacity::ReadReports(const Call& call, const Signal& signal,
                              bool refused, const Books& books) {
  // A refusal comes straight back, so it is fresh even if it was overtaken.
  if (call.sent + (refused ? transit_ : 0s) < latest_sent_) return nullptr;
  std::optional<MeterKey> short_of;
  for (const Dimension d : kDimensions) {
    const LimitReport& report = signal.limits[d];
    Mirror* const mirror = MirrorFor(d, report, call, books.now());
    if (mirror == nullptr) continue;
    changed_ = true;
    mirror->SetRefills(Refills(mirror->key().window) || !report.remaining);
    if (!report.remaining) continue;

    latest_sent_ = std::max(latest_sent_, call.sent);
    mirrored_order_ = std::max(mirrored_order_, call.taken.order);
    const int64_t rounding =
        d == Dimension::kRequests ? 1 : provider_.token_rounding;
    const int64_t rise = mirror->OnReport(
        {call.sent, std::min(*report.remaining, mirror->amount()), rounding,
         call.charge[d], refused, report.reset},
        books, history_);
    CreditGiven(*mirror, rise, books);
    // The server may charge a good deal more than we think.
    const bool lacks =
        *report.remaining <
        (d == Dimension::kRequests ? 1 : 2 * call.charge[d] + rounding);
    if (lacks && (!short_of || signal.hit == d)) short_of = mirror->key();
  }
  const auto found = std::ranges::find(mirrors_, short_of, &Mirror::key);
  return found == mirrors_.end() ? nullptr : &*found;
}

Mirror* Capacity::MirrorFor(Dimension dimension, const LimitReport& report,
                            const Call& call, Instant now) {
  // A limit of zero is a plan without this model, which errors say better.
  if (report.limit == 0 || (!report.limit && !report.remaining)) return nullptr;
  const Mirror* known = nullptr;
  for (const Mirror& mirror : mirrors_) {
    if (mirror.key().dimension != dimension) continue;
    if (known == nullptr || mirror.amount() == report.limit) known = &mirror;
  }
  const bool same =
      known && report.limit.value_or(known->amount()) == known->amount();
  const Duration believed = same ? known->key().window : 1min;
  const RefillClue clue = ReadRefillClue(
      report, now - call.sent,
      dimension == Dimension::kRequests ? 1 : provider_.token_rounding,
      believed);
  const Duration window =
      std::clamp<Duration>(clue.window.value_or(believed), 1ms, 366 * 24h);

  // With only the remainder told, the limit is at least the most seen of it.
  int64_t amount = report.limit.value_or(0);
  if (!report.limit) {
    amount = std::max(
        known ? known->amount() : 1,
        std::min(*report.remaining + call.charge[dimension], kMaxAmount));
    for (const Limit& limit : given_) {
      if (limit.dimension == dimension && limit.window == window) {
        amount = std::max(amount, limit.amount);
      }
    }
  }
  Mirror& mirror = Place(dimension, window, amount);
  mirror.SetAmount(amount, report.limit.has_value(), now);
  mirror.evidence().Add(clue.weight);
  return &mirror;
}

Mirror& Capacity::Place(Dimension dimension, Duration window, int64_t amount) {
  Mirror* outdated = nullptr;
  int others = 0;
  for (Mirror& mirror : mirrors_) {
    if (mirror.key().dimension != dimension) continue;
    if (mirror.key().window == window) return mirror;
    // The same amount is the same limit, whose window was guessed wrongly.
    if (mirror.amount() == amount || (++others == 2 && outdated == nullptr)) {
      outdated = &mirror;
    }
  }
  const Mirror mirror(dimension, window, transit_);
  return outdated != nullptr ? *outdated = mirror
                             : mirrors_.emplace_back(mirror);
}

void Capacity::CreditGiven(const Mirror& mirror, int64_t rise,
                           const Books& books) {
  const Dimension d = mirror.key().dimension;
  if (provider_.charging.refund != Charging::Refund::kOnceHeadersShowIt ||
      (d != Dimension::kTokens && d != Dimension::kOutputTokens)) {
    return;
  }
  // The server has more than we thought, so it did not keep all of the output
  // that we reserved. No header can give back more than that.
  const int64_t credit =
      std::min(rise, withheld_[d] + books.counters().reserved_output);
  if (credit <= 0) return;
  withheld_[d] -= credit;
  credits_.push_back({{mirror.key().window, d, Origin::kGiven}, credit});
}

bool Capacity::OnStatedLimit(const Call& call, const Limit& limit,
                             Instant now) {
  if (!Validate(limit).ok()) return true;
  Mirror& mirror = Place(limit.dimension, limit.window, limit.amount);
  // With no count to mirror, a bucket is the bound that is sure to be right.
  if (mirror.amount() != limit.amount) mirror.SetRefills(true);
  mirror.SetAmount(limit.amount, true, now);
  changed_ = true;
  return call.estimated_input <= limit.amount ||
         call.charge[limit.dimension] <= limit.amount;
}

Instant Capacity::OnThrottled(const Call& call, const Signal& signal,
                              const Books& books) {
  const Instant now = books.now();
  if (signal.stated_limit && !OnStatedLimit(call, *signal.stated_limit, now)) {
    return now;  // Only this call is at fault.
  }
  const bool new_episode = call.taken.order > episode_order_;
  if (new_episode) {
    ++episodes_;
    episode_order_ = books.order();
    const int64_t accepted = history_.total().requests;
    const bool dry = accepted <= std::exchange(accepted_at_episode_, accepted);
    own_pause_ =
        std::clamp(dry ? 3 * own_pause_ : 0s, kFirstOwnPause, kLongestOwnPause);
    finder_has_episode_ = false;
  }
  const Duration hint = signal.wait.value_or(0s);
  resume_ = std::max(resume_, After(now, hint > 0s     ? hint
                                         : new_episode ? own_pause_
                                                       : kFirstOwnPause));
  changed_ = true;

  std::optional<double> stated;
  if (const std::optional<Limit>& limit = signal.stated_limit;
      limit && limit->window <= 1min && limit->amount > 0) {
    stated = Real(limit->amount) / ToSeconds(limit->window);
  }
  if (Mirror* const mirror = ReadReports(call, signal, true, books)) {
    mirror->OnRefused(new_episode, books);
    return resume_;
  }
  RateFinder::Context context = {
      .hit = stated ? signal.stated_limit->dimension : signal.hit,
      .stated = stated,
      .now = now,
      .resume = resume_};
  for (const Dimension d : kDimensions) context.ceiling[d] = Ceiling(d);
  if (new_episode) {
    finder_.OnRefusal({.taken = {call.sent, books.order()},
                       .charge = call.charge,
                       .hint = hint},
                      context, history_);
    finder_has_episode_ = true;
    ramp_.Finish();
  } else if (finder_has_episode_) {
    finder_.OnEcho(context, history_);
  }
  return resume_;
}

void Capacity::Review(const Books& books, bool waiting) {
  for (Mirror& mirror : mirrors_) changed_ |= mirror.Review(books, history_);
  const auto expired = [&](const Mirror& mirror) {
    return books.now() >= mirror.expires_at();
  };
  if (std::erase_if(mirrors_, expired) > 0) ramp_.Restart(books);
  if (books.now() < finder_.review_at()) return;
  changed_ = true;
  finder_.Review(books.now(), waiting, history_);
  // The stated burst is allowed again, and has not been proven.
  if (!finder_.active()) ramp_.Restart(books);
}

bool Capacity::Refills(Duration window) const {
  if (provider_.enforcement != Enforcement::kAutomatic) {
    return provider_.enforcement == Enforcement::kBucket;
  }
  return std::ranges::any_of(mirrors_, [&](const Mirror& mirror) {
    return mirror.key().window == window && mirror.evidence().continuous();
  });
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
  for (const Mirror& mirror : mirrors_) {
    consider(mirror.key().dimension, mirror.amount(), mirror.key().window);
  }
  return ceiling;
}

MeterSpec Capacity::WithMargin(MeterSpec spec) const {
  // One call may be delayed on its way, and arrive together with later ones.
  const Duration transit =
      transit_ > lag_ ? std::min(kLongestTransit, spec.key.window / 20) : 0s;
  // A window's slots add as much again, on average.
  spec.transit = transit / 2 + lag_;
  const double refill =
      Real(spec.rate.amount) * ToSeconds(transit) / ToSeconds(spec.rate.period);
  if (!spec.refills) return spec;
  if (spec.capacity >= 20) {
    spec.reserve += std::min(Whole(std::ceil(refill)), spec.capacity / 20);
  } else {
    // It is too small to spare anything, so it fills a little more slowly.
    spec.rate.period += transit;
  }
  return spec;
}

void Capacity::TakePlans(const Books& books, std::vector<MeterPlan>& plans) {
  for (Limit limit : given_) {
    if (limit.enforcement == Enforcement::kAutomatic && Refills(limit.window)) {
      limit.enforcement = Enforcement::kBucket;
    }
    MeterPlan& plan = plans.emplace_back(
        MeterPlan{WithMargin(SpecFor(limit, Origin::kGiven))});
    const Meter* const meter = books.Find(plan.spec.key);
    for (const auto& [key, credit] : credits_) {
      if (key != plan.spec.key || meter == nullptr ||
          meter->spec().refills != plan.spec.refills) {
        continue;
      }
      plan.level = plan.level.value_or(meter->level()) + credit;
    }
  }
  credits_.clear();

  const double requests = Ceiling(Dimension::kRequests);
  if (provider_.request_slice && std::isfinite(requests)) {
    const Duration slice = *provider_.request_slice;
    const int64_t amount =
        std::max<int64_t>(Whole(requests * ToSeconds(slice) + 1e-9), 1);
    plans.push_back({WithMargin(
        SpecFor({Dimension::kRequests, amount, slice}, Origin::kSlice))});
  }
  for (Mirror& mirror : mirrors_) {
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
  rules.mirrored_order = mirrored_order_;
  rules.review_at = finder_.review_at();
  for (const Mirror& mirror : mirrors_) {
    rules.review_at = std::min(rules.review_at, mirror.review_at());
  }
}

}  // namespace limiter::internal
