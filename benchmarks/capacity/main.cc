// Prints how close the limiter and its rivals come to the real capacity of
// simulated providers. Exits with 1 if the limiter misses a target.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/capacity/table.h"
#include "limiter/sim/report.h"
#include "limiter/sim/traffic.h"

ABSL_FLAG(std::vector<std::string>, cases, {},
          "Only cases whose name contains one of these, such as headers/,bare");
ABSL_FLAG(std::string, profile, "",
          "Only the limiter's runs with this profile");
ABSL_FLAG(std::string, job, "both",
          "short (3 minutes of quota), long (an hour) or both");
ABSL_FLAG(int, seeds, 20, "How many seeds, from 1 up");
ABSL_FLAG(bool, rivals, true,
          "Run the other strategies too; --norivals is much quicker");
ABSL_FLAG(bool, detail, false, "Also print a line for each cell");
ABSL_FLAG(bool, misses, false, "Also print a line for each cell that misses");
ABSL_FLAG(std::vector<std::string>, traces,
          std::vector<std::string>({"azure_conv", "azure_code",
                                    "mooncake_long"}),
          "Public traces, CSV files, or generated traffic: chat, code or long");
ABSL_FLAG(uint64_t, show, 0,
          "No table: print every event of the first cell's run with this seed");
ABSL_FLAG(std::string, plot, "", "With --show, draw that run in this SVG file");
ABSL_FLAG(unsigned, threads, std::thread::hardware_concurrency(),
          "How many cells to run at once");

namespace limiter::sim {
namespace {

constexpr char kUsage[] =
    "The limiter and its rivals against simulated providers. Examples:\n"
    "  capacity_table --job short --norivals --misses\n"
    "  capacity_table --job short --cases blind/bare/none --traces azure_code "
    "--show 7 --plot run.svg";

constexpr char kKey[] =
    "\n\"2 at 1.030\" is 2 429s for each 1,000 requests (or in all, for "
    "fewer), finishing at 1.03 times the\n"
    "earliest possible time once the case's allowance is taken off. A cell is "
    "one case, profile and\n"
    "trace: its median over the seeds. Rivals show their median cell, each at "
    "its best setting.\n";

using Traces = std::map<std::string, Trace>;

// `name` is a kind of generated traffic, a public trace or the path of a file.
absl::StatusOr<Trace> Load(const std::string& name) {
  for (const auto& [known, traffic] : kTrafficNames) {
    if (name == known) return GenerateTrace(traffic, /*seed=*/1);
  }
  std::ifstream file(std::filesystem::exists(name)
                         ? name
                         : absl::StrCat(LIMITER_TRACES "/", name, ".csv"));
  std::ostringstream text;
  if (!(text << file.rdbuf())) return absl::NotFoundError("cannot be read");
  return ParseTrace(text.str());
}

absl::StatusOr<Traces> LoadTraces() {
  Traces traces;
  for (const std::string& name : absl::GetFlag(FLAGS_traces)) {
    absl::StatusOr<Trace> trace = Load(name);
    if (!trace.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": ", trace.status().message()));
    }
    traces[name] = *std::move(trace);
  }
  return traces;
}

bool Wanted(const Case& c) {
  const std::vector<std::string> parts = absl::GetFlag(FLAGS_cases);
  return !c.profiles.empty() &&
         (parts.empty() ||
          std::ranges::any_of(parts, [&](const std::string& part) {
            return absl::StrContains(c.name, part);
          }));
}

std::vector<Entry> ChooseEntries(const Traces& traces) {
  const std::string jobs = absl::GetFlag(FLAGS_job);
  const std::string profile = absl::GetFlag(FLAGS_profile);
  std::vector<Entry> entries;
  std::vector<std::string> kinds;
  for (const auto& [name, job] :
       {std::pair("short", kShortJob), std::pair("long", kLongJob)}) {
    if (jobs != name && jobs != "both") continue;
    for (Case& c : Cases(job)) {
      kinds.push_back(c.kind());
      if (!profile.empty()) {
        std::erase_if(c.profiles,
                      [&](const std::string& p) { return p != profile; });
      }
      if (!Wanted(c)) continue;
      for (const auto& trace : traces) entries.push_back({c, trace.first});
    }
  }
  std::ranges::sort(entries, {}, [&](const Entry& entry) {
    return std::tuple(std::ranges::find(kinds, entry.c.kind()),
                      entry.c.scenario.workload.quota, entry.c.name,
                      entry.trace);
  });
  return entries;
}

Entrants ChosenEntrants() {
  return absl::GetFlag(FLAGS_rivals) ? Entrants::kAll : Entrants::kLimiter;
}

absl::Status ShowRun(const Case& c, const Trace& trace) {
  const absl::StatusOr<Report> report = Simulate(
      c, trace, absl::GetFlag(FLAGS_show), ChosenEntrants(), &std::cout);
  if (!report.ok()) return report.status();
  std::cout << '\n' << report->text;
  const std::string path = absl::GetFlag(FLAGS_plot);
  if (!path.empty() && !(std::ofstream(path) << report->plot << std::flush)) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path));
  }
  return absl::OkStatus();
}

absl::Status HoldContests(std::vector<Entry>& entries, const Traces& traces) {
  std::vector<absl::Status> statuses(entries.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < entries.size(); i = next++) {
      absl::StatusOr<Contest> contest =
          Hold(entries[i].c, traces.at(entries[i].trace),
               absl::GetFlag(FLAGS_seeds), ChosenEntrants());
      statuses[i] = contest.status();
      if (contest.ok()) entries[i].contest = *std::move(contest);
    }
  };
  std::vector<std::jthread> threads(
      std::clamp<size_t>(absl::GetFlag(FLAGS_threads), 1, entries.size()));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  absl::Status first_error;
  for (const absl::Status& status : statuses) first_error.Update(status);
  return first_error;
}

// Whether every target was met.
absl::StatusOr<bool> PrintTables() {
  if (absl::GetFlag(FLAGS_seeds) < 1) {
    return absl::InvalidArgumentError("--seeds must be at least 1");
  }
  const absl::StatusOr<Traces> traces = LoadTraces();
  if (!traces.ok()) return traces.status();
  std::vector<Entry> entries = ChooseEntries(*traces);
  if (entries.empty()) {
    return absl::InvalidArgumentError(
        "no case matches --cases, --profile, --traces and --job");
  }
  if (absl::GetFlag(FLAGS_show) != 0) {
    absl::Status status =
        ShowRun(entries.front().c, traces->at(entries.front().trace));
    if (!status.ok()) return status;
    return true;
  }
  if (absl::Status status = HoldContests(entries, *traces); !status.ok()) {
    return status;
  }

  if (absl::GetFlag(FLAGS_detail) || absl::GetFlag(FLAGS_misses)) {
    std::cout << DetailedTable(entries, !absl::GetFlag(FLAGS_detail)) << '\n';
  }
  std::cout << SummaryTable(entries) << kKey;
  return std::ranges::all_of(entries, [](const Entry& entry) {
    return std::ranges::all_of(
        entry.contest.limiter,
        [](const LimiterResult& result) { return result.misses.empty(); });
  });
}

}  // namespace
}  // namespace limiter::sim

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(limiter::sim::kUsage);
  const absl::StatusOr<bool> met =
      absl::ParseCommandLine(argc, argv).size() > 1
          ? absl::InvalidArgumentError("name traces with --traces; see --help")
          : limiter::sim::PrintTables();
  if (met.ok()) return *met ? 0 : 1;
  std::cerr << "capacity_table: " << met.status().message() << '\n';
  return 2;
}
