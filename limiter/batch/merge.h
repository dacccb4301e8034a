// Groups small inputs, such as texts to embed, into few requests.
//
//   auto merged = limiter::Merge(tokens, {.items = 2048, .tokens = 300'000});

#ifndef LIMITER_BATCH_MERGE_H_
#define LIMITER_BATCH_MERGE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/cost.h"

namespace limiter {

// The most that one request may hold. Each is from 1 to kMaxTokens.
struct MergeCaps {
  int64_t items = kMaxTokens;
  int64_t tokens = kMaxTokens;
  int64_t tokens_per_item = kMaxTokens;
};

struct Merged {
  struct Request {
    // Indices of the items, rising. The reply's nth result is for items[n].
    std::vector<size_t> items = {};
    int64_t tokens = 0;
  };
  std::vector<Request> requests = {};
  std::vector<size_t> too_large = {};  // Items that no request can hold.
};

// Puts each item, given as its count of tokens, in one request or among the
// too large. Finding the very fewest requests is bin packing; this takes
// O(n log n) and never needs more than best-fit decreasing. Neighbours stay
// together unless parting them saves a request.
//
// InvalidArgument names a cap or an item that is out of range.
absl::StatusOr<Merged> Merge(std::span<const int64_t> tokens,
                             const MergeCaps& caps);

}  // namespace limiter

#endif  // LIMITER_BATCH_MERGE_H_
