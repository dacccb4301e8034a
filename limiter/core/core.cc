#include "limiter/core/core.h"

#include <algorithm>
#include <utility>

#include "limiter/core/thread_state.h"

namespace limiter::internal {
Core::Turn::Turn(Core& core)
    : core_(core.shared_from_this()),
      lock_(core.mutex_),
      work_(ThreadWorkspace()) {
  core.capacity_.Observe(core.ledger_.Read(work_));
  core.breaker_.Review(now());
}

bool Core::Turn::Update(absl::FunctionRef<bool(Books&)> change) {
  const bool changed = core_->ledger_.Update(work_, change);
  core_->capacity_.Observe(books());
  return changed;
}

Core::Turn::~Turn() {
  Core& core = *core_;
  core.Dispatch(*this);
  if (core.shut_down_ && books().counters().in_flight == 0 &&
      core.failed_permits_ == 0) {
    core.self_.reset();
  }
  Waiters callbacks;
  if (runs_callbacks) callbacks.swap(core.outbox_);
  lock_.unlock();

  for (auto& waiter : answered) {
    const Nested nested(inline_callbacks);
    std::exchange(waiter, nullptr)->Deliver();
  }
  const Nested nested(clock_callbacks);
  for (auto& waiter : callbacks) std::exchange(waiter, nullptr)->Deliver();
}

std::shared_ptr<Core> Core::Create(Options options) {
  auto core = std::make_shared<Core>(std::move(options));
  core->self_ = core;
  if (const auto& source = core->options_.source) {
    source->Attach([weak = core->weak_from_this()] {
      if (const auto alive = weak.lock()) const Turn turn(*alive);
    });
  }
  const Turn turn(*core);  // Publishes the limits.
  return core;
}

Core::Core(Options options)
    : options_(std::move(options)),
      coarse_(clock()),
      tariff_(options_.provider.charging, options_.headroom),
      ledger_(SharedPages(), clock(), coarse_.lag(), ThreadWorkspace()),
      max_in_flight_(options_.max_in_flight.value_or(Books::kUncapped)),
      capacity_(options_, coarse_.lag(), clock().Now()) {}

void Core::Publish(Turn& turn, const Amounts& next) {
  capacity_.Review(turn.books(), next);
  plans_.clear();
  const Shared shared = options_.source ? Share(turn, next) : Shared();
  if (shared.replan || capacity_.has_new_plans()) {
    capacity_.TakePlans(turn.books(), plans_);
    turn.Update([&, total = turn.books().counters().total](Books& books) {
      books.Configure(plans_, total);
      return true;
    });
  }

  const bool stopped = breaker_.stop().has_value();
  Books::Rules rules = {.max_in_flight = max_in_flight_,
                        .paused_until = breaker_.next_send(),
                        .closed = shut_down_ || stopped || !queue_.empty()};
  capacity_.UpdateRules(turn.books(), rules);
  rules.review_at = std::min(rules.review_at, shared.review_at);
  if (rules != turn.books().rules()) {
    stopped_.store(stopped, std::memory_order_relaxed);
    turn.Update([&](Books& books) {
      books.rules() = rules;
      return true;
    });
  }
}

absl::Status Core::EditLimits(
    absl::FunctionRef<void(std::vector<Limit>&)> edit) {
  Turn turn(*this);
  Options edited = {.limits = capacity_.given()};
  edit(edited.limits);
  if (absl::Status status = Validate(edited); !status.ok()) return status;
  capacity_.SetGiven(std::move(edited.limits));
  RefuseWhatNeverFits(turn);
  return absl::OkStatus();
}

void Core::SetMaxInFlight(std::optional<int64_t> calls) {
  Turn turn(*this);
  max_in_flight_ = calls.value_or(Books::kUncapped);
  RefuseWhatNeverFits(turn);
}

void Core::ResetBreaker() {
  const Turn turn(*this);
  breaker_.Close();
}

void Core::Shutdown() {
  Turn turn(*this);
  shut_down_ = true;
  turn.runs_callbacks = true;
  RefuseWhere(turn, [](Waiter&) {
    return Refusal{.reason = Refusal::Reason::kShutDown};
  });
}

Stats Core::GetStats() {
  Turn turn(*this);
  Dispatch(turn);
  const Books::Counters& counters = turn.books().counters();
  Stats stats = stats_;
  stats.limits = turn.books().Levels();
  stats.in_flight = counters.in_flight;
  if (max_in_flight_ != Books::kUncapped) stats.max_in_flight = max_in_flight_;
  stats.waiting = static_cast<int64_t>(queue_.size());
  stats.paused_for =
      std::max(breaker_.paused_until() - turn.now(), Duration::zero());
  if (breaker_.stop()) stats.stopped = breaker_.RefusalAt(turn.now());
  stats.admitted = counters.admitted;
  stats.cancelled = counters.cancelled;
  stats.usage_unknown = counters.usage_unknown;
  stats.replies[ReplyClass::kOk] = counters.served;
  stats.rate_cuts = capacity_.episodes();
  if (options_.source) stats.shared = options_.source->GetStats();
  stats.headroom = tariff_.headroom();
  return stats;
}

}  // namespace limiter::internal
