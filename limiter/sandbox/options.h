// How a sandbox is set up.

#ifndef LIMITER_SANDBOX_OPTIONS_H_
#define LIMITER_SANDBOX_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/server_options.h"

namespace limiter::sandbox {

// Whose paths, bodies, errors and credentials the sandbox uses.
enum class Dialect : uint8_t { kOpenAi, kAzure, kAnthropic, kGemini, kBedrock };

// Shares are from 0 to 1.
struct Faults {
  // Shares of accepted calls, which stay charged. A call gets at most one.
  double drop = 0;          // The connection closes with no reply.
  double stall = 0;         // The reply stops, and after `stall_time` is cut.
  double truncate = 0;      // The connection closes halfway through the reply.
  double stream_error = 0;  // A stream ends in an error event.
  Duration stall_time = std::chrono::minutes(15);

  // The share of calls that start a run of `outage_length` 5xx replies, none of
  // which is charged.
  double outage = 0;
  int64_t outage_length = 5;

  // Once this many calls were accepted, the rest meet a spend cap.
  std::optional<int64_t> spend_cap_after = std::nullopt;
};

struct SandboxOptions {
  Dialect dialect = Dialect::kOpenAi;
  // Each model gets a server of its own, which starts at its first call.
  sim::ServerOptions server = {};
  Faults faults = {};

  // Reply times are log-uniform between these. Both may be zero.
  Duration fastest_reply = Duration::zero();
  Duration slowest_reply = Duration::zero();
  // For prompts that do not say "Answer in N tokens".
  int64_t output_tokens = 16;
  // If set, a call must carry it, and a version, as the provider's SDK would.
  std::optional<std::string> api_key = std::nullopt;

  int port = 0;       // 0 for any free one.
  uint64_t seed = 1;  // For reply times and faults.
  std::shared_ptr<Clock> clock = SteadyClock();
};

// `options` with the server of sim::FindPreset(), in that provider's dialect,
// or in OpenAI's if the name is not a provider's.
absl::StatusOr<SandboxOptions> PresetOptions(
    std::string_view name, SandboxOptions options = SandboxOptions());

// InvalidArgument, naming the value, if one is out of range.
absl::Status Validate(const SandboxOptions& options);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_OPTIONS_H_
