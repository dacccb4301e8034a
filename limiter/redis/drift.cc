#include "limiter/redis/drift.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>

namespace limiter::redis::internal {
namespace {

using ::limiter::internal::Whole;
using namespace std::chrono_literals;

constexpr size_t kMostSamples = 512;

}  // namespace

void Drift::Record(std::span<const SharedLimit> limits, Instant now) {
  for (const SharedLimit& limit : limits) {
    if (!limit.learned || limit.burst == 0 || limit.scope.window != 1min)
      continue;
    std::deque<Sample>& samples = samples_[limit.scope.dimension];
    if (samples.size() == kMostSamples) samples.pop_front();
    samples.push_back({now, limit});
  }
}

std::vector<Correction> Drift::Corrections(
    const QuotaSource::Reading& reading) const {
  std::vector<Correction> corrections;
  for (const Dimension d : kDimensions) {
    const std::deque<Sample>& samples = samples_[d];
    if (!reading.remaining[d] || samples.empty() ||
        *reading.remaining[d] > samples.back().limit.burst) {
      continue;
    }
    // What the header has over `level`, once that is carried to the same time.
    const auto excess = [&](const Sample& sample, int64_t level) {
      return *reading.remaining[d] - level -
             Whole(sample.limit.per_second() *
                   ToSeconds(reading.sent - sample.time));
    };
    const auto correct = [&](const Sample& sample, int64_t change) {
      corrections.push_back(
          {d, reading.sent, sample.limit.corrected + change, change > 0});
    };
    // The level was at least what was free afterwards, and at most what it was
    // before.
    const auto after =
        std::ranges::upper_bound(samples, reading.sent, {}, &Sample::time);
    if (after != samples.end()) {
      if (const int64_t over = excess(*after, after->limit.free); over < 0) {
        correct(*after, over);
        continue;
      }
    }
    if (reading.may_show_refunds && after != samples.begin()) {
      const Sample& before = *std::prev(after);
      const int64_t over =
          excess(before, before.limit.level + before.limit.reserve);
      if (over > 0) correct(before, over);
    }
  }
  return corrections;
}

}  // namespace limiter::redis::internal
