#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "limiter/cli/command.h"
#include "limiter/demo/demo.h"
#include "limiter/demo/view.h"
#include "limiter/sim/trace.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::optional<std::string> trace;
  demo::Options options;
};

absl::StatusOr<sim::Trace> TraceFrom(const Flags& flags) {
  if (!flags.trace) return demo::MixedTraffic(flags.options.seed);
  const auto text = ReadInput(*flags.trace, sim::kMaxTraceBytes);
  return text.ok() ? sim::ParseTrace(*text) : text.status();
}

std::string_view Environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

demo::View::Style StyleOfOutput() {
  using enum demo::View::Style;
  if (isatty(STDOUT_FILENO) == 0 || Environment("TERM") == "dumb")
    return kLines;
  return Environment("NO_COLOR").empty() ? kColouredBars : kBars;
}

int Run(const Flags& flags) {
  auto trace = TraceFrom(flags);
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
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command
      .add_option("--seed", flags->options.seed, "For sizes and reply times")
      ->capture_default_str();
}

}  // namespace limiter::cli
