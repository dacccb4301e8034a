// The queue's life: joining it, being admitted from it, and giving up.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "limiter/core/core.h"

namespace limiter::internal {
namespace {

using Constraint = Refusal::Constraint;
using Reason = Refusal::Reason;

Waiter& AsWaiter(Place& place) { return static_cast<Waiter&>(place); }

auto WeighBy(const Books& books) {
  return [&books](const Amounts& charge) { return books.Weight(charge); };
}

}  // namespace

std::optional<Refusal> Core::Obstacle(const Demand& demand, Turn& turn) {
  if (shut_down_) return Refusal{.reason = Reason::kShutDown};
  queue_.empty() ? Publish(turn, demand.charge) : Dispatch(turn);
  const Books& books = turn.books();
  if (breaker_.stop() && books.now() < breaker_.next_send()) {
    return breaker_.RefusalAt(books.now());
  }
  const Amounts ahead = queue_.Ahead(demand.priority, WeighBy(books));
  Ruling ruling = books.Check(demand, ahead);
  if (ruling.ready == books.now()) {
    if (ahead.requests == 0) return std::nullopt;
    ruling.constraint = Constraint::kQueue;
  }
  return RefusalOf(ruling, books.now());
}

Admission Core::TryLocked(const Cost& cost, Priority priority) {
  Turn turn(*this);
  const Demand demand = DemandOf({&cost, 1}, priority);
  if (std::optional<Refusal> refusal = Obstacle(demand, turn)) {
    return Admission(*std::move(refusal));
  }
  Ruling ruling;
  Stamp taken;
  if (!turn.Update([&](Books& books) {
        ruling = books.Check(demand);
        if (ruling.ready > books.now()) return false;
        taken = books.Take(demand);
        return true;
      })) {
    return Admission(RefusalOf(ruling, turn.now()));
  }
  breaker_.OnAdmitted(taken.time);
  queue_.OnAdmitted(priority, turn.books().Weight(demand.charge));
  return Admission(
      Permit(this, CallOf(cost, demand.charge, taken, taken.time)));
}

std::optional<Refusal> Core::Peek(const Cost& cost, Priority priority) {
  if (absl::Status valid = Validate(cost); !valid.ok()) {
    return InvalidCall(std::move(valid));
  }
  Turn turn(*this);
  return Obstacle(DemandOf({&cost, 1}, priority), turn);
}

void Core::Enqueue(std::unique_ptr<Waiter> owned, const Wait& wait) {
  Waiter& waiter = *owned;
  const uint64_t id =
      last_waiter_id_.fetch_add(1, std::memory_order_relaxed) + 1;
  if (wait.stop.stop_possible()) {
    // This may run at once, so it is set up before the mutex is taken.
    waiter.on_stop.emplace(wait.stop, [weak = weak_from_this(), id] {
      if (const auto core = weak.lock()) {
        Turn turn(*core);
        core->Answer(id, Refusal{.reason = Reason::kCancelled}, turn);
      }
    });
  }
  const Demand demand = DemandOf(waiter.costs, wait.priority);

  Turn turn(*this);
  waiter.id = id;
  if (waiter.blocks || MayCallInline()) turn.newcomer = id;
  waiter.priority = wait.priority;
  waiter.charge = demand.charge;
  waiter.arrived = turn.now();
  waiter.deadline = std::min(wait.deadline, After(turn.now(), wait.timeout));
  if (queue_.empty()) Publish(turn, demand.charge);
  const Amounts ahead = queue_.Ahead(wait.priority, WeighBy(turn.books()));
  queue_.Add(std::move(owned));

  if (shut_down_ || wait.stop.stop_requested()) {
    const Reason reason = shut_down_ ? Reason::kShutDown : Reason::kCancelled;
    return Answer(id, Refusal{.reason = reason}, turn);
  }
  if (auto refusal = Hopeless(demand, ahead, waiter.deadline, turn.books())) {
    return Answer(id, std::move(refusal), turn);
  }
  const bool full = static_cast<int64_t>(queue_.size()) > options_.max_waiters;
  const bool must_not_wait = waiter.blocks && InCallback();
  if (!full && !must_not_wait) return;
  Dispatch(turn);  // It may not have to wait.
  Answer(id,
         full ? Refusal{Reason::kQueueFull, Constraint::kQueue}
              : InvalidCall(absl::FailedPreconditionError(
                    "Acquire() would block inside a limiter's callback; use "
                    "AcquireAsync()")),
         turn);
}

std::optional<Refusal> Core::Hopeless(const Demand& demand,
                                      const Amounts& ahead, Instant deadline,
                                      const Books& books) const {
  const Ruling ruling = books.Check(demand, ahead);
  if (ruling.never_fits) return RefusalOf(ruling, books.now());
  if (ruling.ready <= std::max(deadline, books.now())) return std::nullopt;
  // It fails early only if the refund of all reserved output would not save it.
  Amounts least = ahead;
  if (options_.provider.charging.refund != Charging::Refund::kNo) {
    const int64_t output =
        books.counters().reserved_output + ahead.output_tokens;
    least = least - Amounts{0, output, 0, output};
  }
  const Ruling earliest = books.Check(demand, least);
  if (earliest.ready <= deadline || earliest.ready == kNever ||
      earliest.constraint == Constraint::kInFlight) {
    return std::nullopt;
  }
  return TooLate(ruling, books.now());
}

Refusal Core::TooLate(const Ruling& ruling, Instant now) const {
  if (breaker_.stop()) return breaker_.RefusalAt(now);
  Refusal refusal = RefusalOf(ruling, now);
  refusal.reason = Reason::kDeadline;
  return refusal;
}

void Core::Dispatch(Turn& turn) {
  Instant wake = kNever;
  while (true) {
    Place* const next = queue_.Next(WeighBy(turn.books()));
    Publish(turn, next != nullptr ? next->charge : Amounts());
    if (next == nullptr) break;
    if (breaker_.FailsCalls(turn.now())) {
      RefuseWhere(turn,
                  [&](Waiter&) { return breaker_.RefusalAt(turn.now()); });
      continue;
    }
    const size_t waiting = queue_.size();
    wake = AdmitNext(AsWaiter(*next), turn);
    if (queue_.size() < waiting) continue;

    // Nobody can go. Is it too late for anyone?
    const Books& books = turn.books();
    Place* const urgent = queue_.MostUrgent();
    if (urgent == nullptr) break;
    if (urgent->deadline > books.now() &&
        urgent->deadline >= books.rules().paused_until) {
      wake = std::min(wake, urgent->deadline);
      break;
    }
    Ruling ruling =
        books.Check(DemandOf(AsWaiter(*urgent).costs, urgent->priority));
    if (ruling.constraint == Constraint::kNone) {
      ruling.constraint =
          urgent == next ? Constraint::kRamp : Constraint::kQueue;
    }
    Answer(urgent->id, TooLate(ruling, books.now()), turn);
  }
  capacity_.backlog().Observe(queue_.size(), turn.now());
  if (queue_.empty()) capacity_.ramp().Release();
  SetTimer(queue_.empty() ? kNever
                          : std::min(wake, turn.books().rules().review_at));
}

// Answers `waiter` if it can. If not, returns when to try again.
Instant Core::AdmitNext(Waiter& waiter, Turn& turn) {
  Demand demand = DemandOf(waiter.costs, waiter.priority);
  const bool has_waited = waiter.id != turn.newcomer;
  // Pacing is only a precaution, so it may use just a part of a time budget.
  const Instant paced_until =
      waiter.deadline == kNever
          ? kNever
          : After(waiter.arrived, (waiter.deadline -
                                   std::min(waiter.arrived, waiter.deadline)) /
                                      4);
  const bool paced = turn.now() < paced_until;
  const Instant turn_comes =
      has_waited ? std::min(capacity_.ramp().next_departure(), waiter.deadline)
                 : Instant();
  demand.due = queue_.BackgroundIsDue(WeighBy(turn.books()));
  Ruling ruling;
  Stamp taken;
  if (!turn.Update([&](Books& books) {
        ruling = books.Check(demand);
        ruling.ready = std::max(ruling.ready, turn_comes);
        if (ruling.ready > books.now() ||
            (paced && !books.IsProven(demand.charge))) {
          return false;
        }
        taken = books.Take(demand);
        return true;
      })) {
    if (ruling.ready == turn.now()) {
      return std::min(capacity_.ramp().Hold(demand.charge, turn.books()),
                      paced_until);
    }
    if (ruling.ready > turn_comes) capacity_.ramp().Release();
    if (auto refusal = Hopeless(demand, {}, waiter.deadline, turn.books())) {
      Answer(waiter.id, std::move(refusal), turn);
    }
    return ruling.ready;
  }

  // The tariff may be learning meanwhile, so the last call gets what is left.
  Amounts left = demand.charge;
  for (const Cost& cost : waiter.costs) {
    const Amounts charge =
        &cost == &waiter.costs.back() ? left : tariff_.Upfront(cost);
    left = left - charge;
    waiter.permits.push_back(
        Permit(this, CallOf(cost, charge, taken, taken.time)));
  }
  breaker_.OnAdmitted(taken.time);
  queue_.OnAdmitted(waiter.priority, turn.books().Weight(demand.charge));
  if (has_waited) {
    capacity_.ramp().OnDeparture(demand.charge, turn.books());
    const Duration waited = taken.time - waiter.arrived;
    stats_.waited += demand.charge.requests;
    stats_.total_wait += waited * Real(demand.charge.requests);
    stats_.longest_wait = std::max(stats_.longest_wait, waited);
  }
  Answer(waiter.id, std::nullopt, turn);
  return taken.time;
}

void Core::Answer(uint64_t id, std::optional<Refusal> refusal, Turn& turn) {
  std::unique_ptr<Waiter> waiter(
      static_cast<Waiter*>(queue_.Remove(id).release()));
  if (waiter == nullptr) return;
  if (refusal) stats_.refused[refusal->reason] += std::ssize(waiter->costs);
  waiter->refusal = std::move(refusal);
  if (waiter->blocks || id == turn.newcomer) {
    return turn.answered.push_back(std::move(waiter));
  }
  if (outbox_.empty() && !turn.runs_callbacks) {
    clock().Schedule(turn.now(), [weak = weak_from_this()] {
      if (const auto core = weak.lock()) {
        Turn delivery(*core);
        delivery.runs_callbacks = true;
      }
    });
  }
  outbox_.push_back(std::move(waiter));
}

void Core::RefuseWhere(
    Turn& turn, absl::FunctionRef<std::optional<Refusal>(Waiter&)> judge) {
  std::vector<std::pair<uint64_t, Refusal>> refused;
  queue_.ForEach([&](Place& place) {
    if (std::optional<Refusal> refusal = judge(AsWaiter(place))) {
      refused.emplace_back(place.id, *std::move(refusal));
    }
  });
  for (auto& [id, refusal] : refused) Answer(id, std::move(refusal), turn);
}

void Core::RefuseWhatNeverFits(Turn& turn) {
  Publish(turn);
  RefuseWhere(turn, [&](Waiter& waiter) {
    return Hopeless(DemandOf(waiter.costs, waiter.priority), {}, kNever,
                    turn.books());
  });
}

void Core::SetTimer(Instant due) {
  if (due == (timer_ ? timer_->due : kNever)) return;
  if (timer_) clock().Cancel(*std::exchange(timer_, std::nullopt));
  if (due == kNever) return;
  timer_ = clock().Schedule(due, [weak = weak_from_this(), due] {
    const auto core = weak.lock();
    if (core == nullptr) return;
    Turn turn(*core);
    turn.runs_callbacks = true;
    if (core->timer_ && core->timer_->due == due) core->timer_.reset();
  });
}

}  // namespace limiter::internal
