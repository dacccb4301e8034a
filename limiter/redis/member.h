// Internal: one limiter's part in a shared quota, with no clock and no I/O.

#ifndef LIMITER_REDIS_MEMBER_H_
#define LIMITER_REDIS_MEMBER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/drift.h"
#include "limiter/redis/fallback.h"
#include "limiter/redis/messages.h"
#include "limiter/redis/pace.h"
#include "limiter/redis/shared_breaker.h"
#include "limiter/stats.h"

namespace limiter::redis::internal {

// The limiter calls Exchange() at any time. When due(), a sync goes:
//
//   Trim(), two exchanges, MakeReport(), OnAnswer() or OnFailure(), an
//   exchange.
//
// The first exchange takes credit back, and the second sees what was spent in
// between; so nothing is returned to Redis that the limiter can still spend.
//
// Not thread-safe.
class Member {
 public:
  explicit Member(Instant now);

  QuotaSource::Supply Exchange(QuotaSource::Need need);

  Instant due() const;
  // Another member has something to tell.
  void OnNews() { urgent_ = true; }

  void Trim() { trim_ = true; }
  Report MakeReport(Instant now, bool leaves);
  void OnAnswer(Answer answer, Instant now);
  void OnFailure(absl::Status error, Instant now);

  const absl::Status& link() const { return link_; }
  SharedStats GetStats() const;

 private:
  // Of Exchange().
  void NoteSpending(const QuotaSource::Need& need);
  void NoteOffers(const QuotaSource::Need& need);
  void NoteDemand(const QuotaSource::Need& need);
  void NoteNewLeases(const QuotaSource::Supply& supply);
  void LimitCredit();
  QuotaSource::Supply MakeSupply() const;

  // Whether it lives on `fallback_`.
  bool alone() const { return !link_.ok() || answer_.settling; }
  // Our own limits, and the others' as last heard.
  void ForEachLimit(absl::FunctionRef<void(const SharedLimit&)> visit) const;
  // Whether the next call needs more credit.
  bool Lacks() const;
  // What it would like to hold, and what it may take in one turn of the queue.
  Amounts Want() const;
  Amounts Turn() const;
  // When calls of ours that others are waiting for will have left a window.
  Instant FreesQuotaAt() const;

  int64_t Weight() const;

  // From the limiter.
  QuotaSource::Need need_;
  std::vector<SharedLimit> offers_;
  // The call at the head of its queue, or the last that TryAcquire() asked for.
  Amounts next_ = {};
  Instant next_lapses_;
  Instant quiet_until_;

  // What it may spend, and what it was last told that it may.
  Amounts credit_ = {};
  Amounts told_ = {};
  PerDimension<bool> leased_ = {};
  bool trim_ = false;
  Amounts unreported_ = {};
  Pace pace_;
  Amounts usual_call_ = {.requests = 1};

  SharedBreaker breaker_;

  // The last sync.
  Report report_;
  Amounts claimed_for_ = {};
  Answer answer_;
  Instant answered_at_;
  absl::Status link_;
  Instant retry_at_;
  bool urgent_ = true;

  Fallback fallback_;
  Drift drift_;
  std::optional<QuotaSource::Reading> earlier_reading_;
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_MEMBER_H_
