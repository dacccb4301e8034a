// Internal: what a member sends to sync.lua, and what it gets back.

#ifndef LIMITER_REDIS_MESSAGES_H_
#define LIMITER_REDIS_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"
#include "limiter/quota_source.h"

namespace limiter::redis::internal {

using ::limiter::internal::Amounts;
using Tally = QuotaSource::Tally;

// Changes to the stored format, or to what the script means by it, need a new
// version here and a way to carry the old one over.
inline constexpr std::string_view kKeyPrefix = "limiter:{v1:";
inline constexpr std::string_view kChannel = "limiter:v1:news";

struct SharedLimit {
  QuotaSource::Scope scope = {};
  int64_t amount = 0;
  int64_t burst = 0;  // Zero unless it is a bucket.
  int64_t reserve = 0;
  bool learned = false;
  int64_t level = 0;
  // Only in an answer: the level less all slices, and the sum of corrections.
  int64_t free = 0;
  int64_t corrected = 0;
  // Only in a report: it is news, and so replaces what was learned before.
  bool fresh = false;

  bool is_cap_in_flight() const { return scope.window == Duration::zero(); }
  int64_t capacity() const { return burst > 0 ? burst : amount; }
  // Requires a window.
  double per_second() const {
    return static_cast<double>(amount) / ToSeconds(scope.window);
  }
  bool SameAs(const SharedLimit& other) const {
    return scope == other.scope && amount == other.amount &&
           burst == other.burst && learned == other.learned;
  }
};

// What a header says that SharedLimit::corrected should be, for a learned
// minute. It is a total so that members who see the same error do not each
// correct it.
struct Correction {
  Dimension dimension = Dimension::kRequests;
  Instant as_of;
  int64_t total = 0;
  bool at_least = false;  // Or at most.
};

// All but `spent` is a state, so a report that is lost or repeated is harmless.
struct Report {
  Instant now;
  // Identifies the stored state that it last saw. Zero at first.
  int64_t born = 0;
  // Set after an outage: its length, times the share that was used meanwhile.
  std::optional<Duration> covered = std::nullopt;
  bool leaves = false;
  // Its part in the split of the quota during an outage.
  int64_t weight = 0;

  Amounts spent = {};  // Since the last answer, less refunds.
  Amounts held = {};
  Amounts claim = {};  // What it must have to go on; it queues for this.
  Amounts want = {};   // What it would like to hold.
  std::vector<Correction> corrections = {};
  std::vector<Tally> tallies = {};
  std::vector<SharedLimit> limits = {};

  // Unless they are fresh, these only restore what Redis has lost.
  Instant paused_until = {};
  bool pause_is_fresh = false;
  std::optional<QuotaSource::Halt> halt = std::nullopt;
  bool halt_is_fresh = false;
};

struct Answer {
  int64_t born = 0;
  int64_t members = 1;
  int64_t weight = 1;  // Of them all.
  // After an outage nothing is granted until every member can have reported.
  bool settling = false;
  bool others_wait = false;
  // Its claim is in the queue: for about `wait`, and it should ask after
  // `poll`.
  bool queued = false;
  Duration wait = Duration::zero();
  Duration poll = Duration::zero();
  Amounts grant = {};
  Instant paused_until = {};
  int64_t halt_serial = 0;  // Changes whenever a member sets or ends `halt`.
  std::optional<QuotaSource::Halt> halt = std::nullopt;
  std::vector<SharedLimit> limits = {};
};

// JSON. It holds numbers only, and its times count from `report.now`.
std::string Encode(const Report& report);

// The times in `numbers` count from `now`.
absl::StatusOr<Answer> Decode(std::span<const int64_t> numbers, Instant now);

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_MESSAGES_H_
