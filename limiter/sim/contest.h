// Runs the limiter and its rivals over many seeds, and judges the result.

#ifndef LIMITER_SIM_CONTEST_H_
#define LIMITER_SIM_CONTEST_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "limiter/sim/cases.h"
#include "limiter/sim/rivals.h"
#include "limiter/sim/score.h"
#include "limiter/sim/trace.h"

namespace limiter::sim {

struct RivalResult {
  Setting setting = {};
  Summary summary = {};
};

// Every setting in `rival`'s grid, over all of `experiments`.
std::vector<RivalResult> TryGrid(Rival rival,
                                 absl::Span<const Experiment> experiments,
                                 const Target& target);

// The best fair setting: of those that lose least and meet the target's time,
// or else come within 1% of the fastest, the one with the fewest 429s. Requires
// at least one result.
RivalResult Best(const std::vector<RivalResult>& results, const Target& target);

// Which parts of `target` are missed: "lost", "429s", "time", "recovery",
// "share" or "rival". Medians count, but nothing may be lost with any seed.
std::vector<std::string> Misses(const Summary& limiter, const Target& target,
                                const std::vector<RivalResult>& rivals = {});

struct LimiterResult {
  std::string profile = {};
  Summary summary = {};
  std::vector<std::string> misses = {};
  uint64_t most_refused_seed = 0;
  uint64_t slowest_seed = 0;
};

struct Contest {
  std::vector<LimiterResult> limiter = {};  // For each of the case's profiles.
  std::vector<RivalResult> rivals = {};     // Each that applies, at its best.
};

enum class Entrants : uint8_t { kLimiter, kAll };

// Plays seeds 1 to `seeds`, which must be at least 1.
absl::StatusOr<Contest> Hold(const Case& c, const Trace& trace, int seeds,
                             Entrants entrants);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_CONTEST_H_
