// Our copy of one limit that the server describes in its headers.

#ifndef LIMITER_FEEDBACK_MIRROR_H_
#define LIMITER_FEEDBACK_MIRROR_H_

#include <cstdint>
#include <optional>

#include "limiter/bucket/books.h"
#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/neighbours.h"
#include "limiter/feedback/refill.h"
#include "limiter/feedback/replay.h"
#include "limiter/limits.h"

namespace limiter::internal {

// A header describes the past, so it is never copied in. It gives a range that
// the level must now lie in, and our own count moves only as far as that needs.
class Mirror {
 public:
  struct Report {
    Instant sent;
    int64_t remaining = 0;
    int64_t rounding = 1;
    int64_t charge = 0;  // Of the call that it came with.
    bool refused = false;
    std::optional<Duration> reset = std::nullopt;
  };

  struct Setting {
    // How much longer one call may take to arrive than another.
    Duration transit = Duration::zero();
    // A QuotaSource divides the quota, so the other users need no allowance.
    bool shared = false;
  };

  Mirror(Dimension dimension, Duration window, Setting setting);

  const MeterKey& key() const { return key_; }
  int64_t amount() const { return amount_; }
  RefillEvidence& evidence() { return evidence_; }
  const RefillEvidence& evidence() const { return evidence_; }

  // `certain` is false if the amount is only the most that was seen remaining.
  void SetAmount(int64_t amount, bool certain, Instant now);
  void SetRefills(bool refills) { refills_ = refills; }

  // Reports come in order of sending. Returns how far the level rose.
  int64_t OnReport(const Report& report, const Books& books,
                   const History& history);

  // Whether `reset` can be relied on to come by the end of the wait `hint`, if
  // there is one.
  bool ClearsBy(std::optional<Duration> reset, Duration hint) const;

  // This limit refused a call.
  void OnRefused(bool new_episode, Instant now);

  // Does what is due by now. Returns whether the plan has changed. `haste`
  // multiplies the pace in a crowd.
  bool Review(const Books& books, const History& history, double haste);
  Instant review_at() const;
  // No reply has confirmed it for so long that it is better forgotten.
  bool expired() const { return expired_; }

  // Hands over any change of level, once.
  MeterPlan TakePlan();

 private:
  bool watches_neighbours() const { return refills_ && !shared_; }
  bool JoinCrowd(const Books& books, const History& history);
  void SetPace(Instant now);
  BucketModel Model() const;
  Range RangeNow(const Reading& reading, Instant now,
                 const History& history) const;
  double LevelNow(const Books& books, const History& history) const;

  MeterKey key_;
  Duration transit_;
  bool shared_;
  int64_t amount_ = 1;
  bool refills_ = false;
  Instant confirmed_at_;
  Instant doubt_at_ = kNever;
  bool certain_ = false;
  bool expired_ = false;
  RefillEvidence evidence_;
  Neighbours neighbours_;
  std::optional<int64_t> new_level_;

  // In a crowd the level is not the server's, but what we have saved up.
  std::optional<double> pace_;  // Per second.
  double haste_ = 1;
  Instant heard_at_;
  Instant pace_due_ = kNever;

  // For a counter that is cleared at once.
  Instant reported_at_;
  Instant whole_at_ = kNever;
  std::optional<Instant> last_made_whole_;
  bool trusts_reset_ = true;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_MIRROR_H_
