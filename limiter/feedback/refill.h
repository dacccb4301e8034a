// What a reset header gives away: a limit's window, and how it refills.

#ifndef LIMITER_FEEDBACK_REFILL_H_
#define LIMITER_FEEDBACK_REFILL_H_

#include <cstdint>
#include <optional>

#include "limiter/clock.h"
#include "limiter/signal.h"

namespace limiter::internal {

// A bucket is whole again after used / limit of its window. A counter that is
// cleared, or a rolling window, matches that only by chance.
struct RefillClue {
  // Stated, or implied by the reset. Absent if the report gives no reason to
  // change what was thought.
  std::optional<Duration> window = std::nullopt;
  // For continuous refill if positive, against it if negative.
  int weight = 0;
};

// `age` is how long ago the call was sent, and `rounding` is that of
// `report.remaining`. `believed` is the window thought to apply so far.
RefillClue ReadRefillClue(const LimitReport& report, Duration age,
                          int64_t rounding, Duration believed);

// Weighs the clues about one limit.
class RefillEvidence {
 public:
  void Add(int weight);
  bool continuous() const { return for_ >= 2 && for_ > 2 * against_; }

 private:
  int for_ = 0;
  int against_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_REFILL_H_
