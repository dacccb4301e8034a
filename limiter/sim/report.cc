#include "limiter/sim/report.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "limiter/sim/limiter_client.h"
#include "limiter/sim/plot.h"

namespace limiter::sim {
namespace {

constexpr char kColumns[] = "%-13s %8s %5s %7s %10s %6s %6s %9s %9s  %s\n";

std::string Describe(const Quotas& quotas) {
  const std::vector<Quota> list = List(quotas);
  if (list.empty()) return "no limits";
  return absl::StrJoin(list, ", ", [&](std::string* out, const Quota& quota) {
    absl::StrAppend(out, quota.amount, " ", Name(quota.unit),
                    quota.window > std::chrono::minutes(1) ? "/day" : "/min");
  });
}

std::string Seconds(double seconds) {
  return absl::StrFormat("%.1f s", seconds);
}

std::string Line(std::string_view name, const std::string& setting,
                 const Experiment& experiment, const Record& record) {
  const Score score = Measure(experiment, record, {});
  QuotaUse use(experiment.scenario.server);
  std::vector<double> waits;
  for (const Record::Arrival& arrival : record.arrivals) {
    if (arrival.status != 200) continue;
    const Request& request = experiment.workload[arrival.request];
    use.Add(request.call);
    waits.push_back(ToSeconds(arrival.time - request.ready));
  }
  std::ranges::sort(waits);
  const auto wait = [&](size_t percent) {
    return waits.empty() ? "-" : Seconds(waits[waits.size() * percent / 100]);
  };
  const auto count = [](double value) {
    return absl::StrFormat("%.0f", value);
  };
  return absl::StrFormat(
      kColumns, std::string(name), count(score.served), count(score.lost),
      count(score.refusals), Seconds(score.finish),
      absl::StrFormat("%.3f", score.time),
      count(100 * use.ShareOfOffer(FromSeconds(score.finish))) + "%", wait(50),
      wait(99), setting);
}

// What the table's columns have no room for.
std::string Notes(const Scenario& scenario, const Score& score) {
  std::string notes;
  if (score.too_large > 0) {
    absl::StrAppendFormat(&notes,
                          "Too large for the server's limits, so neither "
                          "served nor lost: %.0f.\n",
                          score.too_large);
  }
  if (score.lost > 0) {
    notes +=
        "The limiter lost requests: they exceed a limit that it was given or "
        "learned, or the run stalled.\n";
  }
  if (!scenario.server.changes.empty()) {
    absl::StrAppendFormat(&notes,
                          "The limiter reached 90%% of the last limit, or "
                          "finished, %.0f s after it took effect.\n",
                          score.recovery);
  }
  if (scenario.clients > 1) {
    absl::StrAppendFormat(
        &notes,
        "Of the %d limiters, the least served got %.2f of an equal share.\n",
        scenario.clients, score.least_share);
  }
  return notes;
}

}  // namespace

absl::StatusOr<Report> Simulate(const Case& c, const Trace& trace,
                                uint64_t seed, Entrants entrants,
                                std::ostream* events) {
  const absl::StatusOr<Provider> profile = FindProfile(c.profiles.front());
  if (!profile.ok()) return profile.status();
  const absl::StatusOr<Experiment> experiment =
      Prepare(c.scenario, trace, seed);
  if (!experiment.ok()) return experiment.status();
  const absl::StatusOr<Record> record =
      ReplayLimiter(*experiment, *profile, {PlotInterval(*experiment), events});
  if (!record.ok()) return record.status();

  const Score score = Measure(*experiment, *record, c.target);
  const std::string server = absl::StrCat("Simulated server ", c.name, ": ",
                                          Describe(c.scenario.server.limits));
  const std::string given = absl::StrCat("Given ", Describe(c.scenario.given));
  std::string text = absl::StrFormat(
      "%s\n%s\n%d requests, %s; seed %d; earliest possible finish %s\n\n",
      server, given, experiment->workload.size(),
      c.scenario.workload.timed ? "at the trace's times"
                                : "all ready at the start",
      seed, Seconds(ToSeconds(experiment->earliest)));
  absl::StrAppendFormat(&text, kColumns, "strategy", "served", "lost", "429s",
                        "finish", "time", "quota", "wait p50", "wait p99",
                        "setting");
  text += Line("limiter", std::string(profile->name) + " profile", *experiment,
               *record);
  for (const Rival rival : kRivals) {
    if (entrants == Entrants::kLimiter) break;
    const std::vector<RivalResult> grid =
        TryGrid(rival, {&*experiment, 1}, c.target);
    if (grid.empty()) continue;
    const Setting best = Best(grid, c.target).setting;
    text += Line(Name(rival), Describe(best), *experiment,
                 ReplayRival(*experiment, best));
  }
  absl::StrAppend(
      &text,
      "\ntime: the finish over the earliest possible. quota: the share used of "
      "what the\n"
      "tightest limit offered until then. wait: from ready to accepted.\n",
      Notes(c.scenario, score));

  const std::string outcome = absl::StrFormat(
      "%s. Served %.0f, lost %.0f, in %.3f times the earliest possible time.",
      given, score.served, score.lost, score.time);
  return Report{text, Plot(*experiment, *record, server, outcome)};
}

}  // namespace limiter::sim
