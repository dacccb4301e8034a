#include "limiter/redis/member.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace limiter::redis::internal {
namespace {

using ::limiter::internal::Real;
using ::limiter::internal::Whole;
using Need = QuotaSource::Need;
using namespace std::chrono_literals;

// The time between syncs: at least, while spending, while cut off, and at most.
constexpr Duration kShortestGap = 2ms;
constexpr Duration kBusyGap = 200ms;
constexpr Duration kRetryGap = 250ms;
constexpr Duration kLongestGap = 1s;

// A slice lasts for three syncs, so that it rarely runs out between them.
constexpr Duration kSliceTime = 3 * kBusyGap;
// While nobody waits, idle members together hold one part in this many.
constexpr int64_t kIdlePart = 16;
// While members queue, a turn is one call or this much refill.
constexpr double kTurnSeconds = 0.05;

// A refused TryAcquire() is heard this often, and its claim is kept for this
// long after the wait that it was told.
constexpr Duration kQuietTime = 20ms;
constexpr Duration kAskLifetime = 2s;

// A member that uses the whole quota weighs this much more than an idle one.
constexpr int64_t kIdleWeight = 50;
constexpr double kBusyWeight = 1000;
// Members hear of their shares at different moments, so the sum is not exact.
constexpr double kShareMargin = 0.95;
// For a member that was cut off before its first answer.
constexpr double kUnknownShare = 0.1;

}  // namespace

Member::Member(Instant now) : answered_at_(now) {
  fallback_.Reset(kUnknownShare, now);
}

QuotaSource::Supply Member::Exchange(Need need) {
  NoteDemand(need);
  NoteSpending(need);
  NoteOffers(need);
  urgent_ |= breaker_.OnNeed(need);
  need_ = std::move(need);
  LimitCredit();
  told_ = credit_;
  QuotaSource::Supply supply = MakeSupply();
  NoteNewLeases(supply);
  return supply;
}

// A limit that has just been learned knows nothing of the calls in flight.
void Member::NoteNewLeases(const QuotaSource::Supply& supply) {
  const double calls = Real(UsedIn({}, need_.tallies));
  for (const Dimension d : kDimensions) {
    const bool was_leased =
        std::exchange(leased_[d], supply.leases[d].has_value());
    if (was_leased || !leased_[d] || calls == 0) continue;
    unreported_[d] += Whole(calls * Real(usual_call_[d]));
    urgent_ = true;
  }
}

void Member::NoteDemand(const Need& need) {
  const bool queued = need.waiting.requests > 0;
  if (need.next.requests > 0) {
    next_ = usual_call_ = need.next;
    next_lapses_ =
        queued ? need.now : After(need.now + kAskLifetime, answer_.wait);
    if (!queued) quiet_until_ = need.now + kQuietTime;
  } else if (need.now >= next_lapses_ ||
             (need.credit != told_ && !answer_.queued)) {
    next_ = {};
  }
}

void Member::NoteSpending(const Need& need) {
  const Amounts spent = told_ - need.credit;
  credit_ = credit_ - spent;
  unreported_ = unreported_ + spent;
  pace_.OnSpent(spent);
  fallback_.Advance(need.now, spent, next_);
}

void Member::NoteOffers(const Need& need) {
  std::vector<SharedLimit> offers;
  for (const QuotaSource::Offer& offer : need.offers) {
    SharedLimit& limit = offers.emplace_back(
        SharedLimit{.scope = {offer.scope.dimension,
                              std::chrono::ceil<std::chrono::milliseconds>(
                                  offer.scope.window)},
                    .amount = offer.amount,
                    .burst = offer.burst,
                    .reserve = offer.reserve,
                    .learned = offer.learned,
                    .level = offer.level});
    const auto old = std::ranges::find_if(
        offers_, [&](const SharedLimit& other) { return other.SameAs(limit); });
    limit.fresh = old == offers_.end() || old->fresh;
    if (old != offers_.end()) continue;
    urgent_ = true;
    fallback_.Add(limit, 0);
  }
  offers_ = std::move(offers);
}

void Member::LimitCredit() {
  const bool trim = std::exchange(trim_, false);
  if (alone()) {
    credit_ = fallback_.Credit(need_.tallies, next_);
    return;
  }
  // A refund frees nothing in a window that its call has already left.
  for (const Tally& reported : report_.tallies) {
    const Dimension d = reported.scope.dimension;
    if (reported.scope.window == Duration::zero()) continue;
    const int64_t ours = reported.used + report_.held[d] + answer_.grant[d];
    credit_[d] =
        std::min(credit_[d], ours - UsedIn(reported.scope, need_.tallies));
  }
  if (!trim) return;
  // Part of a call is no use, and two members with parts could wait for ever.
  const bool lacks = Lacks();
  const Amounts wanted = answer_.others_wait ? Turn() : Want();
  for (const Dimension d : kDimensions) {
    const int64_t keep = lacks ? 0 : std::max(next_[d], wanted[d]);
    credit_[d] = std::clamp<int64_t>(credit_[d], 0, keep);
  }
}

QuotaSource::Supply Member::MakeSupply() const {
  QuotaSource::Supply supply = {.paused_until = breaker_.paused_until(),
                                .halt = breaker_.halt(),
                                .quiet_until = quiet_until_};
  PerDimension<int64_t> least_free;
  ForEachLimit([&](const SharedLimit& limit) {
    const Dimension d = limit.scope.dimension;
    if (!supply.leases[d] || limit.free < least_free[d]) {
      least_free[d] = limit.free;
      supply.leases[d] = {
          credit_[d], limit.scope, limit.amount,
          alone() ? kRetryGap : std::max(answer_.wait, 2 * kShortestGap)};
    }
    if (limit.burst == 0 && !limit.is_cap_in_flight() &&
        supply.windows.size() < QuotaSource::kMaxTallies &&
        std::ranges::count(supply.windows, limit.scope) == 0) {
      supply.windows.push_back(limit.scope);
    }
  });
  return supply;
}

void Member::ForEachLimit(
    absl::FunctionRef<void(const SharedLimit&)> visit) const {
  for (const SharedLimit& limit : answer_.limits) visit(limit);
  if (alone()) fallback_.ForEachLimit(visit);
  for (const SharedLimit& limit : offers_) {
    if (limit.fresh) visit(limit);
  }
}

bool Member::Lacks() const {
  bool lacks = false;
  ForEachLimit([&](const SharedLimit& limit) {
    const Dimension d = limit.scope.dimension;
    lacks |= next_.requests > 0 && credit_[d] < next_[d];
  });
  return lacks;
}

Amounts Member::Want() const {
  Amounts smallest = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};
  ForEachLimit([&](const SharedLimit& limit) {
    int64_t& amount = smallest[limit.scope.dimension];
    amount = std::min(amount, limit.capacity());
  });
  Amounts want;
  for (const Dimension d : kDimensions) {
    const int64_t idle =
        std::max(smallest[d] / kIdlePart / answer_.members, usual_call_[d]);
    want[d] =
        std::max(pace_.PeakOver(kSliceTime, d), answer_.others_wait ? 0 : idle);
  }
  return want;
}

Amounts Member::Turn() const {
  Amounts turn;
  for (const Dimension d : kDimensions) {
    turn[d] = std::max(pace_.PeakOver(kSliceTime, d), need_.waiting[d]);
  }
  ForEachLimit([&](const SharedLimit& limit) {
    const int64_t most =
        limit.is_cap_in_flight()
            ? 0
            : std::min(Whole(limit.per_second() * kTurnSeconds),
                       limit.capacity() / 4);
    turn[limit.scope.dimension] = std::min(turn[limit.scope.dimension], most);
  });
  return turn;
}

Instant Member::FreesQuotaAt() const {
  Instant first = kNever;
  for (const Tally& reported : report_.tallies) {
    const bool limited = std::ranges::count(answer_.limits, reported.scope,
                                            &SharedLimit::scope) > 0;
    if (!limited || reported.used == 0) continue;
    // Calls end on the lock-free path, unseen, unless others wait behind them.
    const Instant falls_at =
        UsedIn(reported.scope, need_.tallies) < reported.used
            ? report_.now
            : std::min(reported.falls_at, report_.now + kBusyGap);
    first = std::min(first, std::max(falls_at, report_.now + kQuietTime));
  }
  return first;
}

Instant Member::due() const {
  if (!link_.ok()) return retry_at_;
  if (urgent_ ||
      (!alone() && Lacks() && (!answer_.queued || next_ != claimed_for_))) {
    return report_.now + kShortestGap;
  }
  const bool busy =
      alone() || report_.spent != Amounts() || unreported_ != Amounts();
  Instant due = report_.now + (busy ? kBusyGap : kLongestGap);
  if (answer_.queued) {
    due = std::min(due,
                   After(answered_at_, std::max(answer_.poll, kShortestGap)));
  }
  return answer_.queued || answer_.others_wait ? std::min(due, FreesQuotaAt())
                                               : due;
}

int64_t Member::Weight() const {
  double used = 0;
  ForEachLimit([&](const SharedLimit& limit) {
    if (limit.is_cap_in_flight()) return;
    used = std::max(used,
                    pace_.average(limit.scope.dimension) / limit.per_second());
  });
  return kIdleWeight + Whole(kBusyWeight * std::min(used, 1.0));
}

Report Member::MakeReport(Instant now, bool leaves) {
  pace_.Measure(now - report_.now);
  Report report = {.now = now,
                   .born = answer_.born,
                   .leaves = leaves,
                   .weight = Weight(),
                   .spent = unreported_,
                   .want = Want(),
                   .tallies = need_.tallies,
                   .limits = offers_};
  breaker_.AddTo(report);
  if (!link_.ok()) {
    report.covered =
        FromSeconds(fallback_.share() * ToSeconds(now - answered_at_));
  }
  // A reading can be judged once there has been an answer since its call.
  auto reading = std::exchange(earlier_reading_, need_.reading);
  if (need_.reading && need_.reading->sent < answered_at_)
    reading = need_.reading;
  if (reading) report.corrections = drift_.Corrections(*reading);

  const bool claims = !leaves && Lacks();
  const Amounts turn = Turn();
  ForEachLimit([&](const SharedLimit& limit) {
    const Dimension d = limit.scope.dimension;
    report.held[d] = leaves ? 0 : std::max<int64_t>(credit_[d], 0);
    if (claims) {
      report.claim[d] =
          std::max<int64_t>(std::max(next_[d], turn[d]) - credit_[d], 0);
    }
    // Should Redis have lost a level, it gets the last that we heard.
    for (SharedLimit& offer : report.limits) {
      if (offer.scope == limit.scope)
        offer.level = std::min(offer.level, limit.level);
    }
  });
  claimed_for_ = next_;
  urgent_ = false;
  answer_.grant = {};
  return report_ = std::move(report);
}

void Member::OnAnswer(Answer answer, Instant now) {
  unreported_ = unreported_ - report_.spent;
  credit_ = credit_ + answer.grant;
  if (answer.grant != Amounts()) quiet_until_ = Instant();
  for (SharedLimit& offer : offers_) {
    offer.fresh &= std::ranges::none_of(
        report_.limits,
        [&](const SharedLimit& sent) { return sent.SameAs(offer); });
  }

  breaker_.OnAnswer(report_, answer_, answer, now - report_.now + kShortestGap);
  if (answer.born != answer_.born) drift_.Forget();
  drift_.Record(answer.limits, now);
  if (!answer.settling) {
    fallback_.Reset(kShareMargin * Real(report_.weight) / Real(answer.weight),
                    now);
    for (const SharedLimit& limit : answer.limits) {
      fallback_.Add(
          limit,
          credit_[limit.scope.dimension] +
              (limit.burst > 0 ? 0 : UsedIn(limit.scope, need_.tallies)));
    }
  }
  answer_ = std::move(answer);
  answered_at_ = now;
  link_ = absl::OkStatus();

  // What has no limit any more has no lease, and so no credit.
  const QuotaSource::Supply supply = MakeSupply();
  for (const Dimension d : kDimensions) {
    if (!supply.leases[d]) credit_[d] = 0;
  }
}

void Member::OnFailure(absl::Status error, Instant now) {
  retry_at_ = now + kRetryGap;
  link_ = std::move(error);
  breaker_.OnFailure(report_);
  for (const SharedLimit& offer : offers_) {
    if (offer.fresh) fallback_.Add(offer, 0);
  }
}

SharedStats Member::GetStats() const {
  SharedStats stats = {.link = link_, .processes = answer_.members};
  for (const SharedLimit& shared : answer_.limits) {
    if (shared.is_cap_in_flight()) continue;
    Limit limit = {
        shared.scope.dimension, shared.amount, shared.scope.window,
        shared.burst > 0 ? Enforcement::kBucket : Enforcement::kRollingWindow};
    if (shared.capacity() != shared.amount) limit.burst = shared.burst;
    stats.limits.push_back({limit, shared.learned, shared.level});
  }
  return stats;
}

}  // namespace limiter::redis::internal
