// What the user asked of a job.

#ifndef LIMITER_JOB_SETTINGS_H_
#define LIMITER_JOB_SETTINGS_H_

#include <chrono>
#include <optional>
#include <string>

#include "limiter/clock.h"
#include "limiter/options.h"

namespace limiter::job {

struct Settings {
  std::string input = "-";  // "-" is standard input.
  std::string output = {};  // "-" is standard output.
  std::string log = {};     // For the event log; empty for none.
  std::string url = {};
  std::string provider = {};      // If empty, the one that owns the URL.
  std::string key_variable = {};  // If empty, that owner's own.
  // For each model's limiter. Its provider is replaced by the one above.
  Options limiter = {};
  // The URL of a Redis to share the quota on, and the name to share it under.
  std::optional<std::string> redis = std::nullopt;
  std::optional<std::string> redis_name = std::nullopt;
  // Shorter than `patience`, so that a stalled call is repeated in time.
  Duration stall_timeout = std::chrono::minutes(9);
  // How long the run goes on with no success.
  Duration patience = std::chrono::minutes(10);
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_SETTINGS_H_
