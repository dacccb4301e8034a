// Hands out a job's requests in batches that fit the limits.
//
//   auto batcher = limiter::Batcher::Create(gate, costs);
//   for (auto batch = batcher->Next(); batch.ok() && !batch->empty();
//        batch = batcher->Next()) {
//     for (const limiter::Ticket& ticket : *batch) {
//       workers.Post([ticket] {
//         limiter::Admission permit = ticket.Claim();
//         if (permit.ok()) Send(requests[ticket.index()], *permit);
//       });
//     }
//   }

#ifndef LIMITER_BATCH_BATCHER_H_
#define LIMITER_BATCH_BATCHER_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "limiter/batch/options.h"
#include "limiter/batch/set_aside.h"
#include "limiter/batch/ticket.h"
#include "limiter/limiter.h"

namespace limiter {

// Each request comes out once: in a batch, or set aside. A batch is packed when
// it is asked for, so it follows what the limiter has learned by then.
//
// Thread-safe. Copies share one job, and must not outlive the limiter.
class Batcher {
 public:
  // InvalidArgument names an option or a request that is out of range.
  static absl::StatusOr<Batcher> Create(Limiter& limiter,
                                        std::vector<Cost> costs,
                                        const BatchOptions& options = {});

  // Blocks until the next batch has been admitted as a whole. It is empty when
  // no request is left. An error is that of a Refusal, and the requests stay
  // for a later call.
  absl::StatusOr<Batch> Next(const Wait& wait = {});

  // The same without holding a thread; `done` runs as in AcquireAsync().
  void NextAsync(const Wait& wait,
                 absl::AnyInvocable<void(absl::StatusOr<Batch>)> done);

  // The requests found so far that can never fit, in order of index.
  std::vector<SetAside> set_aside() const;

 private:
  class Job;

  explicit Batcher(std::shared_ptr<Job> job) : job_(std::move(job)) {}

  std::shared_ptr<Job> job_;
};

}  // namespace limiter

#endif  // LIMITER_BATCH_BATCHER_H_
