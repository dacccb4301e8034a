#include "limiter/sim/contest.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "limiter/provider.h"
#include "limiter/sim/limiter_client.h"

namespace limiter::sim {
namespace {

RivalResult Try(const Setting& setting,
                absl::Span<const Experiment> experiments,
                const Target& target) {
  std::vector<Score> scores;
  for (const Experiment& experiment : experiments) {
    scores.push_back(
        Measure(experiment, ReplayRival(experiment, setting), target));
  }
  return {setting, Summarize(scores)};
}

// The whole grid plays a few seeds. Its best setting then plays them all, as
// does any that might come within four times the 429s that the limiter may
// have.
std::vector<RivalResult> Finalists(Rival rival,
                                   absl::Span<const Experiment> experiments,
                                   const Target& target) {
  constexpr size_t kTrialSeeds = 3;
  const std::vector<RivalResult> trials =
      TryGrid(rival, experiments.subspan(0, kTrialSeeds), target);
  if (trials.empty()) return {};
  const Setting best = Best(trials, target).setting;
  std::vector<RivalResult> finalists;
  for (const auto& [setting, summary] : trials) {
    if (setting == best || (target.beats_rivals && summary.median.refusal_rate <
                                                       6 * target.refusals)) {
      finalists.push_back(Try(setting, experiments, target));
    }
  }
  return finalists;
}

absl::StatusOr<LimiterResult> TryLimiter(
    const std::string& profile, absl::Span<const Experiment> experiments,
    const Target& target) {
  const absl::StatusOr<Provider> provider = FindProfile(profile);
  if (!provider.ok()) return provider.status();
  std::vector<Score> scores;
  for (const Experiment& experiment : experiments) {
    const absl::StatusOr<Record> record = ReplayLimiter(experiment, *provider);
    if (!record.ok()) return record.status();
    scores.push_back(Measure(experiment, *record, target));
  }
  const auto worst_seed = [&](double Score::* figure) {
    return experiments[std::ranges::max_element(scores, {}, figure) -
                       scores.begin()]
        .seed;
  };
  return LimiterResult{.profile = profile,
                       .summary = Summarize(scores),
                       .most_refused_seed = worst_seed(&Score::refusal_rate),
                       .slowest_seed = worst_seed(&Score::net_time)};
}

}  // namespace

std::vector<RivalResult> TryGrid(Rival rival,
                                 absl::Span<const Experiment> experiments,
                                 const Target& target) {
  std::vector<RivalResult> results;
  for (const Setting& setting : Grid(rival, experiments.front().scenario)) {
    results.push_back(Try(setting, experiments, target));
  }
  return results;
}

RivalResult Best(const std::vector<RivalResult>& results,
                 const Target& target) {
  const RivalResult fastest =
      std::ranges::min(results, {}, [](const RivalResult& result) {
        return std::pair(result.summary.worst.lost,
                         result.summary.median.net_time);
      });
  const double bar =
      std::max(target.time.value_or(0), fastest.summary.median.net_time + 0.01);
  return std::ranges::min(results, {}, [bar](const RivalResult& result) {
    const Score& median = result.summary.median;
    return std::tuple(result.summary.worst.lost, median.net_time > bar,
                      median.refusal_rate, median.net_time);
  });
}

std::vector<std::string> Misses(const Summary& limiter, const Target& target,
                                const std::vector<RivalResult>& rivals) {
  const Score& median = limiter.median;
  const auto comes_close = [&](const RivalResult& rival) {
    return rival.summary.worst.lost == 0 &&
           rival.summary.median.time <= median.time &&
           median.refusal_rate > rival.summary.median.refusal_rate / 4;
  };
  std::vector<std::string> misses;
  if (limiter.worst.lost > 0) misses.emplace_back("lost");
  if (median.refusal_rate > target.refusals) misses.emplace_back("429s");
  if (target.time && median.net_time > *target.time) {
    misses.emplace_back("time");
  }
  if (target.recovery && median.recovery > ToSeconds(*target.recovery)) {
    misses.emplace_back("recovery");
  }
  if (target.fair && median.least_share < 0.5) misses.emplace_back("share");
  if (target.beats_rivals && std::ranges::any_of(rivals, comes_close)) {
    misses.emplace_back("rival");
  }
  return misses;
}

absl::StatusOr<Contest> Hold(const Case& c, const Trace& trace, int seeds,
                             Entrants entrants) {
  std::vector<Experiment> experiments;
  for (int seed = 1; seed <= seeds; ++seed) {
    absl::StatusOr<Experiment> experiment = Prepare(c.scenario, trace, seed);
    if (!experiment.ok()) return experiment.status();
    experiments.push_back(*std::move(experiment));
  }

  Contest contest;
  std::vector<RivalResult> finalists;
  for (const Rival rival : kRivals) {
    if (entrants == Entrants::kLimiter) break;
    const std::vector<RivalResult> results =
        Finalists(rival, experiments, c.target);
    if (results.empty()) continue;
    contest.rivals.push_back(Best(results, c.target));
    finalists.insert(finalists.end(), results.begin(), results.end());
  }

  for (const std::string& profile : c.profiles) {
    absl::StatusOr<LimiterResult> result =
        TryLimiter(profile, experiments, c.target);
    if (!result.ok()) return result.status();
    result->misses = Misses(result->summary, c.target, finalists);
    contest.limiter.push_back(*std::move(result));
  }
  return contest;
}

}  // namespace limiter::sim
