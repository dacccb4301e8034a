#include "limiter/feedback/mirror.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "limiter/bucket/amounts.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

// After this long a call above the limit is sent, to see if it has been raised.
constexpr Duration kCertainFor = 10min;
// A limit on a long window could hold calls for days on one header's word.
constexpr Duration kTrustedFor = 1h;

}  // namespace

Mirror::Mirror(Dimension dimension, Duration window, Setting setting)
    : key_{window, dimension, Origin::kHeaders},
      transit_(setting.transit),
      shared_(setting.shared) {}

void Mirror::SetAmount(int64_t amount, bool certain, Instant now) {
  if (std::exchange(amount_, amount) != amount) neighbours_.ForgetReadings();
  certain_ = certain;
  confirmed_at_ = now;
  doubt_at_ = now + kCertainFor;
}

BucketModel Mirror::Model() const {
  return {key_.dimension, Real(amount_), Real(amount_) / ToSeconds(key_.window),
          transit_};
}

Range Mirror::RangeNow(const Reading& reading, Instant now,
                       const History& history) const {
  BucketModel model = Model();
  model.per_second = refills_ ? neighbours_.RefillLeft(model) : 0;
  Range range = Replay(reading, now, model, history);
  if (!refills_) {
    // What we sent a window ago may have expired since.
    const Duration slack = transit_ + key_.window / 30;
    range.most +=
        history.BookedSince(reading.sent - key_.window - slack,
                            key_.dimension) -
        history.BookedSince(now - key_.window + slack, key_.dimension);
  }
  // We hold back the output of calls in flight, which the server counts as it
  // is made. Any part of what was held then may be in the reading already.
  const double held = Real(history.UnbookedAt(now, key_.dimension));
  range.least -= held;
  range.most += Real(history.UnbookedAt(reading.sent, key_.dimension)) - held;
  return range;
}

double Mirror::LevelNow(const Books& books, const History& history) const {
  if (new_level_) return Real(*new_level_);
  const Meter* const meter = books.Find(key_);
  if (meter != nullptr) {
    return Real(std::min(meter->level(), amount_));
  }
  const Meter* const given = books.Find({key_.window, key_.dimension});
  if (given != nullptr && given->spec().refills == refills_ &&
      given->spec().capacity == amount_) {
    return Real(given->level());
  }
  const Reading full = {books.now() - key_.window, Real(amount_)};
  return RangeNow(full, books.now(), history).least;
}

bool Mirror::JoinCrowd(const Books& books, const History& history) {
  // A first impression is enough only when there is a backlog to hold back.
  if (!refills_ || !neighbours_.crowd() ||
      !(neighbours_.measured() || books.rules().closed)) {
    pace_.reset();
    pace_due_ = kNever;
    return false;
  }
  // What we have saved is no use unless the server still has it.
  const double saved = pace_ ? std::min(LevelNow(books, history),
                                        std::max(neighbours_.level(), 0.0))
                             : 0;
  new_level_ = Whole(saved);
  heard_at_ = books.now();
  SetPace(books.now());
  return true;
}

void Mirror::SetPace(Instant now) {
  const CrowdView view = neighbours_.View(Model(), heard_at_, now);
  pace_ = PaceInCrowd(view, haste_);
  pace_due_ = pace_ < view.refill ? now + 1s : kNever;
}

int64_t Mirror::OnReport(const Report& report, const Books& books,
                         const History& history) {
  Reading reading = {report.sent, Real(report.remaining),
                     report.refused ? 0 : Real(report.charge)};
  if (refills_ && report.remaining == 0 && report.reset > key_.window + 1s) {
    // The count stops at zero, but the reset shows how deep the debt is.
    const Duration debt =
        std::min(*report.reset - key_.window - 1s, key_.window);
    reading.level = -Model().per_second * ToSeconds(debt);
  }
  const double rounding = Real(report.rounding);
  if (watches_neighbours()) {
    neighbours_.OnReading(reading, rounding, Model(), history);
  }
  // What was saved up in a crowd is no count of the server's level.
  const bool counted = !pace_ && books.Find(key_) != nullptr;
  if (JoinCrowd(books, history)) return 0;

  const Range range = RangeNow(reading, books.now(), history);
  const double before = LevelNow(books, history);
  const double slack = (rounding - 1) / 2;
  double level = before;
  // A count that is rounded down hides up to one more. If ours is higher still,
  // someone else is spending, and there is no reason to hope for the best.
  const bool too_high = level > range.most + slack + (refills_ ? 1 : 0);
  // Zero may hide a debt, so it cannot show that ours is too low.
  const bool too_low = level < range.least - slack && report.remaining > 0;
  if (too_high && watches_neighbours() && counted) {
    neighbours_.OnShortfall(level - range.most, Model());
  }
  if (too_high || too_low) level = range.least - slack;
  if (level != before || books.Find(key_) == nullptr) new_level_ = Whole(level);

  reported_at_ = report.sent;
  // Counted from now, since that is the latest that the reset can be meant.
  const bool resets = !refills_ && trusts_reset_ && report.reset > 0s;
  whole_at_ =
      resets ? After(After(books.now(), *report.reset), transit_) : kNever;
  return Whole(std::max(level - before, 0.0));
}

bool Mirror::ClearsBy(std::optional<Duration> reset, Duration hint) const {
  return trusts_reset_ && reset > 0s && (hint == 0s || *reset - 1s <= hint);
}

void Mirror::OnRefused(bool new_episode, Instant now) {
  if (watches_neighbours() && new_episode) neighbours_.OnSurprise(Model());
  // The refund would send the next call straight after it.
  if (pace_) new_level_ = std::min<int64_t>(new_level_.value_or(0), 0);
  // Some servers' reset is only when the oldest call expires.
  if (last_made_whole_ && now - *last_made_whole_ < key_.window / 6) {
    trusts_reset_ = false;
  }
}

bool Mirror::Review(const Books& books, const History& history, double haste) {
  const Instant now = books.now();
  haste_ = haste;
  if (now < review_at()) return false;
  if (now >= doubt_at_) {
    certain_ = false;
    doubt_at_ = now + kCertainFor;
    // A limit that only errors tell of may have been raised since.
    const bool untold =
        history.BookedSince(confirmed_at_ + 1min, Dimension::kRequests) >= 10;
    expired_ =
        untold || (key_.window > 1min && now >= confirmed_at_ + kTrustedFor);
  }
  if (now >= pace_due_) SetPace(now);
  if (now >= whole_at_) {
    const double since =
        history.BookedSince(reported_at_ - transit_, key_.dimension);
    new_level_ =
        Whole(std::max(LevelNow(books, history), Real(amount_) - since));
    last_made_whole_ = std::exchange(whole_at_, kNever);
  }
  return true;
}

Instant Mirror::review_at() const {
  return std::min({doubt_at_, whole_at_, pace_due_});
}

MeterPlan Mirror::TakePlan() {
  MeterSpec spec =
      SpecFor({key_.dimension, amount_, key_.window,
               refills_ ? Enforcement::kBucket : Enforcement::kRollingWindow},
              Origin::kHeaders);
  spec.strict = certain_;
  if (refills_) {
    const BucketModel model = Model();
    const double rate = pace_.value_or(neighbours_.RefillLeft(model));
    spec.rate.amount =
        std::max<int64_t>(Whole(rate * ToSeconds(key_.window) + 0.5), 1);
    spec.reserve = pace_ ? 0 : Whole(neighbours_.guard());
  }
  return {spec, std::exchange(new_level_, std::nullopt)};
}

}  // namespace limiter::internal
