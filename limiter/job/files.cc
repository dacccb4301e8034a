#include "limiter/job/files.h"

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/status/status.h"

namespace limiter::job {

absl::StatusOr<Files> Files::Open(const Settings& settings) {
  const auto is = [](const File& file, const std::string& path) {
    return file.IsRegular() && file.IsAt(path);
  };
  const std::string path =
      settings.output == "-" ? "/dev/stdout" : settings.output;

  absl::StatusOr<Input> input = Input::Open(settings.input);
  if (!input.ok()) return input.status();
  if (is(input->file(), path)) {
    return absl::InvalidArgumentError("--output is the input file itself");
  }
  absl::StatusOr<Output> output = Output::Open(path);
  if (!output.ok()) return output.status();
  if (is(input->file(), settings.log) || is(output->file(), settings.log)) {
    return absl::InvalidArgumentError("--log needs a file of its own");
  }
  absl::StatusOr<Ledger> ledger = Ledger::Resume(*input, *output);
  if (!ledger.ok()) return ledger.status();

  std::ofstream log;
  if (!settings.log.empty()) {
    log.open(settings.log, std::ios::app);
    if (!log) return absl::ErrnoToStatus(errno, "cannot open " + settings.log);
  }
  std::error_code error;
  const std::string place = std::filesystem::canonical(path, error);
  const bool stored = !error && output->file().IsRegular();
  return Files{.input = *std::move(input),
               .output = *std::move(output),
               .ledger = *std::move(ledger),
               .log = std::move(log),
               .pause_path = stored ? place + ".pause" : ""};
}

}  // namespace limiter::job
