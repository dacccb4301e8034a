#include "limiter/feedback/rate_belief.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "limiter/bucket/amounts.h"

namespace limiter::internal {
namespace {

using enum Dimension;
using enum RateBelief::Server;
using namespace std::chrono_literals;

constexpr double kBlindCut = 0.7;  // When there is nothing to measure.
constexpr double kGentleCut = 0.9;
constexpr double kJitterCut = 0.96;
constexpr double kFloor = 0.1;
constexpr double kJustUnder = 0.98;

constexpr double kBeatCalls = 4;
constexpr double kShortestBeat = 0.5;
constexpr double kLongestBeat = 20;
// Fewer calls than this show a burst, but say little of a rate.
constexpr double kFewCalls = 8;
// No provider's minute holds fewer tokens, but a gateway's burst may.
constexpr double kSmallBucket = 100'000;
constexpr double kShallowSeconds = 15;

// A limit that has fallen is tried again this often, and so is found within
// three minutes of its return.
constexpr double kLongestHold = 120;
// A steady one is tried once in this many calls, as each try costs a refusal.
constexpr double kCallsPerTry = 1'000;
// With no burst, jitter leaves the rate too low, and unused time is lost.
constexpr double kCallsPerTryWithNoBurst = 200;

bool HasNoBurst(const RateBelief& belief) {
  return belief.server == kShallow && belief.burst.requests < 3;
}

// The highest rate of which the history is proof, if the server allows a burst
// of `burst` plus `seconds` of that rate.
double RateShown(const RateEvidence& evidence, Dimension dimension,
                 double burst, double seconds) {
  const Instant now = evidence.throttle.now;
  double rate = 0;
  for (Duration span = 125ms; span < 5min; span *= 2) {
    const auto spells = evidence.history.Since(now - span);
    if (spells.empty()) continue;
    const double amount = evidence.history.BookedSince(now - span, dimension);
    // A deep bucket was full until the first call.
    const Duration busy =
        seconds > 0 ? std::min(span, now - spells.front().from) : span;
    rate = std::max(rate, (amount - burst) / (ToSeconds(busy) + seconds));
  }
  return rate;
}

// The stated limit that we came closest to. Failing that, tokens are the usual
// one, but a server that stops at a few calls is counting calls.
Dimension FirstDimension(const PerDimension<double>& sent,
                         const RateEvidence& evidence) {
  const bool counts_calls =
      sent.requests < kFewCalls || sent.tokens < kFewCalls * sent.requests;
  Dimension dimension = counts_calls ? kRequests : kTokens;
  double closest = 0;
  for (const Dimension d : kDimensions) {
    const double use = (sent[d] + Real(evidence.points.back().charge[d])) /
                       evidence.throttle.ceiling[d];
    if (use <= closest) continue;
    closest = use;
    dimension = d;
  }
  return dimension;
}

void BelieveFirst(const RateEvidence& evidence, RateBelief& belief) {
  const Throttle& throttle = evidence.throttle;
  PerDimension<double>& sent = belief.burst;
  for (const Dimension d : kDimensions) {
    sent[d] = evidence.history.BookedSince(throttle.now - 61s, d);
  }
  const Dimension d = belief.dimension =
      throttle.hit.value_or(FirstDimension(sent, evidence));
  const double ceiling = throttle.ceiling[d];
  const double used = sent[d] / (60 * ceiling);
  const bool few = sent.requests < kFewCalls;

  belief.server = kDeep;
  if (throttle.stated) {
    belief.rate = *throttle.stated;
  } else if (used > 0.85) {
    belief.server = kAtEdge;
    belief.rate = kGentleCut * ceiling;
  } else if (std::isfinite(ceiling) && (few || used < kFloor)) {
    belief.rate = kBlindCut * ceiling;  // Someone else has used it.
  } else if (few && !throttle.hit) {
    belief.server = kGuessed;
    belief.rate = std::max(sent[d], belief.usual_charge[d]);
  } else {
    // The usual bucket holds a minute. If this one holds less, it is faster.
    if (sent.tokens < kSmallBucket || sent.requests < 3 * kFewCalls) {
      belief.server = kGuessed;
    }
    belief.rate =
        std::max(RateShown(evidence, d, 0, 60), belief.usual_charge[d] / 60);
  }
  belief.hold = throttle.stated ? kLongestHold : belief.Beat();
}

// `belief.rate`, for calls of the usual size, in the units of `dimension`.
double RateIn(Dimension dimension, const RateBelief& belief) {
  return belief.rate * belief.usual_charge[dimension] /
         belief.usual_charge[belief.dimension];
}

Dimension NextDimension(const RateEvidence& evidence,
                        const RateBelief& belief) {
  const Dimension own = belief.dimension;
  if (evidence.throttle.hit) return *evidence.throttle.hit;
  // A bucket of tokens that shallow would not hold a large call.
  if (belief.server == kShallow && std::isinf(evidence.throttle.ceiling[own])) {
    return kRequests;
  }
  // Only the right one gives the same rate between all refusals.
  const Dimension other = own == kRequests ? kTokens : kRequests;
  const RateFit fit = FitRate(evidence.points, own, belief.rate);
  const RateFit rival = FitRate(evidence.points, other, RateIn(other, belief));
  const bool better = rival.points > std::max(3, fit.points + 1) &&
                      rival.calls > 4 * kFewCalls &&
                      belief.usual_charge.tokens > 1;
  return better ? other : own;
}

// A bucket that overflowed while we were slower than it hides refill from the
// fit. This is the least that it can have, given where the probe got to.
double RateProbed(const RateEvidence& evidence, const RateBelief& belief,
                  const Probe& probe) {
  const double burst = belief.burst[belief.dimension];
  const double call = belief.usual_charge[belief.dimension];
  if (belief.server != kShallow) {
    return kJustUnder * RateShown(evidence, belief.dimension, burst + call, 0);
  }
  // Once past the true rate, the probe ran on until it had drained the burst.
  // Aim high, since a refusal for that measures the rate exactly.
  const double drained = std::clamp(burst - 1.5 * call, 0.0, probe.rate / 5);
  return kJustUnder * probe.rate - std::sqrt(2 * drained * probe.slope);
}

// Each refusal that agrees with the last earns a longer hold.
void SetHold(const RateFit& fit, double old_rate, RateBelief& belief) {
  const double call = belief.usual_charge[belief.dimension] / belief.rate;
  const double earned = fit.sharp() ? 2 * fit.calls * call : 0;
  if (fit.calls >= kBeatCalls &&
      std::abs(std::log(belief.rate / old_rate)) < 0.15) {
    belief.best = std::max(belief.best, belief.rate);
    belief.hold = std::max(4 * belief.hold, earned);
  } else if (belief.rate < old_rate) {
    belief.hold = std::max(belief.Beat(), earned);
  } else {
    // The baseline may span the rise, so the answer may still be low.
    const double soon = belief.server == kShallow ? 0 : kLongestBeat;
    belief.hold = std::max(belief.Beat(), std::min(earned, soon));
  }
  belief.hold = std::min(
      belief.hold,
      std::max(kLongestHold, belief.HasFallen() ? 0 : kCallsPerTry * call));
  if (HasNoBurst(belief)) {
    belief.hold = std::min(belief.hold, kCallsPerTryWithNoBurst * call);
  }
}

void BelieveNext(const RateEvidence& evidence, RateBelief& belief) {
  const std::optional<Probe>& probe = evidence.probe;
  if (belief.server != kWindow) {
    const double seen =
        std::max(belief.rate,
                 FitRate(evidence.points, belief.dimension, belief.rate).least);
    const bool shallow =
        belief.burst[belief.dimension] < kShallowSeconds * seen;
    belief.server = shallow ? kShallow : kDeep;
  }
  const Dimension d = NextDimension(evidence, belief);
  const double old = RateIn(d, belief);
  const double scale = old / belief.rate;
  belief.dimension = d;
  belief.best *= scale;

  const RateFit fit = FitRate(evidence.points, d, old);
  double rate =
      fit.sharp() ? fit.middle() : std::clamp(old, fit.least, fit.most);
  if (probe) {
    // A deep bucket that was found empty looks shallow, and saves up for the
    // probe; so the probe cannot outvote the fit by much.
    const double probed = RateProbed(
        evidence, belief, {probe->rate * scale, probe->slope * scale});
    rate = std::max(rate, std::min(probed, 2 * fit.most));
  } else if (!fit.sharp()) {
    rate =
        std::min({rate, std::max(fit.middle(), kBlindCut * old), 0.95 * old});
  }
  // With no burst, one refusal may be mere jitter. The next is not.
  const bool may_be_jitter =
      HasNoBurst(belief) && fit.calls > 0 && !probe && !belief.excused;
  belief.excused =
      !probe && (may_be_jitter || (belief.excused && fit.calls < 100));
  if (may_be_jitter) rate = std::max(rate, kJitterCut * old);
  if (fit.calls < kFewCalls) {
    const double ceiling = evidence.throttle.ceiling[d];
    const bool unmeasured =
        belief.burst.requests < kFewCalls && std::isfinite(ceiling);
    rate = std::max(
        {rate, old / 2, kFloor * (unmeasured ? ceiling : belief.best)});
  }
  rate = std::max(rate, kFloor * std::min(belief.best, old));
  belief.rate = std::min(rate, evidence.throttle.stated.value_or(rate));
  SetHold(fit, old, belief);
}

// A window that refuses has just been filled, so the last minute is its limit.
void BelieveWindow(const RateEvidence& evidence, RateBelief& belief) {
  const Instant start = evidence.dry_since - 1min;
  const double dry = ToSeconds(evidence.throttle.resume - evidence.dry_since);
  if (evidence.history.BookedSince(start, kRequests) < kFewCalls || dry > 120) {
    return;
  }
  const double rate =
      evidence.history.BookedSince(start, belief.dimension) / 60;
  // A bucket would have had room for the call much sooner.
  const double charge = Real(evidence.points.back().charge[belief.dimension]);
  if (dry > 5 && dry * rate > 4 * charge) belief.server = kWindow;
  if (belief.server != kWindow || rate <= 0) return;
  belief.rate = kJustUnder * rate;
  belief.hold = std::max(belief.hold, kLongestHold);
}

}  // namespace

double RateBelief::Beat() const {
  if (server == kGuessed) return kShortestBeat;
  return std::clamp(kBeatCalls * usual_charge[dimension] / rate, kShortestBeat,
                    kLongestBeat);
}

RateBelief Revise(const RateBelief& before, const RateEvidence& evidence) {
  RateBelief belief = before;
  const auto lately = [&](Dimension d) {
    const Instant start = evidence.throttle.now - 2min;
    return std::max(evidence.history.BookedSince(start, d), 0.0) +
           Real(evidence.points.back().charge[d]);
  };
  for (const Dimension d : kDimensions) {
    belief.usual_charge[d] = std::max(lately(d) / lately(kRequests), 1.0);
  }

  const bool first = before.server == kUnknown;
  first ? BelieveFirst(evidence, belief) : BelieveNext(evidence, belief);
  if (belief.server != kAtEdge && !evidence.throttle.stated) {
    BelieveWindow(evidence, belief);
  }
  belief.rate = std::min(
      {belief.rate, evidence.throttle.ceiling[belief.dimension], kFastestRate});
  if (first) belief.best = belief.rate;
  return belief;
}

}  // namespace limiter::internal
