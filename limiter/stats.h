// A limiter's state at one moment.

#ifndef LIMITER_STATS_H_
#define LIMITER_STATS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/refusal.h"
#include "limiter/signal.h"

namespace limiter {

// A count for each value of an enum.
template <typename Enum, size_t N>
struct Counts {
  std::array<int64_t, N> values = {};

  int64_t& operator[](Enum e) { return values[static_cast<size_t>(e)]; }
  int64_t operator[](Enum e) const { return values[static_cast<size_t>(e)]; }
};

struct LimitStats {
  // As enforced now, so never Enforcement::kAutomatic.
  Limit limit = {};
  // Whether it came from the server's replies rather than from the options.
  bool learned = false;
  // Negative while in debt.
  int64_t available = 0;
};

// A quota that is shared with other processes, as last heard.
struct SharedStats {
  // Not OK while this process is cut off, and lives on its last share.
  absl::Status link = absl::OkStatus();
  int64_t processes = 1;
  std::vector<LimitStats> limits = {};
};

struct Stats {
  std::vector<LimitStats> limits = {};
  std::optional<SharedStats> shared = std::nullopt;
  int64_t in_flight = 0;
  std::optional<int64_t> max_in_flight = std::nullopt;
  int64_t waiting = 0;
  // What is left of a pause that the server asked for.
  Duration paused_for = Duration::zero();
  // Set while the breaker is open or the daily quota is used up.
  std::optional<Refusal> stopped = std::nullopt;

  // The rest count from the limiter's creation.
  int64_t admitted = 0;
  int64_t cancelled = 0;      // Admitted, and given back unsent.
  int64_t usage_unknown = 0;  // Ended with no usage, so kept their charge.
  // Calls that were willing to wait, and were refused. TryAcquire's refusals
  // are not counted, so that they write nothing.
  Counts<Refusal::Reason, Refusal::kReasons> refused = {};
  // Replies reported on permits, each under its last verdict.
  Counts<ReplyClass, kReplyClasses> replies = {};
  int64_t other_model = 0;  // Replies from a model that was not asked for.
  int64_t rate_cuts = 0;    // Episodes of 429s.
  // The share of each call's input that is held on top of it, which follows how
  // far estimates have fallen short of the reported usage.
  double headroom = 0;

  // Calls admitted from the queue, and how long they spent in it.
  int64_t waited = 0;
  std::chrono::duration<double> total_wait = {};
  Duration longest_wait = Duration::zero();
};

}  // namespace limiter

#endif  // LIMITER_STATS_H_
