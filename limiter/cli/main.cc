#include <CLI/CLI.hpp>
#include <iostream>

#include "limiter/cli/command.h"

int main(int argc, char** argv) {
  CLI::App app("Client-side rate limiting for LLM API calls.", "limiter");
  app.set_version_flag("--version", "limiter " LIMITER_VERSION);
  app.require_subcommand(0, 1);
  limiter::cli::AddRunCommand(app);
  limiter::cli::AddDemoCommand(app);
  limiter::cli::AddSandboxCommand(app);
  limiter::cli::AddSimulateCommand(app);
  limiter::cli::AddEstimateCommand(app);
  limiter::cli::AddExplainCommand(app);
  limiter::cli::AddRetryAfterCommand(app);
  limiter::cli::AddPlanCommand(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& exit) {
    return exit.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : limiter::cli::kExitUsage;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return limiter::cli::kExitUsage;
}
