#include <cerrno>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "limiter/cli/command.h"
#include "limiter/cli/sim_flags.h"
#include "limiter/sim/report.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::string trace;
  std::string server = "openai";
  sim::Scenario scenario = {.server = {.limits = sim::kUsualLimits}};
  double given = 1;
  std::optional<std::string> profile;
  bool at_once = false;
  std::optional<double> minutes;
  uint64_t seed = 1;
  std::string plot;
  bool events = false;
  bool no_rivals = false;
};

absl::StatusOr<sim::Case> CaseFrom(const Flags& flags) {
  sim::Scenario scenario = flags.scenario;
  const auto server = sim::FindPreset(flags.server, scenario.server);
  if (!server.ok()) return server.status();
  if (absl::Status status = Validate(*server); !status.ok()) return status;
  scenario.server = *server;
  if (flags.given > 0) {
    scenario.given = Scaled(scenario.server.limits, flags.given);
  }
  sim::WorkloadOptions& workload = scenario.workload;
  workload.timed = !flags.at_once && !flags.minutes;
  if (flags.minutes) workload.quota = FromSeconds(*flags.minutes * 60);
  return sim::Case{
      .name = flags.server,
      .scenario = scenario,
      // A rival's best setting is its most careful one that is about this fast.
      .target = {.time = 1.05},
      .profiles = {flags.profile.value_or(sim::ProfileFor(server->rule))}};
}

int Run(const Flags& flags) {
  const auto c = CaseFrom(flags);
  if (!c.ok()) return Fail(c.status());
  const auto trace = ReadTrace(flags.trace);
  if (!trace.ok()) return Fail(trace.status());
  const auto report =
      Simulate(*c, *trace, flags.seed,
               flags.no_rivals ? sim::Entrants::kLimiter : sim::Entrants::kAll,
               flags.events ? &std::cout : nullptr);
  if (!report.ok()) return Fail(report.status());
  std::cout << report->text;
  if (!flags.plot.empty() &&
      !(std::ofstream(flags.plot) << report->plot << std::flush)) {
    return Fail(absl::ErrnoToStatus(errno, "cannot write " + flags.plot));
  }
  return 0;
}

void AddJobFlags(CLI::App& command, Flags& flags) {
  sim::WorkloadOptions& workload = flags.scenario.workload;
  command.option_defaults()->group("The job");
  command.add_flag("--at-once", flags.at_once,
                   "Ignore arrival times: all is ready at the start");
  command.add_option(
      "--minutes", flags.minutes,
      "Loop the trace to this much quota, all ready at the start");
  command
      .add_option("--max-tokens", workload.max_output_tokens,
                  "Every call's max_tokens")
      ->capture_default_str();
  command
      .add_option("--estimate-error", workload.estimate_error,
                  "Input estimates are off by up to this share")
      ->capture_default_str();
  AddReplyTime(command, workload.fastest_reply, workload.slowest_reply);
}

void AddClientFlags(CLI::App& command, Flags& flags) {
  command.option_defaults()->group("The client");
  command
      .add_option("--given", flags.given,
                  "It is told this multiple of the true limits; 0 for none")
      ->check(Between(0, 1000))
      ->capture_default_str();
  command.add_option(
      "--profile", flags.profile,
      "The provider profile; if absent, one that suits the server");
  command
      .add_option("--clients", flags.scenario.clients,
                  "Separate limiters on the one key")
      ->capture_default_str();
}

}  // namespace

void AddSimulateCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command =
      AddCommand(app, "simulate",
                 "Replay a trace in virtual time against a simulated provider",
                 "limiter simulate trace.csv --server bare --given 3 --minutes "
                 "10 --plot run.svg",
                 [flags] { return Run(*flags); });
  command
      .add_option("TRACE", flags->trace,
                  "CSV of arrival_ms,input_tokens,output_tokens; - reads "
                  "standard input")
      ->required();
  command.add_option("--plot", flags->plot,
                     "Draw the limiter's run in this SVG file");
  command.add_flag("--events", flags->events,
                   "Print every event of the limiter's run");
  command.add_flag("--no-rivals", flags->no_rivals,
                   "Leave out the other strategies");
  command.add_option("--seed", flags->seed, "For all that is random")
      ->capture_default_str();
  command.option_defaults()->group("The server");
  command
      .add_option("--server", flags->server,
                  absl::StrCat("One of ", sim::PresetList()))
      ->capture_default_str();
  AddServerFlags(command, flags->scenario.server);
  AddJobFlags(command, *flags);
  AddClientFlags(command, *flags);
}

}  // namespace limiter::cli
