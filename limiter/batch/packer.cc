#include "limiter/batch/packer.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "limiter/batch/mix.h"
#include "limiter/range.h"

namespace limiter::internal {
namespace {

using Dimension::kRequests;

constexpr size_t kMostRequests = std::numeric_limits<uint32_t>::max();

// How many requests may pass one that a rolling window has no room for.
constexpr size_t kMostPassing = 16;

bool IsWindow(const Limit& limit) {
  return limit.enforcement == Enforcement::kRollingWindow;
}

bool Within(const Amounts& charge, const Amounts& room) {
  return charge.requests <= room.requests && charge.tokens <= room.tokens &&
         charge.input_tokens <= room.input_tokens &&
         charge.output_tokens <= room.output_tokens;
}

// What can be sent now without waiting for a rolling window. A bucket saves up
// what is not used, but room that is left in a window is lost.
Amounts RoomInWindows(const Stats& stats) {
  Amounts room = {kMaxAmount, kMaxAmount, kMaxAmount, kMaxAmount};
  for (const LimitStats& limit : stats.limits) {
    if (!IsWindow(limit.limit)) continue;
    int64_t& amount = room[limit.limit.dimension];
    amount = std::min(amount, limit.available);
  }
  return room;
}

}  // namespace

absl::Status Packer::Check(std::span<const Cost> costs,
                           const BatchOptions& options) {
  if (absl::Status status =
          InRange("max_requests", options.max_requests, 1, kLargestBatch);
      !status.ok()) {
    return status;
  }
  const bool is_a_share = options.share > 0 && options.share <= 1;  // Not NaN.
  if (!is_a_share) {
    return absl::InvalidArgumentError(absl::StrCat(
        "share is ", options.share, "; it must be above 0 and at most 1"));
  }
  if (costs.size() > kMostRequests) {
    return absl::InvalidArgumentError(absl::StrCat(
        costs.size(), " requests were given; the most is ", kMostRequests));
  }
  for (size_t i = 0; i < costs.size(); ++i) {
    if (const absl::Status status = Validate(costs[i]); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("request ", i, ": ", status.message()));
    }
  }
  return absl::OkStatus();
}

Packer::Packer(std::span<const Cost> costs, const BatchOptions& options)
    : costs_(costs), options_(options) {
  if (options.keep_order) {
    pending_.resize(costs.size());
    std::iota(pending_.begin(), pending_.end(), 0);
  } else {
    pending_ = MixEvenly(costs);
  }
}

Amounts Packer::Budget(const Stats& stats) const {
  const auto share_of = [&](int64_t amount) {
    return static_cast<int64_t>(options_.share * static_cast<double>(amount));
  };
  // Where a share of a limit is no guide, batches grow with the calls made.
  const int64_t grown = share_of(stats.admitted - stats.cancelled);
  Amounts budget = {options_.max_requests, kMaxTokens, kMaxTokens, kMaxTokens};
  const auto cap = [&](Dimension dimension, int64_t most) {
    budget[dimension] = std::min(budget[dimension], most);
  };
  if (stats.limits.empty()) cap(kRequests, grown);
  if (stats.max_in_flight) cap(kRequests, share_of(*stats.max_in_flight));
  for (const LimitStats& each : stats.limits) {
    const Limit& limit = each.limit;
    const int64_t capacity = limit.capacity();
    const bool is_slice = limit.dimension == kRequests && IsWindow(limit) &&
                          limit.window < std::chrono::minutes(1);
    cap(limit.dimension,
        std::clamp(is_slice ? grown : 0, share_of(capacity), capacity));
  }
  return budget;
}

void Packer::Take(const Stats& stats,
                  absl::FunctionRef<Amounts(const Cost&)> charge,
                  std::vector<uint32_t>& batch) {
  batch.clear();
  const Amounts budget = Budget(stats);
  // Takes requests in turn while they fit the budget and `room`. Up to
  // `passing` may go ahead of one that only lacks room.
  const auto fill = [&](const Amounts& room, size_t passing) {
    Amounts total = {};
    for (size_t skipped = 0; skipped < pending_.size();) {
      const auto next = pending_.begin() + static_cast<ptrdiff_t>(skipped);
      const Amounts sum = total + charge(costs_[*next]);
      if (!Within(sum, room)) {
        if (++skipped + passed_ > passing) return;
        continue;
      }
      if (!batch.empty() && !Within(sum, budget)) return;
      total = sum;
      batch.push_back(*next);
      pending_.erase(next);
      passed_ = skipped == 0 ? 0 : passed_ + 1;
      if (skipped + passed_ > passing) return;
    }
  };
  const Amounts room = RoomInWindows(stats);
  if (room.requests > 0) fill(room, options_.keep_order ? 0 : kMostPassing);
  if (!batch.empty()) return;
  constexpr int64_t kAny = std::numeric_limits<int64_t>::max();
  fill({kAny, kAny, kAny, kAny}, 0);  // This batch will have to wait.
}

void Packer::PutBack(std::span<const uint32_t> batch) {
  pending_.insert(pending_.begin(), batch.begin(), batch.end());
}

}  // namespace limiter::internal
