// Admitting and settling without the mutex: on the ledger's tab if its terms
// allow, and otherwise on its books. The public methods that lead here are
// defined here too, so that each compiles to one function with no calls but the
// clock's, and leaves the unusual cases to functions that are not inlined.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "limiter/core/core.h"
#include "limiter/core/thread_state.h"
#include "limiter/limiter.h"

namespace limiter::internal {
namespace {

using Attempt = Ledger::Attempt;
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

inline Admission Core::Admit(const Call& call) {
  return {std::in_place, [&] { return Permit(this, call); }};
}

template <typename Admitted, typename OffTab>
auto Core::TakeOnTab(const Cost& cost, Priority priority, Spend spend,
                     Admitted admitted, OffTab off_tab) {
  const Instant now = coarse_.Now();
  Attempt attempt = Attempt::kNotCovered;
  if (ABSL_PREDICT_TRUE(IsValid(cost) && priority == Priority::kInteractive)) {
    const Amounts charge = tariff_.Upfront(cost);
    Stamp taken;
    attempt = ledger_.TakeOnTab(charge, spend, now, ThreadWorkspace(), taken);
    if (ABSL_PREDICT_TRUE(attempt == Attempt::kDone)) {
      return admitted(CallOf(cost, charge, taken, now));
    }
  }
  return off_tab(now, attempt);
}

inline Admission Core::TryAcquire(const Cost& cost, Priority priority) {
  return TakeOnTab(
      cost, priority, Spend::kAnything,
      [&](const Call& call) { return Admit(call); },
      [&](Instant now, Attempt attempt) {
        return TryOffTab(cost, priority, now, attempt);
      });
}

ABSL_ATTRIBUTE_NOINLINE Admission Core::TryOffTab(const Cost& cost,
                                                  Priority priority,
                                                  Instant now,
                                                  Attempt attempt) {
  if (!IsValid(cost)) return Admission(InvalidCall(Validate(cost)));
  Workspace& work = ThreadWorkspace();
  const Demand demand = {tariff_.Upfront(cost), tariff_.Least(cost), priority};
  Stamp taken;
  if (Ledger::Persist(attempt, [&] {
        return ledger_.TakeOnTab(demand.charge, Spend::kAnything, now, work,
                                 taken);
      })) {
    return Admit(CallOf(cost, demand.charge, taken, now));
  }

  const auto may_refuse = [](const Books& books, Instant time) {
    return !books.rules().closed && time < books.rules().review_at;
  };
  // A refusal that is not a close call needs no precise time.
  const Instant latest = now + coarse_.lag();
  if (const Books* const books = ledger_.Unchanged(work);
      books != nullptr && may_refuse(*books, latest)) {
    const Ruling ruling = books->Check(demand);
    if (ruling.ready > std::max(latest, books->now())) {
      return {std::in_place,
              [&] { return RefusalOf(ruling, std::max(now, books->now())); }};
    }
  }

  Ruling ruling;
  if (ledger_.Update(work, [&](Books& books) {
        ruling = books.Check(demand);
        if (books.rules().closed || ruling.ready > books.now()) return false;
        taken = books.Take(demand);
        return true;
      })) {
    return Admit(CallOf(cost, demand.charge, taken, now));
  }
  if (may_refuse(work.books, work.books.now())) {
    return Admission(RefusalOf(ruling, work.books.now()));
  }
  return TryLocked(cost, priority);
}

template <typename Admitted, typename MustWait>
auto Core::AcquireIfFree(const Cost& cost, const Wait& wait, Admitted admitted,
                         MustWait must_wait) {
  if (ABSL_PREDICT_FALSE(wait.stop.stop_requested())) return must_wait();
  return TakeOnTab(cost, wait.priority, Spend::kProvenOnly, admitted,
                   [&](Instant now, Attempt attempt) {
                     const auto call =
                         AcquireOffTab(cost, wait.priority, now, attempt);
                     return call ? admitted(*call) : must_wait();
                   });
}

ABSL_ATTRIBUTE_NOINLINE std::optional<Call> Core::AcquireOffTab(
    const Cost& cost, Priority priority, Instant now, Attempt attempt) {
  if (!IsValid(cost)) return std::nullopt;
  Workspace& work = ThreadWorkspace();
  const Demand demand = {tariff_.Upfront(cost), tariff_.Least(cost), priority};
  Stamp taken;
  const bool admitted =
      Ledger::Persist(attempt,
                      [&] {
                        return ledger_.TakeOnTab(demand.charge,
                                                 Spend::kProvenOnly, now, work,
                                                 taken);
                      }) ||
      ledger_.Update(work, [&](Books& books) {
        if (books.rules().closed || books.Check(demand).ready > books.now() ||
            !books.IsProven(demand.charge)) {
          return false;
        }
        taken = books.Take(demand);
        return true;
      });
  if (!admitted) return std::nullopt;
  return CallOf(cost, demand.charge, taken, now);
}

inline Attempt Core::SettleOnTab(const Call& call, const Usage& usage) {
  const int64_t reserved = call.charge.output_tokens;
  const Amounts change = tariff_.Final(usage, reserved) - call.charge;
  const bool grows =
      std::max({change.tokens, change.input_tokens, change.output_tokens}) > 0;
  return ledger_.SettleOnTab(call.taken, change, reserved, Ending::kServed,
                             grows ? coarse_.Now() : Instant::min(),
                             ThreadWorkspace());
}

inline void Core::Settle(const Call& call, const Usage& usage) {
  if (ABSL_PREDICT_FALSE(!IsValid(usage))) return Drop(call, true);
  if (ABSL_PREDICT_FALSE(tariff_.CanLearn(call.estimated_input, usage))) {
    tariff_.Learn(call.estimated_input, call.choices, usage);
  }
  const Attempt attempt = SettleOnTab(call, usage);
  if (ABSL_PREDICT_FALSE(attempt != Attempt::kDone))
    SettleOffTab(call, usage, attempt);
}

ABSL_ATTRIBUTE_NOINLINE void Core::SettleOffTab(const Call& call,
                                                const Usage& usage,
                                                Attempt attempt) {
  if (Ledger::Persist(attempt, [&] { return SettleOnTab(call, usage); }))
    return;
  const int64_t reserved = call.charge.output_tokens;
  End(call,
      {.taken = call.taken,
       .ending = Ending::kServed,
       .reserved_output = reserved,
       .change = tariff_.Final(usage, reserved) - call.charge,
       .server_change = tariff_.ServerChange(usage, reserved)},
      tariff_.Withheld(usage, reserved));
}

ABSL_ATTRIBUTE_NOINLINE void Core::Drop(const Call& call, bool served) {
  const Ending ending = served ? Ending::kServedUsageUnknown : Ending::kUnknown;
  const int64_t reserved = call.charge.output_tokens;
  const auto on_tab = [&] {
    return ledger_.SettleOnTab(call.taken, {}, reserved, ending, Instant::min(),
                               ThreadWorkspace());
  };
  if (Ledger::Persist(on_tab(), on_tab)) return;
  End(call,
      {.taken = call.taken, .ending = ending, .reserved_output = reserved});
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
  if (ledger_.Settle(settlement, coarse_.Now(), ThreadWorkspace())) return;
  Turn turn(*this);
  EndLocked(call, settlement, withheld, turn);
}

}  // namespace limiter::internal

namespace limiter {

[[gnu::flatten]] Admission Limiter::TryAcquire(const Cost& cost,
                                               Priority priority) {
  return core_->TryAcquire(cost, priority);
}

[[gnu::flatten]] Admission Limiter::Acquire(const Cost& cost,
                                            const Wait& wait) {
  return core_->AcquireIfFree(
      cost, wait,
      [&](const internal::Call& call) { return core_->Admit(call); },
      [&] { return AcquireQueued(cost, wait); });
}

[[gnu::flatten]] void Limiter::AcquireAsync(
    const Cost& cost, const Wait& wait,
    absl::AnyInvocable<void(Admission)> done) {
  const auto enqueue = [&] { AcquireQueued(cost, wait, std::move(done)); };
  if (!internal::MayCallInline()) return enqueue();
  core_->AcquireIfFree(
      cost, wait,
      [&](const internal::Call& call) {
        const internal::Nested nested(internal::inline_callbacks);
        done(core_->Admit(call));
      },
      enqueue);
}

[[gnu::flatten]] void Permit::SettleOpen(const Usage& usage) {
  std::exchange(core_, nullptr)->Settle(call_, usage);
}

}  // namespace limiter
