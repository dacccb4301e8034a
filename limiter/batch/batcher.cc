#include "limiter/batch/batcher.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <mutex>
#include <optional>
#include <span>
#include <variant>

#include "limiter/batch/packer.h"
#include "limiter/core/core.h"
#include "limiter/queue/deadline.h"

namespace limiter {

// The requests that are left, and those set aside.
class Batcher::Job : public std::enable_shared_from_this<Job> {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<Batch>)>;

  Job(Limiter& limiter, std::vector<Cost> costs, const BatchOptions& options)
      : limiter_(limiter),
        priority_(options.priority),
        costs_(std::move(costs)),
        packer_(costs_, options) {}

  void Next(Wait wait, Done done) {
    wait.priority = priority_;
    Ask(std::make_shared<Asker>(internal::FromNow(wait, limiter_.clock()),
                                std::move(done)));
  }

  std::vector<SetAside> set_aside() {
    const std::lock_guard lock(mutex_);
    std::ranges::sort(set_aside_, {}, &SetAside::index);
    return set_aside_;
  }

 private:
  struct Asker {
    Asker(Wait how_long, Done callback)
        : wait(std::move(how_long)), done(std::move(callback)) {}

    const Wait wait;
    Done done;
    // Of a never-fits answer and the return of the call that asked, the second
    // to happen asks again; so a long run of them does not grow the stack.
    std::atomic<bool> halfway = false;
  };

  void Ask(const std::shared_ptr<Asker>& asker) {
    do {
      const std::vector<uint32_t> batch = Take();
      if (batch.empty()) return std::exchange(asker->done, nullptr)(Batch());
      asker->halfway = false;
      limiter_.AcquireAllAsync(
          CostsOf(batch), asker->wait,
          [job = shared_from_this(), asker, batch](Admissions admissions) {
            if (auto answer = job->Answer(batch, std::move(admissions))) {
              std::exchange(asker->done, nullptr)(*std::move(answer));
            } else if (asker->halfway.exchange(true)) {
              job->Ask(asker);
            }
          });
    } while (asker->halfway.exchange(true));
  }

  // Empty at the end.
  std::vector<uint32_t> Take() {
    const Stats stats = limiter_.GetStats();
    const auto charge = [&](const Cost& cost) {
      return *limiter_.ChargeFor(cost);
    };
    std::vector<uint32_t> batch;
    const std::lock_guard lock(mutex_);
    if (!packer_.empty()) packer_.Take(stats, charge, batch);
    return batch;
  }

  // Absent if the batch can never fit, so that another must be tried.
  std::optional<absl::StatusOr<Batch>> Answer(std::span<const uint32_t> batch,
                                              Admissions admissions) {
    if (auto* permits = std::get_if<std::vector<Permit>>(&admissions)) {
      return Ticket::Issue(limiter_, priority_, batch, CostsOf(batch),
                           std::move(*permits));
    }
    const Refusal& refusal = std::get<Refusal>(admissions);
    const bool never_fits = refusal.reason == Refusal::Reason::kNeverFits;
    if (never_fits && batch.size() == 1) {
      const SetAside request = internal::SetAsideFor(
          batch.front(), costs_[batch.front()], refusal.limit,
          limiter_.GetStats().limits, limiter_.provider().charging);
      const std::lock_guard lock(mutex_);
      set_aside_.push_back(request);
      return std::nullopt;
    }
    const std::lock_guard lock(mutex_);
    packer_.PutBack(batch);
    if (never_fits) return std::nullopt;  // A limit shrank after packing.
    return refusal.ToStatus();
  }

  std::vector<Cost> CostsOf(std::span<const uint32_t> batch) const {
    std::vector<Cost> costs;
    costs.reserve(batch.size());
    for (const uint32_t index : batch) costs.push_back(costs_[index]);
    return costs;
  }

  Limiter& limiter_;
  const Priority priority_;
  const std::vector<Cost> costs_;

  std::mutex mutex_;
  internal::Packer packer_;
  std::vector<SetAside> set_aside_;
};

absl::StatusOr<Batcher> Batcher::Create(Limiter& limiter,
                                        std::vector<Cost> costs,
                                        const BatchOptions& options) {
  absl::Status status = internal::Packer::Check(costs, options);
  if (!status.ok()) return status;
  return Batcher(std::make_shared<Job>(limiter, std::move(costs), options));
}

absl::StatusOr<Batch> Batcher::Next(const Wait& wait) {
  if (internal::InCallback()) {
    return absl::FailedPreconditionError(
        "Next() would block inside a limiter's callback; use NextAsync()");
  }
  std::promise<absl::StatusOr<Batch>> promise;
  std::future<absl::StatusOr<Batch>> answer = promise.get_future();
  NextAsync(wait, [promise = std::move(promise)](
                      absl::StatusOr<Batch> batch) mutable {
    promise.set_value(std::move(batch));
  });
  return answer.get();
}

void Batcher::NextAsync(const Wait& wait,
                        absl::AnyInvocable<void(absl::StatusOr<Batch>)> done) {
  // A copy, since `done` may destroy this batcher.
  std::shared_ptr(job_)->Next(wait, std::move(done));
}

std::vector<SetAside> Batcher::set_aside() const { return job_->set_aside(); }

}  // namespace limiter
