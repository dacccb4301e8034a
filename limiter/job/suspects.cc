#include "limiter/job/suspects.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace limiter::job {

std::vector<Result> Suspects::OnAnswer(size_t lane, Result result) {
  answered_ = true;
  lanes_[lane] = {.worked = true};
  held_.push_back(std::move(result));
  return std::exchange(held_, {});
}

std::vector<Result> Suspects::OnSuspect(size_t lane, Result result) {
  Record& record = lanes_[lane];
  if (++record.streak >= kRelapse && record.worked) {
    relapse_ = result.error->message;
  }
  held_.push_back(std::move(result));
  return answered_ ? std::exchange(held_, {}) : std::vector<Result>();
}

int Suspects::Streak(size_t lane) const {
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? 0 : found->second.streak;
}

int64_t Suspects::Allowance(size_t lane, Duration open_for) const {
  if (answered_ || (Streak(lane) == 0 && open_for >= kSilence)) {
    return std::numeric_limits<int64_t>::max();
  }
  // One try is kept for a row that is chosen after the first refusal.
  return kTries - std::max(Streak(lane), 1);
}

std::optional<std::string> Suspects::Conviction(const Backlog& backlog,
                                                bool all_read) const {
  if (held_.empty()) return relapse_;
  bool any_closed = false;
  for (size_t lane = 0; lane < backlog.lanes(); ++lane) {
    if (Streak(lane) >= kTries) {
      any_closed = true;
    } else if (backlog.busy(lane)) {
      return std::nullopt;
    }
  }
  if (!any_closed && !all_read) return std::nullopt;
  return held_.front().error->message;
}

}  // namespace limiter::job
