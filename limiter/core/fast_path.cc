// Admitting and settling without the mutex: on the ledger's tab if its terms
// allow, and otherwise on its books.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "limiter/core/core.h"
#include "limiter/core/thread_state.h"

namespace limiter::internal {
namespace {

using Spend = Ledger::Spend;

// These say what Validate() does, in a few instructions.
template <typename... Counts>
bool AreTokenCounts(Counts... counts) {
  static_assert((kMaxTokens & (kMaxTokens + 1)) == 0);
  return (static_cast<uint64_t>(counts) | ...) <= kMaxTokens;
}

bool IsValid(const Cost& cost) {
  return AreTokenCounts(cost.input_tokens, cost.max_output_tokens,
                        cost.cached_input_tokens, cost.input_error_tokens) &&
         cost.choices >= 1 && cost.choices <= kMaxChoices;
}

bool IsValid(const Usage& usage) {
  return AreTokenCounts(usage.input_tokens, usage.output_tokens,
                        usage.cached_input_tokens);
}

Call CallOf(const Cost& cost, const Amounts& charge, Stamp taken, Instant now) {
  return {taken, std::max(taken.time, now), charge, cost.input_tokens,
          cost.choices};
}

}  // namespace

Demand Core::DemandOf(std::span<const Cost> costs, Priority priority) const {
  Demand demand = {.priority = priority};
  for (const Cost& cost : costs) {
    demand.charge = demand.charge + tariff_.Upfront(cost);
    demand.least = demand.least + tariff_.Least(cost);
  }
  return demand;
}

Refusal Core::RefusalOf(const Ruling& ruling, Instant now) {
  if (ruling.meter != nullptr && ruling.meter->is_lease()) {
    const auto& [amount, window, wait] = ruling.meter->spec().lease;
    if (window == Duration::zero()) {
      return {.constraint = Refusal::Constraint::kInFlight};
    }
    return {.constraint = Refusal::Constraint::kLimit,
            .limit = {ruling.meter->dimension(), amount, window},
            .wait = wait};
  }
  return {
      .reason = ruling.never_fits ? Refusal::Reason::kNeverFits
                                  : Refusal::Reason::kNotYet,
      .constraint = ruling.constraint,
      .limit = ruling.meter != nullptr ? ruling.meter->limit() : Limit(),
      .wait = ruling.ready == kNever ? Duration::zero() : ruling.ready - now};
}

Admission Core::TryAcquire(const Cost& cost, Priority priority) {
  if (ABSL_PREDICT_FALSE(!IsValid(cost))) {
    return Admission(InvalidCall(Validate(cost)));
  }
  const Instant now = coarse_.Now();
  const Amounts charge = tariff_.Upfront(cost);
  Stamp taken;
  if (priority == Priority::kInteractive &&
      ledger_.TakeOnTab(charge, Spend::kAnything, now, ThreadWorkspace(),
                        taken)) {
    return {this, CallOf(cost, charge, taken, now)};
  }
  return TryOffTab(cost, priority, now);
}

ABSL_ATTRIBUTE_NOINLINE Admission Core::TryOffTab(const Cost& cost,
                                                  Priority priority,
                                                  Instant now) {
  Workspace& work = ThreadWorkspace();
  const Demand demand = {tariff_.Upfront(cost), tariff_.Least(cost), priority};
  const auto may_refuse = [](const Books& books, Instant time) {
    return !books.rules().closed && time < books.rules().review_at;
  };
  // A refusal that is not a close call needs no precise time.
  const Instant latest = now + coarse_.lag();
  if (const Books* const books = ledger_.Unchanged(work);
      books != nullptr && may_refuse(*books, latest)) {
    const Ruling ruling = books->Check(demand);
    if (ruling.ready > std::max(latest, books->now())) {
      return Admission(RefusalOf(ruling, std::max(now, books->now())));
    }
  }

  Stamp taken;
  Ruling ruling;
  if (ledger_.Update(work, [&](Books& books) {
        ruling = books.Check(demand);
        if (books.rules().closed || ruling.ready > books.now()) return false;
        taken = books.Take(demand);
        return true;
      })) {
    return {this, CallOf(cost, demand.charge, taken, now)};
  }
  if (!may_refuse(work.books, work.books.now()))
    return TryLocked(cost, priority);
  return Admission(RefusalOf(ruling, work.books.now()));
}

Permit Core::AcquireIfFree(const Cost& cost, const Wait& wait) {
  if (!IsValid(cost) || wait.stop.stop_requested()) return {};
  Workspace& work = ThreadWorkspace();
  const Instant now = coarse_.Now();
  const Amounts charge = tariff_.Upfront(cost);
  Stamp taken;
  const bool admitted =
      (wait.priority == Priority::kInteractive &&
       ledger_.TakeOnTab(charge, Spend::kProvenOnly, now, work, taken)) ||
      ledger_.Update(work, [&](Books& books) {
        const Demand demand = {charge, tariff_.Least(cost), wait.priority};
        if (books.rules().closed || books.Check(demand).ready > books.now() ||
            !books.IsProven(charge)) {
          return false;
        }
        taken = books.Take(demand);
        return true;
      });
  return admitted ? Permit(this, CallOf(cost, charge, taken, now)) : Permit();
}

Settlement Core::SettlementOf(const Call& call, const Usage& usage) const {
  const int64_t reserved = call.charge.output_tokens;
  return {.taken = call.taken,
          .ending = Ending::kServed,
          .reserved_output = reserved,
          .change = tariff_.Final(usage, reserved) - call.charge,
          .server_change = tariff_.ServerChange(usage, reserved)};
}

void Core::Settle(const Call& call, const Usage& usage) {
  if (ABSL_PREDICT_FALSE(!IsValid(usage))) return Drop(call, true);
  tariff_.Learn(call.estimated_input, call.choices, usage);
  const int64_t reserved = call.charge.output_tokens;
  const Amounts change = tariff_.Final(usage, reserved) - call.charge;
  const bool grows =
      std::max({change.tokens, change.input_tokens, change.output_tokens}) > 0;
  if (ledger_.SettleOnTab(call.taken, change, reserved, Ending::kServed,
                          grows ? coarse_.Now() : Instant::min(),
                          ThreadWorkspace())) {
    return;
  }
  End(call, SettlementOf(call, usage), tariff_.Withheld(usage, reserved));
}

void Core::Drop(const Call& call, bool served) {
  const Settlement settlement = {
      .taken = call.taken,
      .ending = served ? Ending::kServedUsageUnknown : Ending::kUnknown,
      .reserved_output = call.charge.output_tokens};
  if (!ledger_.SettleOnTab(call.taken, {}, settlement.reserved_output,
                           settlement.ending, Instant::min(),
                           ThreadWorkspace())) {
    End(call, settlement);
  }
}

void Core::Cancel(const Call& call) {
  const Amounts all = Amounts() - call.charge;
  End(call, {.taken = call.taken,
             .ending = Ending::kCancelled,
             .reserved_output = call.charge.output_tokens,
             .change = all,
             .server_change = all});
}

void Core::End(const Call& call, const Settlement& settlement,
               const Amounts& withheld) {
  if (ledger_.Update(ThreadWorkspace(), [&](Books& books) {
        if (books.rules().closed) return false;
        books.Settle(settlement);
        return true;
      })) {
    return;
  }
  Turn turn(*this);
  EndLocked(call, settlement, withheld, turn);
}

}  // namespace limiter::internal
