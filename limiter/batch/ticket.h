// One request of a batch that has been admitted.

#ifndef LIMITER_BATCH_TICKET_H_
#define LIMITER_BATCH_TICKET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "limiter/limiter.h"

namespace limiter {

// Claim() it just before sending. A batch's quota is held for a quarter of a
// second at most. What is unclaimed then is given back, and is admitted again
// when it is claimed, so requests that are sent late cannot bunch.
//
// A ticket is cheap to copy, thread-safe, and must not outlive its limiter.
class Ticket {
 public:
  // Its place among the costs that the batcher was given.
  size_t index() const { return index_; }

  // Like Limiter::Acquire(), but a prompt first claim never waits. Claim it
  // again for each retry.
  Admission Claim(Wait wait = {}) const;

  // The same, like Limiter::AcquireAsync().
  void ClaimAsync(Wait wait, absl::AnyInvocable<void(Admission)> done) const;

 private:
  friend class Batcher;
  class Hold;

  // A ticket for each permit, all of which were admitted together.
  static std::vector<Ticket> Issue(Limiter& limiter, Priority priority,
                                   std::span<const uint32_t> indices,
                                   std::vector<Cost> costs,
                                   std::vector<Permit> permits);

  Ticket(std::shared_ptr<Hold> hold, size_t slot, size_t index)
      : hold_(std::move(hold)), slot_(slot), index_(index) {}

  std::shared_ptr<Hold> hold_;
  size_t slot_;
  size_t index_;
};

using Batch = std::vector<Ticket>;

}  // namespace limiter

#endif  // LIMITER_BATCH_TICKET_H_
