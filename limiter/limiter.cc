#include "limiter/limiter.h"

#include <condition_variable>
#include <iterator>
#include <mutex>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "limiter/core/core.h"
#include "limiter/core/waiter.h"

namespace limiter {
namespace {

template <typename Result>
class CallbackWaiter final : public internal::Waiter {
 public:
  CallbackWaiter(std::span<const Cost> all,
                 absl::AnyInvocable<void(Result)> done)
      : done_(std::move(done)) {
    costs.assign(all.begin(), all.end());
  }

  void Deliver() override {
    on_stop.reset();
    if (refusal) return done_(Result(*std::move(refusal)));
    if constexpr (std::is_same_v<Result, Admission>) {
      done_(Admission(std::move(permits.front())));
    } else {
      done_(std::vector<Permit>(std::make_move_iterator(permits.begin()),
                                std::make_move_iterator(permits.end())));
    }
  }

 private:
  absl::AnyInvocable<void(Result)> done_;
};

absl::Status ValidateBatch(std::span<const Cost> costs) {
  if (std::ssize(costs) > kLargestBatch) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a batch of ", costs.size(), " calls; the most is ", kLargestBatch));
  }
  int64_t tokens = 0;
  for (const Cost& cost : costs) {
    if (absl::Status status = Validate(cost); !status.ok()) return status;
    tokens += cost.input_tokens + cost.input_error_tokens +
              cost.max_output_tokens * cost.choices;
    if (tokens > kMaxAmount) {
      return absl::InvalidArgumentError(
          absl::StrCat("a batch of more than ", kMaxAmount, " tokens"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Limiter>> Limiter::Create(Options options) {
  if (absl::Status status = Validate(options); !status.ok()) return status;
  return std::unique_ptr<Limiter>(
      new Limiter(internal::Core::Create(std::move(options))));
}

Limiter::~Limiter() { Shutdown(); }

Admission Limiter::AcquireQueued(const Cost& cost, const Wait& wait) {
  if (absl::Status valid = Validate(cost); !valid.ok()) {
    return Admission(internal::InvalidCall(std::move(valid)));
  }
  std::mutex mutex;
  std::condition_variable answered;
  std::optional<Admission> answer;
  auto waiter = std::make_unique<CallbackWaiter<Admission>>(
      std::span(&cost, 1), [&](Admission admission) {
        const std::lock_guard lock(mutex);
        answer.emplace(std::move(admission));
        answered.notify_one();
      });
  waiter->blocks = true;
  core_->Enqueue(std::move(waiter), wait);
  std::unique_lock lock(mutex);
  answered.wait(lock, [&] { return answer.has_value(); });
  return *std::move(answer);
}

void Limiter::AcquireQueued(const Cost& cost, const Wait& wait,
                            absl::AnyInvocable<void(Admission)> done) {
  if (absl::Status valid = Validate(cost); !valid.ok()) {
    return done(Admission(internal::InvalidCall(std::move(valid))));
  }
  core_->Enqueue(std::make_unique<CallbackWaiter<Admission>>(
                     std::span(&cost, 1), std::move(done)),
                 wait);
}

Limiter::Awaitable Limiter::AcquireAwaitable(const Cost& cost, Wait wait) {
  return {*this, cost, std::move(wait)};
}

bool Limiter::Awaitable::await_suspend(std::coroutine_handle<> coroutine) {
  // Acquire-release, so that whichever side resumes sees the other's writes.
  limiter_.AcquireAsync(cost_, wait_, [this, coroutine](Admission admission) {
    admission_.emplace(std::move(admission));
    if (halfway_.exchange(true, std::memory_order_acq_rel)) coroutine.resume();
  });
  return !halfway_.exchange(true, std::memory_order_acq_rel);
}

void Limiter::AcquireAllAsync(std::span<const Cost> costs, const Wait& wait,
                              absl::AnyInvocable<void(Admissions)> done) {
  if (absl::Status valid = ValidateBatch(costs); !valid.ok()) {
    return done(internal::InvalidCall(std::move(valid)));
  }
  if (costs.empty()) return done(std::vector<Permit>());
  core_->Enqueue(
      std::make_unique<CallbackWaiter<Admissions>>(costs, std::move(done)),
      wait);
}

std::optional<Refusal> Limiter::Peek(const Cost& cost,
                                     Priority priority) const {
  return core_->Peek(cost, priority);
}

absl::StatusOr<PerDimension<int64_t>> Limiter::ChargeFor(
    const Cost& cost) const {
  if (absl::Status status = Validate(cost); !status.ok()) return status;
  return core_->tariff().Upfront(cost);
}

absl::Status Limiter::SetLimit(const Limit& limit) {
  return core_->EditLimits([&](std::vector<Limit>& limits) {
    for (Limit& old : limits) {
      if (old.dimension != limit.dimension || old.window != limit.window) {
        continue;
      }
      old = limit;
      return;
    }
    limits.push_back(limit);
  });
}

void Limiter::RemoveLimit(Dimension dimension, Duration window) {
  core_
      ->EditLimits([&](std::vector<Limit>& limits) {
        std::erase_if(limits, [&](const Limit& limit) {
          return limit.dimension == dimension && limit.window == window;
        });
      })
      .IgnoreError();  // What is left was valid before.
}

absl::Status Limiter::SetMaxInFlight(std::optional<int64_t> calls) {
  absl::Status status = Validate(Options{.max_in_flight = calls});
  if (status.ok()) core_->SetMaxInFlight(calls);
  return status;
}

void Limiter::ResetBreaker() { core_->ResetBreaker(); }
void Limiter::Shutdown() { core_->Shutdown(); }
Stats Limiter::GetStats() const { return core_->GetStats(); }
const Provider& Limiter::provider() const { return core_->options().provider; }
Clock& Limiter::clock() const { return core_->clock(); }

}  // namespace limiter
