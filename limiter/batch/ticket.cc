#include "limiter/batch/ticket.h"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace limiter {
namespace {

// A limiter allows for calls that arrive late by a second, or by a twentieth
// of the time in which a limit is renewed. A hold may use a quarter of that.
Duration LongestHold(const Stats& stats) {
  Duration longest = std::chrono::milliseconds(250);
  for (const LimitStats& each : stats.limits) {
    const Limit& limit = each.limit;
    const double renewal = ToSeconds(limit.window) *
                           static_cast<double>(limit.capacity()) /
                           static_cast<double>(limit.amount);
    longest = std::min(longest, FromSeconds(renewal / 20 / 4));
  }
  return longest;
}

}  // namespace

// The permits of one batch, until they are claimed or expire.
class Ticket::Hold {
 public:
  Hold(Limiter& gate, Priority batch_priority, std::vector<Cost> batch_costs,
       std::vector<Permit> permits)
      : limiter(gate),
        priority(batch_priority),
        costs(std::move(batch_costs)),
        expires(permits.front().admitted_at() + LongestHold(gate.GetStats())),
        permits_(std::move(permits)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { Release(); }

  // Empty if it was taken before, or has expired.
  Permit Take(size_t slot) {
    if (limiter.clock().Now() >= expires) Release();  // The timer may be late.
    const std::lock_guard lock(mutex_);
    return permits_.empty() ? Permit() : std::move(permits_[slot]);
  }

  // All go back at once: if some kept their slots in flight, a late claim could
  // queue behind a batch that waits for those slots.
  void Release() {
    std::unique_lock lock(mutex_);
    std::vector<Permit> unclaimed = std::exchange(permits_, {});
    lock.unlock();
    for (Permit& permit : unclaimed) permit.Cancel();
  }

  Limiter& limiter;
  const Priority priority;
  const std::vector<Cost> costs;
  const Instant expires;

 private:
  std::mutex mutex_;
  std::vector<Permit> permits_;
};

Batch Ticket::Issue(Limiter& limiter, Priority priority,
                    std::span<const uint32_t> indices, std::vector<Cost> costs,
                    std::vector<Permit> permits) {
  const auto hold = std::make_shared<Hold>(limiter, priority, std::move(costs),
                                           std::move(permits));
  limiter.clock().Schedule(hold->expires, [weak = std::weak_ptr(hold)] {
    if (const auto alive = weak.lock()) alive->Release();
  });
  Batch batch;
  batch.reserve(indices.size());
  for (const uint32_t index : indices) {
    batch.push_back(Ticket(hold, batch.size(), index));
  }
  return batch;
}

Admission Ticket::Claim(Wait wait) const {
  if (Permit permit = hold_->Take(slot_)) return Admission(std::move(permit));
  wait.priority = hold_->priority;
  return hold_->limiter.Acquire(hold_->costs[slot_], wait);
}

void Ticket::ClaimAsync(Wait wait,
                        absl::AnyInvocable<void(Admission)> done) const {
  if (Permit permit = hold_->Take(slot_)) {
    return done(Admission(std::move(permit)));
  }
  wait.priority = hold_->priority;
  hold_->limiter.AcquireAsync(hold_->costs[slot_], wait, std::move(done));
}

}  // namespace limiter
