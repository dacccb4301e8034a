// Every family of rate-limit headers to one report for each dimension.

#ifndef LIMITER_HEADERS_LIMIT_HEADERS_H_
#define LIMITER_HEADERS_LIMIT_HEADERS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "limiter/clock.h"
#include "limiter/headers/times.h"
#include "limiter/limits.h"
#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter::internal {

class LimitHeaders {
 public:
  // Further limits in one reply are ignored, so that nothing is allocated.
  static constexpr size_t kMaxPools = 24;

  // `name` is in lower case. Other headers are ignored.
  void Add(std::string_view name, std::string_view value, WallClock now);

  // Of each dimension's limits, the one with the least remaining.
  PerDimension<LimitReport> Tightest(const ReplyRules& rules,
                                     WallClock now) const;

  void Clear() { pools_.clear(); }

 private:
  enum class Field : uint8_t { kLimit, kRemaining, kReset, kWindow };

  // One limit, gathered from the headers that describe it.
  struct Pool {
    size_t id = 0;
    Dimension dimension = Dimension::kRequests;
    bool is_void = false;
    // An IETF policy with no name, which applies to a limit of its size.
    bool is_anonymous_policy = false;
    // Its reset is written like "6m0s", which means the time to refill.
    bool refills = false;
    std::optional<int64_t> limit = std::nullopt;
    std::optional<int64_t> remaining = std::nullopt;
    std::optional<When> reset = std::nullopt;
    std::optional<Duration> window = std::nullopt;

    void Set(Field field, std::string_view value, WallClock now);
  };

  // Null if there is no room for another.
  Pool* FindOrAdd(size_t id, Dimension dimension);
  void AddByName(size_t id, std::string_view words, std::string_view value,
                 WallClock now);
  void AddIetfItem(std::string_view item, bool is_policy, WallClock now);
  std::optional<Duration> WindowOf(const Pool& pool, const LimitReport& report,
                                   const ReplyRules& rules) const;

  absl::InlinedVector<Pool, kMaxPools> pools_;
};

}  // namespace limiter::internal

#endif  // LIMITER_HEADERS_LIMIT_HEADERS_H_
