// What the commands with a simulated provider share.

#ifndef LIMITER_CLI_SIM_FLAGS_H_
#define LIMITER_CLI_SIM_FLAGS_H_

#include <CLI/CLI.hpp>
#include <string>

#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/server_options.h"
#include "limiter/sim/trace.h"

namespace limiter::cli {

// Parsing writes to `server`, whose limits are shown as the defaults. Ranges
// are left to sim::Validate().
void AddServerFlags(CLI::App& command, sim::ServerOptions& server);

// Adds --reply-time, which sets both. They are shown as its default.
void AddReplyTime(CLI::App& command, Duration& fastest, Duration& slowest);

// The trace in a file, or on standard input for "-".
absl::StatusOr<sim::Trace> ReadTrace(const std::string& path);

}  // namespace limiter::cli

#endif  // LIMITER_CLI_SIM_FLAGS_H_
