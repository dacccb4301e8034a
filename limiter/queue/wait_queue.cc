#include "limiter/queue/wait_queue.h"

#include <algorithm>

namespace limiter::internal {
namespace {

using enum Priority;

constexpr double kInteractivePerBackground = 4;

}  // namespace

void WaitQueue::Add(std::unique_ptr<Place> place) {
  const size_t line = Index(place->priority);
  const uint64_t id = place->id;
  totals_[line] = totals_[line] + place->charge;
  if (place->deadline != kNever) {
    deadlines_.emplace(std::pair(place->deadline, id), place.get());
  }
  lines_[line].emplace_hint(lines_[line].end(), id, std::move(place));
}

std::unique_ptr<Place> WaitQueue::Remove(uint64_t id) {
  for (Line& line : lines_) {
    const auto found = line.find(id);
    if (found == line.end()) continue;
    std::unique_ptr<Place> place = std::move(found->second);
    line.erase(found);
    Amounts& total = totals_[Index(place->priority)];
    total = total - place->charge;
    if (place->deadline != kNever) deadlines_.erase({place->deadline, id});
    if (Front(kBackground) == nullptr) background_credit_ = 0;
    return place;
  }
  return nullptr;
}

Place* WaitQueue::Front(Priority priority) const {
  const Line& line = lines_[Index(priority)];
  return line.empty() ? nullptr : line.begin()->second.get();
}

bool WaitQueue::BackgroundIsDue(Weigh weigh) const {
  const Place* const front = Front(kBackground);
  return front != nullptr && background_credit_ >= weigh(front->charge);
}

Place* WaitQueue::Next(Weigh weigh) const {
  Place* const front = Front(kInteractive);
  return front == nullptr || BackgroundIsDue(weigh) ? Front(kBackground)
                                                    : front;
}

void WaitQueue::OnAdmitted(Priority priority, double weight) {
  if (priority == kBackground) {
    background_credit_ = std::max(background_credit_ - weight, 0.0);
  } else if (Front(kBackground) != nullptr) {
    background_credit_ += weight / kInteractivePerBackground;
  }
}

Amounts WaitQueue::Ahead(Priority priority, Weigh weigh) const {
  const Amounts& interactive = totals_[Index(kInteractive)];
  if (priority == kBackground) return interactive + totals_[Index(kBackground)];
  return BackgroundIsDue(weigh) ? interactive + Front(kBackground)->charge
                                : interactive;
}

Place* WaitQueue::MostUrgent() const {
  return deadlines_.empty() ? nullptr : deadlines_.begin()->second;
}

void WaitQueue::ForEach(absl::FunctionRef<void(Place&)> visit) const {
  for (const Line& line : lines_) {
    for (const auto& [id, place] : line) visit(*place);
  }
}

}  // namespace limiter::internal
