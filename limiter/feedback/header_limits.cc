#include "limiter/feedback/header_limits.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "limiter/feedback/refill.h"

namespace limiter::internal {

using namespace std::chrono_literals;

HeaderLimits::Findings HeaderLimits::Read(const Reply& reply,
                                          std::span<const Limit> given,
                                          const Books& books,
                                          const History& history) {
  const Call& call = reply.call;
  Findings findings;
  // A refusal comes straight back, so it is fresh even if it was overtaken.
  if (call.sent + (reply.refused ? setting_.transit : 0s) < latest_.time)
    return findings;

  PerDimension<std::optional<MeterKey>> lacking;
  for (const Dimension d : kDimensions) {
    const LimitReport& report = reply.limits[d];
    // A limit of zero is a plan without this model, which errors say better.
    if (report.limit == 0) continue;
    // A bare zero says nothing of the limit's size.
    if (!report.limit && report.remaining.value_or(0) == 0 && !Has(d)) continue;
    if (!report.limit && !report.remaining) continue;
    findings.any = true;
    Mirror& mirror = Identify(d, reply, given, books.now());
    // With no count to mirror, a bucket is the bound that is sure to be right.
    mirror.SetRefills(Refills(mirror.key().window) || !report.remaining);
    if (!report.remaining) continue;
    // A counter would hold calls until its reset, or for a whole window if it
    // has none. A refusal's own wait knows better.
    if (reply.refused && !Refills(mirror.key().window) &&
        !mirror.ClearsBy(report.reset, reply.hint)) {
      continue;
    }

    latest_ = {std::max(latest_.time, call.sent),
               std::max(latest_.order, call.taken.order)};
    const int64_t rise = mirror.OnReport(
        {call.sent, std::min(*report.remaining, mirror.amount()), Rounding(d),
         call.charge[d], reply.refused, report.reset},
        books, history);
    if (mirror.key().window == 1min) findings.rise[d] = rise;
    // The server may charge a good deal more than we think.
    const int64_t enough =
        d == Dimension::kRequests ? 1 : 2 * call.charge[d] + Rounding(d);
    if (*report.remaining < enough) lacking[d] = mirror.key();
  }
  for (Mirror& mirror : mirrors_) {
    const Dimension d = mirror.key().dimension;
    if (lacking[d] == mirror.key()) findings.lacking[d] = &mirror;
  }
  return findings;
}

// Works out which limit a report is of, since few say what their window is.
Mirror& HeaderLimits::Identify(Dimension dimension, const Reply& reply,
                               std::span<const Limit> given, Instant now) {
  const LimitReport& report = reply.limits[dimension];
  const auto known = std::ranges::find_if(mirrors_, [&](const Mirror& mirror) {
    return mirror.key().dimension == dimension &&
           report.limit.value_or(mirror.amount()) == mirror.amount();
  });
  const bool is_known = known != mirrors_.end();
  const Duration believed = is_known ? known->key().window : 1min;
  const RefillClue clue = ReadRefillClue(report, now - reply.call.sent,
                                         Rounding(dimension), believed);
  const Duration window =
      std::clamp<Duration>(clue.window.value_or(believed), 1ms, 366 * 24h);

  int64_t amount = report.limit.value_or(is_known ? known->amount() : 1);
  if (!report.limit) {
    // The limit is at least the most that was seen of it, or that was given.
    amount = std::clamp(*report.remaining + reply.call.charge[dimension],
                        amount, kMaxAmount);
    for (const Limit& limit : given) {
      if (limit.dimension != dimension || limit.window != window) continue;
      amount = std::max(amount, limit.amount);
    }
  }
  Mirror& mirror = FindOrAdd(dimension, window, amount);
  mirror.SetAmount(amount, report.limit.has_value(), now);
  mirror.evidence().Add(clue.weight);
  return mirror;
}

Mirror& HeaderLimits::FindOrAdd(Dimension dimension, Duration window,
                                int64_t amount) {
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
  const Mirror mirror(dimension, window, setting_);
  return outdated != nullptr ? *outdated = mirror
                             : mirrors_.emplace_back(mirror);
}

void HeaderLimits::OnStated(const Limit& limit, Instant now) {
  Mirror& mirror = FindOrAdd(limit.dimension, limit.window, limit.amount);
  if (mirror.amount() != limit.amount) mirror.SetRefills(true);
  mirror.SetAmount(limit.amount, true, now);
}

bool HeaderLimits::Has(Dimension dimension) const {
  return std::ranges::any_of(mirrors_, [&](const Mirror& mirror) {
    return mirror.key().dimension == dimension;
  });
}

bool HeaderLimits::Refills(Duration window) const {
  if (enforcement_ != Enforcement::kAutomatic) {
    return enforcement_ == Enforcement::kBucket;
  }
  return std::ranges::any_of(mirrors_, [&](const Mirror& mirror) {
    return mirror.key().window == window && mirror.evidence().continuous();
  });
}

}  // namespace limiter::internal
