
#include <csignal>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "limiter/cli/command.h"
#include "limiter/cli/sim_flags.h"
#include "limiter/job/process.h"
#include "limiter/sandbox/requests.h"
#include "limiter/sandbox/sandbox.h"
#include "limiter/sim/cases.h"
#include "limiter/sim/workload.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::string provider = "openai";
  sandbox::SandboxOptions options = {
      .server = {.limits = sim::kUsualLimits},
      .fastest_reply = sim::WorkloadOptions().fastest_reply,
      .slowest_reply = sim::WorkloadOptions().slowest_reply};
  bool unlimited = false;
  double speed = 1;
  std::optional<std::string> trace;
  std::optional<double> minutes;
};

absl::StatusOr<sandbox::SandboxOptions> OptionsFrom(const Flags& flags) {
  auto options = sandbox::PresetOptions(flags.provider, flags.options);
  if (!options.ok()) return options;
  if (flags.unlimited) options->server.limits = {};
  options->clock = FastClock(flags.speed);
  if (absl::Status status = Validate(*options); !status.ok()) return status;
  return options;
}

absl::Status PrintJob(const sandbox::SandboxOptions& options,
                      const Flags& flags) {
  const auto trace = ReadTrace(*flags.trace);
  if (!trace.ok()) return trace.status();
  sim::WorkloadOptions job;
  if (flags.minutes) job.quota = FromSeconds(*flags.minutes * 60);
  const auto workload =
      sim::MakeWorkload(*trace, options.server, job, options.seed);
  if (!workload.ok()) return workload.status();
  return WriteJob(options.dialect, *workload, std::cout);
}

int Serve(const sandbox::SandboxOptions& options, const Flags& flags) {
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  job::RaiseDescriptorLimit();

  const auto sandbox = sandbox::Sandbox::Start(options);
  if (!sandbox.ok()) return Fail(sandbox.status());
  std::cout << (*sandbox)->url() << '\n' << std::flush;
  std::cerr << "A simulated provider (" << flags.provider
            << ") is listening there. Ctrl-C stops it.\n";
  if (flags.speed != 1) {
    std::cerr << "Its clock runs at " << flags.speed << " times real speed.\n";
  }

  int received = 0;
  sigwait(&signals, &received);
  std::cerr << '\n' << Summary((*sandbox)->stats());
  return 0;
}

int Run(const Flags& flags) {
  const auto options = OptionsFrom(flags);
  if (!options.ok()) return Fail(options.status());
  if (!flags.trace) return Serve(*options, flags);
  const absl::Status status = PrintJob(*options, flags);
  return status.ok() ? 0 : Fail(status);
}

void AddJobFlags(CLI::App& command, Flags& flags) {
  command.option_defaults()->group("Instead of serving");
  CLI::Option* trace = command.add_option(
      "--print-job", flags.trace,
      "Print a job for this sandbox, with the sizes in a CSV trace");
  command
      .add_option("--minutes", flags.minutes,
                  "Loop the trace for this many minutes' quota")
      ->check(Between(0.001, 10'000))
      ->needs(trace)
      ->excludes("--unlimited");
}

void AddLimitFlags(CLI::App& command, Flags& flags) {
  command.option_defaults()->group("Limits, for each model");
  AddServerFlags(command, flags.options.server);
  command.add_flag("--unlimited", flags.unlimited,
                   "Refuse nothing, whatever limits are given");
}

void AddFaultFlags(CLI::App& command, Flags& flags) {
  sandbox::Faults& faults = flags.options.faults;
  command.option_defaults()->group("Faults, as shares of calls from 0 to 1");
  command.add_option("--drop", faults.drop, "Hang up with no reply");
  command.add_option("--truncate", faults.truncate, "Hang up halfway");
  command.add_option("--stall", faults.stall, "Go silent");
  AddTime(command, "--stall-time", faults.stall_time, "For this long")
      ->default_str("900");
  command.add_option("--stream-error", faults.stream_error,
                     "End a stream with an error event");
  command.add_option("--outage", faults.outage, "Start a run of 5xx replies");
  command.add_option("--outage-length", faults.outage_length, "Of this many")
      ->capture_default_str();
  command.add_option("--spend-cap-after", faults.spend_cap_after,
                     "Accept this many calls, then report a spend cap");
}

}  // namespace

void AddSandboxCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command =
      AddCommand(app, "sandbox",
                 "Serve a simulated provider on loopback, and print its URL",
                 "limiter sandbox --provider anthropic --rpm 50 --port 8080",
                 [flags] { return Run(*flags); });
  command
      .add_option("--provider", flags->provider, "One of " + sim::PresetList())
      ->capture_default_str();
  command.add_option("--port", flags->options.port,
                     "A free one if absent or 0");
  command.add_option("--require-key", flags->options.api_key,
                     "A made-up key that calls must carry");
  AddReplyTime(command, flags->options.fastest_reply,
               flags->options.slowest_reply);
  command
      .add_option("--output-tokens", flags->options.output_tokens,
                  "Unless the prompt says \"Answer in N tokens\"")
      ->capture_default_str();
  command.add_option("--speed", flags->speed, "Run its clock this much faster")
      ->check(Between(0.001, 1000));
  command
      .add_option("--seed", flags->options.seed, "For reply times and faults")
      ->capture_default_str();
  AddLimitFlags(command, *flags);
  AddFaultFlags(command, *flags);
  AddJobFlags(command, *flags);
}

}  // namespace limiter::cli
