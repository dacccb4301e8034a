// What was used in a rolling window, kept in slots of a sixtieth of it.

#ifndef LIMITER_BUCKET_WINDOW_H_
#define LIMITER_BUCKET_WINDOW_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "limiter/bucket/amounts.h"
#include "limiter/clock.h"

namespace limiter::internal {

// A charge counts until `span` after the end of its slot, so never for less
// than `span`.
class Window {
 public:
  // `span` is the window's `length`, plus any allowance for late arrival.
  Window(Duration length, Duration span, Stamp now);

  int64_t used() const { return used_; }

  // The end of the slot that takes go into.
  Instant slot_end() const { return slot_end_; }

  // Forgets what has expired by `now`. An earlier time does nothing.
  void Advance(Instant now);

  // A negative amount undoes takes from the same slot.
  void Take(int64_t amount);

  // Gives back `amount` of what was taken at `taken`, if that still counts.
  void Refund(int64_t amount, Stamp taken);

  // Forgets `amount`, oldest first.
  void Release(int64_t amount);

  // The first instant by which `amount` will have expired. Beyond used(), it
  // supposes that `capacity` is taken again as soon as it is free.
  Instant Recovers(int64_t amount, int64_t capacity) const;

  // Calls `visit` with each slot's end and amount, oldest first.
  void ForEachSlot(absl::FunctionRef<void(Instant, int64_t)> visit) const;

  // How much of this object is in use, from its start.
  size_t live_bytes() const;

 private:
  static constexpr int64_t kSlotsPerSpan = 64;

  Instant EndOf(int64_t slot) const { return first_end_ + slot * width_; }
  void DropOldest(Instant expired_by);

  Duration span_;
  Duration width_;
  uint64_t created_;  // Takes before this order were never counted here.
  Instant slot_end_;
  Instant first_end_;  // Of slots_[0].
  int64_t used_ = 0;
  int64_t count_ = 0;
  std::array<int64_t, kSlotsPerSpan + 2> slots_;
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_WINDOW_H_
