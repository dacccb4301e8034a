#include "limiter/bucket/books.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

namespace limiter::internal {
namespace {

using Constraint = Refusal::Constraint;

// Background work leaves this part of each limit alone until interactive work
// has been quiet for this long.
constexpr int64_t kInteractivePart = 10;
constexpr Duration kInteractiveMemory = std::chrono::minutes(1);

// Keeps a tab's 32-bit counts from overflowing.
constexpr int64_t kMostCallsOnTab = int64_t{1} << 30;

Terms::Room ToRoom(int64_t slots, const Amounts& room) {
  return {slots, room.requests, room.tokens, room.input_tokens,
          room.output_tokens};
}

// The others hold what we guess or lease, so there is nothing to prove of them.
bool IsStated(const Meter& meter) {
  const Origin origin = meter.spec().key.origin;
  return origin == Origin::kGiven || origin == Origin::kHeaders;
}

}  // namespace

const Meter* Books::Find(const MeterKey& key) const {
  for (const Meter& meter : meters()) {
    if (meter.spec().key == key) return &meter;
  }
  return nullptr;
}

std::vector<LimitStats> Books::Levels() const {
  std::vector<LimitStats> limits;
  for (const Meter& meter : meters()) {
    const Origin origin = meter.spec().key.origin;
    if (origin == Origin::kLease) continue;
    const bool learned =
        origin == Origin::kHeaders || origin == Origin::kRefusals;
    limits.push_back({meter.limit(), learned, meter.level()});
  }
  return limits;
}

void Books::Advance(Instant now) {
  if (now <= state_.now) return;
  state_.now = now;
  for (Meter& meter : mutable_meters()) meter.Advance(now);
}

void Books::Configure(std::span<const MeterPlan> plans, const Amounts& total) {
  const Stamp stamp = {now(), ++state_.order};
  size_t count = 0;
  const auto wanted = [&](const Meter& meter) {
    return std::ranges::any_of(plans, [&](const MeterPlan& plan) {
      return plan.spec.key == meter.spec().key;
    });
  };
  for (const Meter& meter : meters()) {
    if (!wanted(meter)) continue;
    if (&meter != &meters_[count]) meters_[count] = meter;
    ++count;
  }
  state_.meter_count = count;
  const Amounts since = counters().total - total;
  for (const auto& [spec, level] : plans) {
    const Meter* const found = Find(spec.key);
    Meter& meter =
        meters_[found ? found - meters_.data() : state_.meter_count++];
    if (found != nullptr) {
      meter.Reconfigure(spec, stamp);
    } else {
      std::construct_at(&meter, spec, stamp);
    }
    if (level) meter.Correct(*level - since[meter.dimension()], stamp.order);
    // A debt that is left from a far larger limit would take days to repay.
    if (spec.key.origin == Origin::kHeaders && meter.level() < -spec.capacity) {
      meter.Correct(-spec.capacity, stamp.order);
    }
  }
  state_.alike_until = now();
}

Ruling Books::Check(const Demand& demand, const Amounts& ahead) const {
  const Instant quiet_at = state_.interactive_until;
  const bool yields = demand.priority == Priority::kBackground && !demand.due &&
                      now() < quiet_at;
  Ruling ruling = Judge(demand, ahead, yields);
  if (yields && ruling.ready > quiet_at) {
    ruling.ready = std::max(quiet_at, Judge(demand, ahead, false).ready);
  }
  return ruling;
}

Ruling Books::Judge(const Demand& demand, const Amounts& ahead,
                    bool yields) const {
  Ruling ruling = {.ready = now()};
  if (rules().paused_until > now()) {
    ruling.ready = rules().paused_until;
    ruling.constraint = Constraint::kPause;
  }
  const Meter* empty_lease = nullptr;
  for (const Meter& meter : meters()) {
    const MeterSpec& spec = meter.spec();
    const int64_t charge = demand.charge[meter.dimension()];
    if (spec.strict && demand.least[meter.dimension()] > spec.capacity) {
      return {kNever, Constraint::kLimit, true, &meter};
    }
    const bool keeps = yields && spec.key.origin != Origin::kLease;
    const int64_t reserve =
        spec.reserve + (keeps ? spec.capacity / kInteractivePart : 0);
    // A call that the meter cannot hold goes alone, once it is full.
    const int64_t needed =
        std::min(charge + reserve, spec.capacity) + ahead[meter.dimension()];
    if (meter.level() >= needed) continue;
    if (meter.is_lease()) {
      empty_lease = &meter;
    } else if (const Instant ready = meter.Reaches(needed);
               ready > ruling.ready) {
      ruling.ready = ready;
      ruling.constraint = Constraint::kLimit;
      ruling.meter = &meter;
    }
  }
  const int64_t cap = rules().max_in_flight;
  const int64_t calls = demand.charge.requests;
  if (calls > cap) return {kNever, Constraint::kInFlight, true};
  const int64_t kept =
      yields ? (cap + kInteractivePart - 1) / kInteractivePart : 0;
  if (ruling.ready == now() &&
      counters().in_flight + std::min(calls + kept, cap) > cap) {
    return {kNever, Constraint::kInFlight};
  }
  // Nobody knows when more will be leased, so a wait that is known comes first.
  if (ruling.ready == now() && empty_lease != nullptr) {
    return {kNever, Constraint::kLimit, false, empty_lease};
  }
  return ruling;
}

bool Books::IsProven(const Amounts& charge) const {
  return counters().in_flight + charge.requests <= rules().proven_calls ||
         ShareInUse(charge) <= rules().proven_share;
}

double Books::ShareInUse(const Amounts& charge) const {
  double share = 0;
  for (const Meter& meter : meters()) {
    if (!IsStated(meter)) continue;
    const int64_t used = meter.spec().capacity - meter.level();
    share =
        std::max(share, Real(used + charge[meter.dimension()]) / meter.scale());
  }
  return std::min(share, 1.0);
}

Stamp Books::Take(const Demand& demand) {
  const Stamp stamp = {now(), ++state_.order};
  for (Meter& meter : mutable_meters()) {
    meter.Take(demand.charge[meter.dimension()], stamp.order);
  }
  Counters& counters = state_.counters;
  counters.admitted += demand.charge.requests;
  counters.in_flight += demand.charge.requests;
  counters.reserved_output += demand.charge.output_tokens;
  counters.total = counters.total + demand.charge;
  if (demand.priority == Priority::kInteractive) {
    state_.interactive_until = now() + kInteractiveMemory;
  }
  return stamp;
}

int64_t Books::ChangeTo(const Meter& meter,
                        const Settlement& settlement) const {
  const Dimension d = meter.dimension();
  // The headers have already given back whatever we overestimated.
  const bool mirrored = meter.spec().key.origin == Origin::kHeaders &&
                        settlement.taken.order <= rules().mirrored_order;
  return mirrored ? std::max(settlement.change[d], settlement.server_change[d])
                  : settlement.change[d];
}

void Books::Settle(const Settlement& settlement) {
  ++state_.order;
  Book(settlement);
}

// A refund has the same effect before a spell of refill as after it, so it can
// be booked as of the tab's start. An overrun can while the tab is current.
bool Books::SettleUnderTab(const Settlement& settlement, Instant now) {
  const auto grows = [&](const Meter& meter) {
    return ChangeTo(meter, settlement) > 0;
  };
  if (settlement.taken.order >= order() ||
      (now >= state_.alike_until && std::ranges::any_of(meters(), grows))) {
    return false;
  }
  Book(settlement);
  return true;
}

void Books::Book(const Settlement& settlement) {
  for (Meter& meter : mutable_meters()) {
    const int64_t change = ChangeTo(meter, settlement);
    if (change > 0) meter.Take(change, order());
    if (change < 0) meter.Refund(-change, settlement.taken);
  }
  using enum Ending;
  const Ending ending = settlement.ending;
  Counters& counters = state_.counters;
  --counters.in_flight;
  counters.served += ending == kServed || ending == kServedUsageUnknown;
  counters.usage_unknown += ending == kUnknown || ending == kServedUsageUnknown;
  counters.cancelled += ending == kCancelled;
  counters.reserved_output -= settlement.reserved_output;
  counters.total = counters.total + settlement.change;
}

double Books::Weight(const Amounts& charge) const {
  double weight = 0;
  for (const Meter& meter : meters()) {
    const Rate& rate = meter.spec().rate;
    if (meter.spec().key.origin == Origin::kLease) continue;
    weight = std::max(weight, static_cast<double>(charge[meter.dimension()]) *
                                  ToSeconds(rate.period) /
                                  static_cast<double>(rate.amount));
  }
  return weight > 0 ? weight : static_cast<double>(charge.requests);
}

void Books::OpenTab() {
  ++state_.order;
  if (rules().closed) return;
  // Without meters, the tab still ends in time to notice interactive work.
  Instant until = now() + std::chrono::seconds(1);
  bool has_bucket = false;
  for (const Meter& meter : meters()) {
    until = std::min(until, meter.JoinsUntil(now()));
    has_bucket |= meter.spec().refills;
  }
  if (has_bucket || now() >= state_.alike_until) state_.alike_since = order();
  state_.alike_until = until;
}

Terms Books::terms() const {
  const Stamp stamp = {now(), order()};
  if (rules().closed) {
    return {.stamp = stamp,
            .takes_until = Instant::min(),
            .settles_from = std::numeric_limits<uint64_t>::max()};
  }
  Amounts room = {kMostCallsOnTab, kUncapped, kUncapped, kUncapped};
  Amounts proven = room;
  for (const Meter& meter : meters()) {
    const MeterSpec& spec = meter.spec();
    const Dimension d = meter.dimension();
    room[d] = std::min(room[d], meter.level() - spec.reserve);
    proven[d] = std::min(proven[d], room[d]);
    if (IsStated(meter) && rules().proven_share < 1) {
      const int64_t used = spec.capacity - meter.level();
      proven[d] = std::min(proven[d],
                           Whole(rules().proven_share * meter.scale()) - used);
    }
  }
  const int64_t slots = rules().max_in_flight - counters().in_flight;
  const int64_t proven_slots =
      std::min(slots, rules().proven_calls - counters().in_flight);
  // Either proof will do, but a tab can check only one.
  const bool by_share = rules().proven_share > 0 &&
                        std::ranges::all_of(kDimensions, [&](Dimension d) {
                          return proven[d] > 0;
                        });
  const bool paused = rules().paused_until > now();
  return {.stamp = stamp,
          .takes_until = paused ? Instant::min() : state_.alike_until,
          .settles_from = state_.alike_since,
          .room = ToRoom(slots, room),
          .proven_room =
              by_share ? ToRoom(slots, proven) : ToRoom(proven_slots, room)};
}

void Books::Fold(const Tab& tab, Instant latest) {
  if (tab.taken == 0 && tab.ended == 0) return;
  const Amounts spent = {tab.taken, tab.tokens, tab.input_tokens,
                         tab.output_tokens};
  for (Meter& meter : mutable_meters()) {
    // A full bucket gains nothing, so late is the safe date for its takes.
    if (meter.spec().refills) meter.Advance(latest);
    meter.Take(spent[meter.dimension()], state_.order);
  }
  Counters& counters = state_.counters;
  counters.admitted += tab.taken;
  counters.in_flight += int64_t{tab.taken} - tab.ended;
  counters.served += tab.served;
  counters.usage_unknown += tab.usage_unknown;
  counters.reserved_output += tab.reserved_output;
  counters.total = counters.total + spent;
  if (tab.taken > 0) state_.interactive_until = now() + kInteractiveMemory;
}

void Books::Write(ChainWriter& writer) const {
  writer.Put(&state_, sizeof(state_));
  for (const Meter& meter : meters()) writer.Put(&meter, meter.live_bytes());
}

void Books::Read(ChainReader& reader) {
  reader.Get(&state_, sizeof(state_));
  state_.meter_count = std::min(state_.meter_count, kMaxMeters);
  for (Meter& meter : mutable_meters()) reader.Get(&meter, sizeof(meter));
}

}  // namespace limiter::internal
