#include "limiter/feedback/replay.h"

#include <algorithm>

#include "limiter/bucket/amounts.h"

namespace limiter::internal {
namespace {

class Level {
 public:
  Level(const Reading& reading, const BucketModel& bucket)
      : bucket_(bucket), time_(reading.sent), level_(reading.level) {}

  double Take(double amount, Instant time) {
    if (time > time_) {
      level_ += bucket_.per_second * ToSeconds(time - time_);
      time_ = time;
    }
    level_ = std::min(level_, bucket_.capacity) - amount;
    return level_;
  }

 private:
  const BucketModel& bucket_;
  Instant time_;
  double level_;
};

}  // namespace

Range Replay(const Reading& reading, Instant until, const BucketModel& bucket,
             const History& history) {
  Level least(reading, bucket);
  Level most(reading, bucket);
  double own = reading.own;
  for (const auto& spell : history.Since(reading.sent - bucket.transit)) {
    if (spell.from > until + bucket.transit) break;
    const double amount = Real(spell.amount[bucket.dimension]);
    double high = amount;
    double low = amount;
    if (spell.from <= reading.sent + bucket.transit) {
      const double known =
          spell.to >= reading.sent ? std::clamp(amount, 0.0, own) : 0;
      own -= known;
      high = std::max(amount - known, 0.0);
      low = std::min(amount, 0.0);
    } else if (spell.from > until) {
      high = std::max(amount, 0.0);
      low = std::min(amount, 0.0);
    }
    // A full bucket gains nothing, so the later a take, the less is left.
    least.Take(high, std::min(spell.to, until));
    most.Take(low, std::min(spell.from, until));
  }
  return {least.Take(0, until), most.Take(0, until)};
}

}  // namespace limiter::internal
