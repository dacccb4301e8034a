// A lease is one more meter, which never refills, so the lock-free path spends
// it like any other. A tally is a window meter too large ever to refuse.

#include "limiter/core/sharing.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include "limiter/core/core.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;
using Scope = QuotaSource::Scope;
using Tally = QuotaSource::Tally;

constexpr int64_t kTallySteps = 8;

MeterKey KeyOf(const Scope& scope) {
  return {scope.window, scope.dimension, Origin::kLease};
}

Tally TallyOf(const Meter& meter) {
  const int64_t used = meter.spec().capacity - meter.level();
  Tally tally = {.scope = {meter.dimension(), meter.spec().key.window},
                 .used = used};
  if (used > 0) tally.falls_at = meter.Reaches(meter.level() + 1);
  for (int64_t step = 1, gone = 0; step <= kTallySteps; ++step) {
    const int64_t amount = used * step / kTallySteps - gone;
    if (amount == 0) continue;
    gone += amount;
    tally.steps.push_back({meter.Reaches(meter.level() + gone), amount});
  }
  return tally;
}

// What refusals show is this limiter's part of a limit, not the limit, and an
// amount that headers only hint at may be too low. Neither is passed on.
std::optional<QuotaSource::Offer> OfferOf(const Meter& meter) {
  const MeterSpec& spec = meter.spec();
  if (spec.key.origin == Origin::kRefusals || !spec.strict) return std::nullopt;
  const bool learned = spec.key.origin == Origin::kHeaders;
  // A mirror's rate and reserve allow for the other members, as strangers.
  return QuotaSource::Offer{
      .scope = {meter.dimension(), spec.key.window},
      .amount = learned ? spec.capacity : spec.rate.amount,
      .burst = spec.refills ? spec.capacity : 0,
      .reserve = std::min(spec.reserve, spec.capacity / 20),
      .learned = learned,
      .level = meter.level()};
}

void Describe(const Books& books, int64_t max_in_flight,
              QuotaSource::Need& need) {
  for (const Meter& meter : books.meters()) {
    if (meter.is_lease()) {
      need.credit[meter.dimension()] = meter.level();
    } else if (meter.spec().key.origin == Origin::kLease) {
      need.tallies.push_back(TallyOf(meter));
    } else if (const auto offer = OfferOf(meter)) {
      need.offers.push_back(*offer);
    }
  }
  const int64_t calls = books.counters().in_flight;
  need.tallies.push_back({.used = calls, .steps = {{books.now(), calls}}});
  if (max_in_flight <= kMaxAmount)
    need.offers.push_back({.amount = max_in_flight});
}

// That of our own limit on the window, if we have one.
Duration TransitOf(Duration window, const Books& books) {
  for (const Meter& meter : books.meters()) {
    if (meter.spec().key.window == window) return meter.spec().transit;
  }
  return std::min<Duration>(window / 20, 1s);
}

// Appends the meters that `supply` calls for. Returns whether `books` differ.
bool Plan(const QuotaSource::Supply& supply, const Books& books,
          std::vector<MeterPlan>& plans) {
  const size_t before = plans.size();
  bool changed = false;
  for (const Dimension d : kDimensions) {
    const std::optional<QuotaSource::Lease>& lease = supply.leases[d];
    if (!lease) continue;
    const MeterSpec spec = {
        .key = KeyOf({d}),
        .refills = true,
        .strict = false,
        .capacity = kMaxAmount,
        .lease = {lease->amount, lease->scope.window, lease->wait}};
    const Meter* const meter = books.Find(spec.key);
    changed |= meter == nullptr || meter->level() != lease->credit ||
               meter->spec().lease != spec.lease;
    plans.push_back({spec, lease->credit});
  }
  for (const Scope& scope : supply.windows) {
    changed |= books.Find(KeyOf(scope)) == nullptr;
    plans.push_back({{.key = KeyOf(scope),
                      .strict = false,
                      .capacity = kMaxAmount,
                      .transit = TransitOf(scope.window, books)}});
  }
  const size_t had = std::ranges::count(
      books.meters(), Origin::kLease,
      [](const Meter& meter) { return meter.spec().key.origin; });
  return changed || had != plans.size() - before;
}

}  // namespace

QuotaSource::Reading ReadingOf(const Signal& signal, Instant sent) {
  QuotaSource::Reading reading = {.sent = sent};
  for (const Dimension d : kDimensions) {
    const LimitReport& report = signal.limits[d];
    if (report.window.value_or(1min) == 1min)
      reading.remaining[d] = report.remaining;
  }
  return reading;
}

Core::Shared Core::Share(Turn& turn, const Amounts& next) {
  QuotaSource::Need need = {.now = turn.now(),
                            .next = next,
                            .waiting = queue_.total(),
                            .paused_until = breaker_.paused_until()};
  Describe(turn.books(), max_in_flight_, need);
  need.reading = reading_;
  if (need.reading) {
    need.reading->may_show_refunds = options_.provider.charging.refund ==
                                     Charging::Refund::kOnceHeadersShowIt;
  }
  if (breaker_.stop()) need.halt = {*breaker_.stop(), breaker_.next_probe()};
  const QuotaSource::Supply supply = options_.source->Exchange(std::move(need));

  breaker_.PauseUntil(supply.paused_until);
  if (supply.halt) {
    if (supply.halt->stop != breaker_.stop()) Stop(supply.halt->stop, turn);
    breaker_.set_next_probe(supply.halt->next_probe);
  } else {
    breaker_.Close();
  }
  // Waiters are woken by the source; only TryAcquire() needs to come back.
  return {.replan = Plan(supply, turn.books(), plans_),
          .review_at = queue_.empty() ? supply.quiet_until : kNever};
}

}  // namespace limiter::internal
