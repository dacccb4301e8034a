#include "limiter/sim/server.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace limiter::sim {
namespace {

constexpr Duration kSlice = std::chrono::seconds(1);
constexpr Duration kMinute = std::chrono::minutes(1);
// The neighbour takes its share in steps this far apart.
constexpr Duration kNeighbourStep = std::chrono::milliseconds(250);
// Output that is charged as it is generated comes in up to this many parts.
constexpr int64_t kOutputParts = 8;
constexpr Duration kPatience = std::chrono::hours(48);

Reading Read(const Meter& meter) {
  return {.quota = {meter.quota().unit, std::llround(meter.limit()),
                    meter.quota().window},
          .remaining = static_cast<int64_t>(std::max(0.0, meter.left())),
          .until_full = meter.TimeUntil(meter.capacity())};
}

}  // namespace

Server::Server(ServerOptions options, Instant start)
    : options_(std::move(options)),
      start_(start),
      now_(start),
      neighbour_due_(options_.neighbour.share > 0 ? start + kNeighbourStep
                                                  : kNever) {
  for (const Quota& quota : List(options_.limits)) {
    meters_.emplace_back(quota, options_.counting, Depth(quota, options_),
                         options_.phase, start);
  }
  const std::optional<int64_t> requests = options_.limits.requests_per_minute;
  if (options_.counting == Counting::kSliced && requests) {
    // The slices' edges include the minute's.
    meters_.emplace_back(Quota{Unit::kRequests, *requests / 60, kSlice},
                         Counting::kFixed, kSlice,
                         std::fmod(options_.phase * 60, 1), start);
  }
}

Reply Server::Receive(const Call& call, Instant now) {
  AdvanceTo(now);
  Reply reply = {.arrived = now_ - start_, .leaves = now_ - start_};
  if (Shortage shortage = WorstShortage(call); shortage.meter == nullptr) {
    Accept(call);
    reply.leaves += call.reply_time;
  } else {
    CountRefusal();
    shortage = WorstShortage(call);  // The refusal may have used a request.
    reply.hit = Read(*shortage.meter);
    reply.requested = shortage.requested;
    reply.status = 429;
    if (shortage.wait == kForever) {
      reply.verdict = Reply::Verdict::kTooLarge;
      if (options_.rule != ChargeRule::kOpenAi &&
          options_.rule != ChargeRule::kAzure) {
        reply.status = 413;
      }
    } else {
      reply.verdict = reply.hit.quota.window > kMinute
                          ? Reply::Verdict::kDailyQuota
                          : Reply::Verdict::kRateLimited;
      reply.wait = shortage.wait;
    }
  }
  // Headers show a unit's minute if it has one, and otherwise its day.
  for (const Meter& meter : meters_) {
    const bool shown =
        std::ranges::any_of(reply.readings, [&](const Reading& reading) {
          return reading.quota.unit == meter.quota().unit;
        });
    if (!shown) reply.readings.push_back(Read(meter));
  }
  return reply;
}

std::optional<Instant> Server::AcceptWhenItFits(const Call& call, Instant now) {
  // A neighbour can keep a large call out of a rolling window for good.
  const Instant give_up = After(std::max(now, now_), kPatience);
  while (now < give_up) {
    AdvanceTo(now);
    const Shortage shortage = WorstShortage(call);
    if (shortage.meter == nullptr) {
      Accept(call);
      return now_;
    }
    if (shortage.wait == kForever) break;
    now = std::min(After(now_, shortage.wait), NextEvent());
  }
  return std::nullopt;
}

Instant Server::NextChange() const {
  return changes_made_ < options_.changes.size()
             ? After(start_, options_.changes[changes_made_].after)
             : kNever;
}

Instant Server::NextEvent() const {
  return std::min({NextChange(), neighbour_due_,
                   corrections_.empty() ? kNever : corrections_.top().due});
}

void Server::AdvanceTo(Instant now) {
  now = std::max(now, now_);
  while (true) {
    const Instant event = NextEvent();
    now_ = std::min(event, now);
    for (Meter& meter : meters_) meter.AdvanceTo(now_);
    if (event > now) return;

    if (event == NextChange()) {
      const double factor = options_.changes[changes_made_++].factor;
      for (Meter& meter : meters_) meter.Scale(factor);
    } else if (event == neighbour_due_) {
      ChargeNeighbour();
      neighbour_due_ += kNeighbourStep;
    } else {
      const Correction correction = corrections_.top();
      corrections_.pop();
      Meter& meter = meters_[correction.meter];
      if (correction.amount < 0) {
        meter.Refund(-correction.amount, correction.arrived);
      } else {
        meter.Take(correction.amount);
      }
    }
  }
}

void Server::ChargeNeighbour() {
  const Neighbour& neighbour = options_.neighbour;
  if (neighbour.spell != kForever) {
    const double spells = ToSeconds(now_ - start_) / ToSeconds(neighbour.spell);
    if (std::fmod(spells + 2 * options_.phase, 2) >= 1) return;
  }
  for (Meter& meter : meters_) {
    meter.Take(neighbour.share * meter.limit() * ToSeconds(kNeighbourStep) /
               ToSeconds(meter.quota().window));
  }
}

Server::Shortage Server::WorstShortage(const Call& call) const {
  Shortage worst;
  for (const Meter& meter : meters_) {
    const int64_t requested =
        ChargeFor(call, meter.quota().unit, options_).on_arrival;
    const auto amount = static_cast<double>(requested);
    // Even a call that is charged nothing on arrival must wait out a debt.
    const Duration wait =
        amount > meter.capacity() ? kForever : meter.TimeUntil(amount);
    if (wait > worst.wait) worst = {&meter, requested, wait};
  }
  return worst;
}

void Server::Accept(const Call& call) {
  const int64_t parts =
      options_.rule == ChargeRule::kAnthropic
          ? std::min(kOutputParts, call.reply_time / kSlice + 1)
          : 1;
  for (size_t i = 0; i < meters_.size(); ++i) {
    const Charge charge = ChargeFor(call, meters_[i].quota().unit, options_);
    meters_[i].Take(static_cast<double>(charge.on_arrival));
    const auto rest =
        static_cast<double>(charge.in_the_end - charge.on_arrival);
    for (int64_t part = 1; rest != 0 && part <= parts; ++part) {
      corrections_.push({After(now_, call.reply_time * part / parts), now_, i,
                         rest / static_cast<double>(parts)});
    }
  }
}

void Server::CountRefusal() {
  if (options_.rule != ChargeRule::kOpenAi &&
      options_.rule != ChargeRule::kAzure) {
    return;
  }
  for (Meter& meter : meters_) {
    if (meter.quota().unit == Unit::kRequests && meter.left() >= 1) {
      meter.Take(1);
    }
  }
}

}  // namespace limiter::sim
