// Who goes next.

#ifndef LIMITER_QUEUE_WAIT_QUEUE_H_
#define LIMITER_QUEUE_WAIT_QUEUE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"
#include "limiter/options.h"

namespace limiter::internal {

// What the queue needs to know of a waiter.
struct Place {
  virtual ~Place() = default;

  uint64_t id = 0;  // Unique, and rising with the time of arrival.
  Priority priority = Priority::kInteractive;
  Instant deadline = kNever;
  Amounts charge = {};  // As of its arrival.
};

// First come, first served within a priority. Interactive work goes first,
// except that waiting background work earns one part for every four that pass
// it. Operations take O(log n). Not thread-safe.
class WaitQueue {
 public:
  // How much of the quota a charge uses, in any one unit.
  using Weigh = absl::FunctionRef<double(const Amounts&)>;

  bool empty() const { return size() == 0; }
  size_t size() const { return lines_[0].size() + lines_[1].size(); }

  void Add(std::unique_ptr<Place> place);
  // Null if it is not waiting.
  std::unique_ptr<Place> Remove(uint64_t id);

  // The only waiter that may be admitted next. Null if there is none.
  Place* Next(Weigh weigh) const;
  // Whether Next() is background work collecting its guaranteed share.
  bool BackgroundIsDue(Weigh weigh) const;
  // Records an admission, from the queue or past it.
  void OnAdmitted(Priority priority, double weight);

  // The total charge of those who would go before a new call.
  Amounts Ahead(Priority priority, Weigh weigh) const;

  Amounts total() const { return totals_[0] + totals_[1]; }

  // The waiter whose deadline is first. Null if none has a deadline.
  Place* MostUrgent() const;

  // Calls `visit` for every waiter.
  void ForEach(absl::FunctionRef<void(Place&)> visit) const;

 private:
  using Line = absl::btree_map<uint64_t, std::unique_ptr<Place>>;

  static size_t Index(Priority priority) {
    return static_cast<size_t>(priority);
  }
  Place* Front(Priority priority) const;

  std::array<Line, 2> lines_;
  std::array<Amounts, 2> totals_ = {};
  absl::btree_map<std::pair<Instant, uint64_t>, Place*> deadlines_;
  double background_credit_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_QUEUE_WAIT_QUEUE_H_
