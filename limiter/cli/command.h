// What every command of the `limiter` program shares.

#ifndef LIMITER_CLI_COMMAND_H_
#define LIMITER_CLI_COMMAND_H_

#include <CLI/CLI.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"

namespace limiter::cli {

// The exit status for bad usage or unreadable input.
inline constexpr int kExitUsage = 2;

// Adds a command whose help ends with `example`. `run` is called once the flags
// are parsed, and returns the program's exit status.
CLI::App& AddCommand(CLI::App& app, const std::string& name,
                     const std::string& summary, const std::string& example,
                     std::function<int()> run);

// Each is defined in a file of its name.
void AddRunCommand(CLI::App& app);
void AddDemoCommand(CLI::App& app);
void AddSandboxCommand(CLI::App& app);
void AddSimulateCommand(CLI::App& app);
void AddEstimateCommand(CLI::App& app);
void AddExplainCommand(CLI::App& app);
void AddRetryAfterCommand(CLI::App& app);
void AddPlanCommand(CLI::App& app);

// Accepts a number from `least` to `most`. CLI::Range would let "nan" through.
CLI::Validator Between(double least, double most);

// Turns seconds, or a time with a unit such as 800ms, into nanoseconds.
CLI::Validator AsNanoseconds(Duration least = Duration::zero());

// Adds an option that sets `time`: a Duration, or an optional one.
CLI::Option* AddTime(CLI::App& command, const std::string& name, auto& time,
                     const std::string& help,
                     Duration least = Duration::zero()) {
  const auto set = [&time](int64_t count) { time = Duration(count); };
  return command.add_option_function<int64_t>(name, set, help)
      ->transform(AsNanoseconds(least))
      ->type_name("TIME");
}

// Prints `error` on standard error and returns kExitUsage.
int Fail(const absl::Status& error);

// The bytes of a file, or of standard input if `path` is empty or "-". Input
// longer than `max_bytes` is refused.
absl::StatusOr<std::string> ReadInput(const std::string& path,
                                      size_t max_bytes);

}  // namespace limiter::cli

#endif  // LIMITER_CLI_COMMAND_H_
