#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "limiter/cli/command.h"
#include "limiter/cli/sim_flags.h"
#include "limiter/demo/demo.h"
#include "limiter/demo/view.h"
#include "limiter/job/progress.h"
#include "limiter/sim/trace.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::optional<std::string> trace;
  demo::Options options;
};

demo::View::Style StyleOfOutput() {
  using enum demo::View::Style;
  if (!job::TerminalColumns(STDOUT_FILENO)) return kLines;
  const char* const plain = std::getenv("NO_COLOR");
  return plain != nullptr && *plain != '\0' ? kBars : kColouredBars;
}

int Run(const Flags& flags) {
  absl::StatusOr<sim::Trace> trace =
      flags.trace ? ReadTrace(*flags.trace)
                  : demo::MixedTraffic(flags.options.seed);
  if (!trace.ok()) return Fail(trace.status());
  demo::View view(flags.options, StyleOfOutput());
  const auto result = demo::Run(
      *std::move(trace), flags.options, [&](const demo::State& state) {
        std::cout << view.Progress(state) << std::flush;
      });
  if (!result.ok()) return Fail(result.status());
  std::cout << view.Result(*result);
  return result->limiter.served == result->requests ? 0 : 1;
}

}  // namespace

void AddDemoCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = AddCommand(
      app, "demo",
      "Send one job through the limiter and with plain backoff, side by side",
      "limiter demo trace.csv", [flags] { return Run(*flags); });
  command.add_option("TRACE", flags->trace,
                     "CSV with input_tokens and output_tokens; made-up "
                     "traffic if absent");
  command
      .add_option("--speed", flags->options.speed,
                  "Run the shared clock this much faster")
      ->check(Between(1, 1000))
      ->capture_default_str();
  command
      .add_option("--seed", flags->options.seed, "For sizes and reply times")
      ->capture_default_str();
}

}  // namespace limiter::cli
