// The flags that describe a simulated provider's limits.

#ifndef LIMITER_CLI_SERVER_FLAGS_H_
#define LIMITER_CLI_SERVER_FLAGS_H_

#include <CLI/CLI.hpp>

#include "limiter/sim/server_options.h"

namespace limiter::cli {

// Parsing writes to `server`, whose limits are shown as the defaults. Ranges
// are left to sim::Validate().
void AddServerFlags(CLI::App& command, sim::ServerOptions& server);

}  // namespace limiter::cli

#endif  // LIMITER_CLI_SERVER_FLAGS_H_
