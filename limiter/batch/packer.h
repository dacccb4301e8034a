// Internal: which requests make up the next batch, in a plan or a real run.

#ifndef LIMITER_BATCH_PACKER_H_
#define LIMITER_BATCH_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "limiter/batch/options.h"
#include "limiter/bucket/amounts.h"
#include "limiter/cost.h"
#include "limiter/stats.h"

namespace limiter::internal {

// Not thread-safe.
class Packer {
 public:
  // InvalidArgument, naming the option or the request, unless both are valid.
  static absl::Status Check(std::span<const Cost> costs,
                            const BatchOptions& options);

  // Requires Check().ok(). `costs` must outlive the packer.
  Packer(std::span<const Cost> costs, const BatchOptions& options);

  bool empty() const { return pending_.empty(); }

  // Replaces `batch` with the indices of the next one, for a limiter in the
  // state `stats`. It has at least one request. Requires !empty().
  void Take(const Stats& stats, absl::FunctionRef<Amounts(const Cost&)> charge,
            std::vector<uint32_t>& batch);

  // Undoes Take(), for a batch that was not admitted.
  void PutBack(std::span<const uint32_t> batch);

 private:
  Amounts Budget(const Stats& stats) const;

  std::span<const Cost> costs_;
  BatchOptions options_;
  std::deque<uint32_t> pending_;
  size_t passed_ = 0;  // How many have passed the first pending request.
};

}  // namespace limiter::internal

#endif  // LIMITER_BATCH_PACKER_H_
