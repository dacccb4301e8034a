#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "limiter/cli/command.h"
#include "limiter/job/dry_run.h"
#include "limiter/job/run.h"

namespace limiter::cli {
namespace {

struct Flags {
  job::Settings settings;
  bool dry_run = false;
  Duration stall_timeout = settings.stall_timeout;
  std::optional<Duration> give_up_after;
};

int Run(const Flags& flags) {
  job::Settings settings = flags.settings;
  // A reply that may take longer is also waited for longer.
  const Duration spare = settings.patience - settings.stall_timeout;
  settings.stall_timeout = flags.stall_timeout;
  settings.patience = flags.give_up_after.value_or(
      std::max(settings.patience, settings.stall_timeout + spare));
  if (flags.dry_run) {
    const absl::StatusOr<std::string> report = job::DryRun(settings);
    if (!report.ok()) return Fail(report.status());
    std::cout << *report;
    return 0;
  }
  if (settings.output.empty()) {
    return Fail(absl::InvalidArgumentError("--output is required"));
  }
  const absl::StatusOr<job::Exit> exit = job::Run(settings);
  return exit.ok() ? static_cast<int>(*exit) : Fail(exit.status());
}

}  // namespace

void AddRunCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  job::Settings& settings = flags->settings;
  CLI::App& command = AddCommand(
      app, "run", "Send a file of requests as fast as the quota allows",
      "limiter run requests.jsonl --url https://api.openai.com/v1 --output "
      "results.jsonl\n\n"
      "Run the same command again to resume. Exit status: 0 all succeeded,\n"
      "1 some rows failed, 2 bad usage or input, 3 stopped, 130 interrupted.",
      [flags] { return Run(*flags); });
  command.add_option("FILE", settings.input,
                     "JSON lines: batch rows or request bodies; standard input "
                     "if absent or -");
  command
      .add_option("--url", settings.url,
                  "The API's base URL; for bare bodies, the endpoint")
      ->required();
  command.add_option("-o,--output", settings.output,
                     "The file of results; - for standard output");
  command.add_option(
      "--provider", settings.provider,
      "Whose rules and headers apply; by default the URL's owner");
  command.add_option("--api-key-env", settings.key_variable,
                     "The name of the environment variable that holds the key");
  command.add_flag("--dry-run", flags->dry_run,
                   "Say what the job would take, and send nothing");
  command.add_option("--log", settings.log,
                     "Append the event log to this file");
  constexpr Duration kShortest = std::chrono::milliseconds(1);
  AddTime(command, "--stall-timeout", flags->stall_timeout,
          "The silence after which a call is repeated", kShortest)
      ->default_str("540");
  AddTime(command, "--give-up-after", flags->give_up_after,
          "The time with no success after which the run stops", kShortest)
      ->default_str("600");

  command.option_defaults()->group("One quota for many processes");
  CLI::Option* redis =
      command
          .add_option("--redis", settings.redis,
                      "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]")
          ->envname("LIMITER_REDIS_URL");
  command
      .add_option("--redis-name", settings.redis_name,
                  "The quota's name; by default a digest of the key")
      ->needs(redis);

  command.option_defaults()->group("Limits for each model, learned if absent");
  Options& limits = settings.limiter;
  command.add_option("--rpm", limits.requests_per_minute, "Requests a minute");
  command.add_option("--tpm", limits.tokens_per_minute, "Tokens a minute");
  command.add_option("--input-tpm", limits.input_tokens_per_minute,
                     "Input tokens a minute");
  command.add_option("--output-tpm", limits.output_tokens_per_minute,
                     "Output tokens a minute");
}

}  // namespace limiter::cli
