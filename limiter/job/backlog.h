// Which row is handed to the client next, and how many at once.

#ifndef LIMITER_JOB_BACKLOG_H_
#define LIMITER_JOB_BACKLOG_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/functional/function_ref.h"
#include "limiter/job/input.h"

namespace limiter::job {

// Rows wait in numbered lanes, which take turns. Rows that have been taken are
// in memory, under one budget. A lane may hold only as much of it as is still
// free, so lanes that are stuck always leave some for one that is not.
class Backlog {
 public:
  static constexpr int64_t kBudgetBytes = int64_t{96} << 20;
  // What a call holds besides its row, as measured while it is in flight.
  static constexpr int64_t kCallBytes = int64_t{24} << 10;

  struct Ticket {
    size_t lane = 0;
    Bookmark row = {};
  };

  void Add(const Ticket& ticket);

  // The next row of a lane that has fewer than `allowance(lane)` unfinished.
  std::optional<Ticket> Take(absl::FunctionRef<int64_t(size_t)> allowance);
  void Finish(const Ticket& ticket);

  // Makes the last waiting row of `lane`, if any, its next.
  void MoveLastToFront(size_t lane);

  // Whether `lane` has rows waiting or taken.
  bool busy(size_t lane) const;
  size_t lanes() const { return lanes_.size(); }
  int64_t taken() const { return taken_; }
  int64_t taken(size_t lane) const { return lanes_[lane].taken; }
  // What the waiting rows would hold if they were all taken.
  int64_t waiting_bytes() const { return waiting_bytes_; }

 private:
  struct Lane {
    std::deque<Bookmark> rows;
    int64_t taken = 0;
    int64_t held_bytes = 0;
  };

  std::deque<Lane> lanes_;
  size_t turn_ = 0;
  int64_t free_bytes_ = kBudgetBytes;
  int64_t taken_ = 0;
  int64_t waiting_bytes_ = 0;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_BACKLOG_H_
