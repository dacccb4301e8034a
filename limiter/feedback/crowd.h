// How one of many separate limiters on a key paces itself.

#ifndef LIMITER_FEEDBACK_CROWD_H_
#define LIMITER_FEEDBACK_CROWD_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "limiter/clock.h"

namespace limiter::internal {

// What one member of a crowd knows of the bucket that they all draw on.
struct CrowdView {
  double refill = 0;  // Per second.
  double share = 0;   // Our part of it.
  // How far the latest header was above the guard; negative if below.
  double spare = 0;
  Duration age = Duration::zero();      // Since that header's call was sent.
  Duration silence = Duration::zero();  // Since the header came.
  Duration company = Duration::zero();  // Since the others appeared.
};

// Per second. If every member keeps to this, the level settles near the guard.
inline double PaceInCrowd(const CrowdView& view, double haste = 1) {
  // Spare quota is spent over longer than news takes to come, or it overshoots.
  constexpr double kSpendSeconds = 20;
  // A lack draws refusals, so it is made up this much faster.
  constexpr double kUrgency = 3;
  constexpr double kSlowest = 0.125;
  // Only our own calls bring news. Without any, the others may have finished,
  // so the pace starts to double. The longer they have stayed, the later.
  constexpr double kDoublingSeconds = 20;
  constexpr double kMostPatience = 60;

  const double spare =
      view.spare / view.refill / (kSpendSeconds + ToSeconds(view.age));
  // In proportion, so that a crowd of any size answers a change alike.
  const double use =
      std::max(std::exp(spare < 0 ? kUrgency * spare : spare), kSlowest);
  const double patience = std::min(ToSeconds(view.company) / 10, kMostPatience);
  const double overdue = std::max(ToSeconds(view.silence) - patience, 0.0);
  const double hope = std::exp2(overdue / kDoublingSeconds);
  // A day's bucket holds far more than its refill could spend.
  const double most = std::max(view.share * (1 + spare), 1.0);
  return view.refill * std::min(view.share * use * hope * haste, most);
}

// Notices a queue that is down to its last calls. A crowd's members tend to
// finish together, and the last would crawl beside a bucket that is filling.
class Backlog {
 public:
  void Observe(size_t waiting, Instant now) {
    const double seconds = ToSeconds(now - std::exchange(seen_at_, now));
    usual_ = std::lerp(waiting_, usual_, std::exp(-seconds / kMemorySeconds));
    waiting_ = static_cast<double>(waiting);
  }

  // How many times its pace to go at: 1 while the queue keeps its length.
  double haste() const {
    const double shrunk =
        std::min(usual_, kLastCalls) / std::max(waiting_, 1.0);
    return std::clamp(shrunk, 1.0, kMostHaste);
  }

 private:
  static constexpr double kMemorySeconds = 60;
  // Hurrying any more than these would overdraw the guard.
  static constexpr double kLastCalls = 8;
  static constexpr double kMostHaste = 4;

  double waiting_ = 0;
  double usual_ = 0;
  Instant seen_at_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_CROWD_H_
