#include "limiter/bucket/window.h"

#include <algorithm>

namespace limiter::internal {

Window::Window(Duration length, Duration span, Stamp now)
    : span_(span),
      width_(std::max(length / 60, span / kSlotsPerSpan + Duration(1))),
      created_(now.order),
      slot_end_(now.time + width_),
      first_end_(slot_end_) {}

void Window::Advance(Instant now) {
  if (now >= slot_end_) slot_end_ += ((now - slot_end_) / width_ + 1) * width_;
  DropOldest(now - span_);
}

void Window::DropOldest(Instant expired_by) {
  int64_t gone = 0;
  while (gone < count_ && (EndOf(gone) <= expired_by || slots_[gone] == 0)) {
    used_ -= slots_[gone++];
  }
  if (gone == 0) return;
  std::copy(slots_.begin() + gone, slots_.begin() + count_, slots_.begin());
  count_ -= gone;
  first_end_ = EndOf(gone);
}

void Window::Take(int64_t amount) {
  if (amount == 0) return;
  if (count_ == 0) first_end_ = slot_end_;
  while (count_ == 0 || EndOf(count_ - 1) < slot_end_) slots_[count_++] = 0;
  amount = std::max(amount, -slots_[count_ - 1]);
  slots_[count_ - 1] += amount;
  used_ += amount;
}

void Window::Refund(int64_t amount, Stamp taken) {
  const Duration offset = taken.time - (first_end_ - width_);
  if (taken.order < created_ || offset < Duration::zero()) return;
  const int64_t slot = offset / width_;
  if (slot >= count_) return;
  amount = std::min(amount, slots_[slot]);
  slots_[slot] -= amount;
  used_ -= amount;
}

void Window::Release(int64_t amount) {
  for (int64_t slot = 0; slot < count_ && amount > 0; ++slot) {
    const int64_t part = std::min(amount, slots_[slot]);
    slots_[slot] -= part;
    used_ -= part;
    amount -= part;
  }
}

Instant Window::Recovers(int64_t amount, int64_t capacity) const {
  Duration later = span_;
  if (const int64_t held = std::max(capacity, used_); amount > held) {
    const int64_t laps = (amount - held + capacity - 1) / capacity;
    if (laps >= kForever / span_ - 1) return kNever;
    later += laps * span_;
    amount -= laps * capacity;
  }
  for (int64_t slot = 0; slot < count_; ++slot) {
    amount -= slots_[slot];
    if (amount <= 0) return After(EndOf(slot), later);
  }
  return After(slot_end_, later);
}

void Window::ForEachSlot(
    absl::FunctionRef<void(Instant, int64_t)> visit) const {
  for (int64_t slot = 0; slot < count_; ++slot) {
    visit(EndOf(slot), slots_[slot]);
  }
}

size_t Window::live_bytes() const {
  return offsetof(Window, slots_) + count_ * sizeof(int64_t);
}

}  // namespace limiter::internal
