// What every command of the `limiter` program shares.

#ifndef LIMITER_CLI_COMMAND_H_
#define LIMITER_CLI_COMMAND_H_

#include <CLI/CLI.hpp>
#include <cstddef>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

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

// Prints `error` on standard error and returns kExitUsage.
int Fail(const absl::Status& error);

// The bytes of a file, or of standard input if `path` is empty or "-". Input
// longer than `max_bytes` is refused.
absl::StatusOr<std::string> ReadInput(const std::string& path,
                                      size_t max_bytes);

}  // namespace limiter::cli

#endif  // LIMITER_CLI_COMMAND_H_
