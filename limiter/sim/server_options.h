// What a simulated provider allows, how it charges and what it tells.

#ifndef LIMITER_SIM_SERVER_OPTIONS_H_
#define LIMITER_SIM_SERVER_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "limiter/clock.h"

namespace limiter::sim {

// Any may be absent.
struct Quotas {
  std::optional<int64_t> requests_per_minute = std::nullopt;
  std::optional<int64_t> tokens_per_minute = std::nullopt;
  std::optional<int64_t> input_tokens_per_minute = std::nullopt;
  std::optional<int64_t> output_tokens_per_minute = std::nullopt;
  std::optional<int64_t> requests_per_day = std::nullopt;
  std::optional<int64_t> tokens_per_day = std::nullopt;
};

enum class Unit : uint8_t { kRequests, kTokens, kInputTokens, kOutputTokens };

// "requests", "tokens", "input tokens" or "output tokens".
const char* Name(Unit unit);

struct Quota {
  Unit unit = Unit::kRequests;
  int64_t amount = 0;
  Duration window = std::chrono::minutes(1);
};

// Those that are present, in the order of their declaration.
std::vector<Quota> List(const Quotas& quotas);

// Each limit times `factor`, and at least 1. Requires `factor` <= 1000.
Quotas Scaled(Quotas quotas, double factor);

enum class Counting : uint8_t {
  kBucket,   // Refilled continuously; starts full.
  kRolling,  // Each charge counts for one window.
  kFixed,    // Cleared at the end of each window.
  kSliced,   // kFixed, and a sixtieth of the minute's requests in each second.
};

// What a call takes from the token limit on arrival, and what happens later.
enum class ChargeRule : uint8_t {
  kPlain,      // Input plus `max_tokens`.
  kRefunding,  // The same, corrected to input plus output at the end.
  kOpenAi,     // The larger of input and `max_tokens`. Refused calls count.
  kAnthropic,  // Uncached input; then output as it is generated.
  kBedrock,    // Input plus `max_tokens`, corrected at the end to uncached
               // input plus five times the output.
  kAzure,      // Input plus `max_tokens`. Refused calls count.
  kGemini,     // Input alone.
};

// The name of the limiter's provider profile that charges by `rule`.
const char* ProfileFor(ChargeRule rule);

enum class Telling : uint8_t {
  // Limit headers on every reply, and Retry-After on a 429.
  kOpenAiHeaders,
  kAnthropicHeaders,
  kAzureHeaders,
  kRetryAfter,  // That header alone.
  kNothing,     // Bare 429s.
};

// Someone else on the key, who is never refused.
struct Neighbour {
  double share = 0;  // Of every limit, while active; below 1.
  // Active for this long, then idle for as long, and so on.
  Duration spell = kForever;
};

// From `after` the start on, every limit is `factor` times its stated amount.
struct LimitChange {
  Duration after = Duration::zero();
  double factor = 1;
};

struct ServerOptions {
  Quotas limits = {};
  Counting counting = Counting::kBucket;
  // How much of a minute's amount a bucket holds. A daily one holds the day's.
  Duration burst = std::chrono::minutes(1);
  // How far into its cycle each fixed window and the neighbour are at the
  // start, from 0 up to 1.
  double phase = 0;

  ChargeRule rule = ChargeRule::kPlain;
  Telling telling = Telling::kOpenAiHeaders;
  // The date at the start, for headers that hold one.
  absl::Time date = absl::FromUnixSeconds(1'800'000'000);

  Neighbour neighbour = {};
  std::vector<LimitChange> changes = {};  // In order of time.
};

// How much of `quota` can be taken at once, as the time in which it accrues.
Duration Depth(const Quota& quota, const ServerOptions& server);

// InvalidArgument, naming the value, if one is out of range.
absl::Status Validate(const Quotas& quotas);
absl::Status Validate(const ServerOptions& options);

// `server`, counting, charging and telling as the one called `name` does, such
// as "openai" or "rolling", in any letter case. The error lists the names.
absl::StatusOr<ServerOptions> FindPreset(std::string_view name,
                                         ServerOptions server = {});

// The names, with commas between.
std::string PresetList();

}  // namespace limiter::sim

#endif  // LIMITER_SIM_SERVER_OPTIONS_H_
