#include "limiter/job/backlog.h"

namespace limiter::job {
namespace {

int64_t BytesOf(const Bookmark& row) { return row.size + Backlog::kCallBytes; }

}  // namespace

void Backlog::Add(const Ticket& ticket) {
  if (ticket.lane >= lanes_.size()) lanes_.resize(ticket.lane + 1);
  lanes_[ticket.lane].rows.push_back(ticket.row);
  waiting_bytes_ += BytesOf(ticket.row);
}

std::optional<Backlog::Ticket> Backlog::Take(
    absl::FunctionRef<int64_t(size_t)> allowance) {
  for (size_t tried = 0; tried < lanes_.size(); ++tried) {
    const size_t index = turn_++ % lanes_.size();
    Lane& lane = lanes_[index];
    if (lane.rows.empty() || lane.held_bytes >= free_bytes_ ||
        lane.taken >= allowance(index)) {
      continue;
    }
    const Bookmark row = lane.rows.front();
    lane.rows.pop_front();
    ++lane.taken;
    ++taken_;
    lane.held_bytes += BytesOf(row);
    free_bytes_ -= BytesOf(row);
    waiting_bytes_ -= BytesOf(row);
    return Ticket{.lane = index, .row = row};
  }
  return std::nullopt;
}

void Backlog::Finish(const Ticket& ticket) {
  Lane& lane = lanes_[ticket.lane];
  --lane.taken;
  --taken_;
  lane.held_bytes -= BytesOf(ticket.row);
  free_bytes_ += BytesOf(ticket.row);
}

void Backlog::MoveLastToFront(size_t lane) {
  std::deque<Bookmark>& rows = lanes_[lane].rows;
  if (rows.empty()) return;
  rows.push_front(rows.back());
  rows.pop_back();
}

bool Backlog::busy(size_t lane) const {
  return !lanes_[lane].rows.empty() || lanes_[lane].taken > 0;
}

}  // namespace limiter::job
