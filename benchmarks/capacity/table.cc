#include "benchmarks/capacity/table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace limiter::sim {
namespace {

using Cells = std::vector<std::string>;

std::string Line(const Cells& cells) {
  return absl::StrCat("| ", absl::StrJoin(cells, " | "), " |\n");
}

std::string Heading(Cells cells, const std::vector<Entry>& entries) {
  if (!entries.front().contest.rivals.empty()) {
    for (const Rival rival : kRivals) cells.emplace_back(Name(rival));
  }
  return Line(cells) + Line(Cells(cells.size(), "---"));
}

std::string Count(double count) {
  if (count >= 100) return absl::StrFormat("%.0f", count);
  return absl::StrFormat("%.3g", std::round(count * 100) / 100);
}

std::string Job(const Entry& entry) {
  return absl::StrCat(ToSeconds(*entry.c.scenario.workload.quota) / 60, " min");
}

std::string Allowed(const Target& target) {
  return target.time ? absl::StrCat(target.refusals, " at ", *target.time)
                     : absl::StrCat(target.refusals);
}

std::string Brief(const Score& score) {
  return absl::StrFormat(
      "%s at %.3f%s", Count(score.refusal_rate), score.net_time,
      score.lost > 0 ? absl::StrCat(", ", score.lost, " lost") : "");
}

// The figure that only some targets have.
std::string Extra(const Score& score, const Target& target) {
  if (target.recovery) {
    return absl::StrFormat(", back in %.0f s", score.recovery);
  }
  return target.fair ? absl::StrFormat(", share %.2f", score.least_share) : "";
}

std::string Verdict(const Cells& misses) {
  return misses.empty() ? "pass" : "MISS " + absl::StrJoin(misses, ", ");
}

std::string SummaryLine(absl::Span<const Entry> entries) {
  std::vector<Score> medians, worsts;
  std::map<Rival, std::vector<Score>> rivals;
  std::set<std::string> misses;
  int passes = 0;
  for (const Entry& entry : entries) {
    for (const LimiterResult& result : entry.contest.limiter) {
      medians.push_back(result.summary.median);
      worsts.push_back(result.summary.worst);
      misses.insert(result.misses.begin(), result.misses.end());
      if (result.misses.empty()) ++passes;
    }
    for (const RivalResult& result : entry.contest.rivals) {
      rivals[result.setting.rival].push_back(result.summary.median);
    }
  }
  const Target& target = entries.front().c.target;
  const Summary cells = Summarize(medians);
  const Score worst_seed = Summarize(worsts).worst;
  Cells line = {
      entries.front().c.kind(),
      Job(entries.front()),
      Allowed(target),
      absl::StrCat(
          passes, "/", medians.size(),
          misses.empty() ? "" : " (" + absl::StrJoin(misses, ", ") + ")"),
      Brief(cells.median),
      Brief(cells.worst) + Extra(cells.worst, target),
      Brief(worst_seed) + Extra(worst_seed, target)};
  for (const Rival rival : kRivals) {
    if (!rivals.empty()) {
      line.push_back(rivals.contains(rival)
                         ? Brief(Summarize(rivals[rival]).median)
                         : "-");
    }
  }
  return Line(line);
}

std::string DetailedLine(const Entry& entry, const LimiterResult& result) {
  const Target& target = entry.c.target;
  const auto& [median, worst] = result.summary;
  Cells line = {
      entry.c.name,
      result.profile,
      Job(entry),
      entry.trace,
      Allowed(target),
      Brief(median) + Extra(median, target),
      absl::StrFormat("%s at %.3f", Count(median.refusals), median.time),
      Brief(worst) + Extra(worst, target),
      absl::StrCat(result.most_refused_seed, ", ", result.slowest_seed),
      Verdict(result.misses)};
  const std::vector<RivalResult>& rivals = entry.contest.rivals;
  for (const Rival rival : kRivals) {
    if (rivals.empty()) break;
    const auto found = std::ranges::find(
        rivals, rival, [](const RivalResult& r) { return r.setting.rival; });
    line.push_back(found == rivals.end()
                       ? "-"
                       : absl::StrCat(Brief(found->summary.median), " (",
                                      Describe(found->setting), ")"));
  }
  return Line(line);
}

}  // namespace

std::string SummaryTable(const std::vector<Entry>& entries) {
  std::string table = Heading({"Kind", "Job", "Allowed", "Cells met",
                               "Median cell", "Worst cell", "Worst seed"},
                              entries);
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last =
        std::find_if(first, entries.end(), [&](const Entry& entry) {
          return entry.c.kind() != first->c.kind() || Job(entry) != Job(*first);
        });
    table += SummaryLine(absl::MakeConstSpan(&*first, last - first));
    first = last;
  }
  return table;
}

std::string DetailedTable(const std::vector<Entry>& entries, bool misses_only) {
  std::string table =
      Heading({"Case", "Profile", "Job", "Trace", "Allowed", "Median",
               "Median, raw", "Worst", "Worst seeds", "Verdict"},
              entries);
  for (const Entry& entry : entries) {
    for (const LimiterResult& result : entry.contest.limiter) {
      if (!misses_only || !result.misses.empty()) {
        table += DetailedLine(entry, result);
      }
    }
  }
  return table;
}

}  // namespace limiter::sim
