#include "limiter/sim/server_options.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/range.h"
#include "limiter/text.h"

namespace limiter::sim {
namespace {

using internal::InRange;
using namespace std::chrono_literals;

// Amounts are kept in doubles, which count exactly to about 9 * 10^15.
constexpr int64_t kLargestLimit = 1'000'000'000'000'000;

struct Preset {
  std::string_view name;
  Counting counting;
  ChargeRule rule;
  Telling telling;
};

// How Gemini and Bedrock count is not published; these two rows are guesses.
constexpr Preset kPresets[] = {
    {"bucket", Counting::kBucket, ChargeRule::kRefunding,
     Telling::kOpenAiHeaders},
    {"openai", Counting::kBucket, ChargeRule::kOpenAi, Telling::kOpenAiHeaders},
    {"anthropic", Counting::kBucket, ChargeRule::kAnthropic,
     Telling::kAnthropicHeaders},
    {"azure", Counting::kSliced, ChargeRule::kAzure, Telling::kAzureHeaders},
    {"bedrock", Counting::kBucket, ChargeRule::kBedrock, Telling::kNothing},
    {"gemini", Counting::kRolling, ChargeRule::kGemini, Telling::kNothing},
    {"retry-after", Counting::kBucket, ChargeRule::kPlain,
     Telling::kRetryAfter},
    {"bare", Counting::kBucket, ChargeRule::kPlain, Telling::kNothing},
    {"rolling", Counting::kRolling, ChargeRule::kPlain, Telling::kNothing},
    {"fixed", Counting::kFixed, ChargeRule::kPlain, Telling::kNothing},
};

}  // namespace

const char* Name(Unit unit) {
  constexpr const char* kNames[] = {"requests", "tokens", "input tokens",
                                    "output tokens"};
  return kNames[static_cast<size_t>(unit)];
}

std::vector<Quota> List(const Quotas& quotas) {
  std::vector<Quota> list;
  const auto add = [&](Unit unit, std::optional<int64_t> amount,
                       Duration window) {
    if (amount) list.push_back({unit, *amount, window});
  };
  add(Unit::kRequests, quotas.requests_per_minute, 1min);
  add(Unit::kTokens, quotas.tokens_per_minute, 1min);
  add(Unit::kInputTokens, quotas.input_tokens_per_minute, 1min);
  add(Unit::kOutputTokens, quotas.output_tokens_per_minute, 1min);
  add(Unit::kRequests, quotas.requests_per_day, 24h);
  add(Unit::kTokens, quotas.tokens_per_day, 24h);
  return list;
}

Quotas Scaled(Quotas quotas, double factor) {
  for (auto* limit :
       {&quotas.requests_per_minute, &quotas.tokens_per_minute,
        &quotas.input_tokens_per_minute, &quotas.output_tokens_per_minute,
        &quotas.requests_per_day, &quotas.tokens_per_day}) {
    if (*limit) {
      *limit =
          std::max(1LL, std::llround(static_cast<double>(**limit) * factor));
    }
  }
  return quotas;
}

const char* ProfileFor(ChargeRule rule) {
  constexpr const char* kNames[] = {"generic", "default", "openai", "anthropic",
                                    "bedrock", "azure",   "gemini"};
  return kNames[static_cast<size_t>(rule)];
}

Duration Depth(const Quota& quota, const ServerOptions& server) {
  return server.counting == Counting::kBucket && quota.window == 1min
             ? server.burst
             : quota.window;
}

absl::Status Validate(const Quotas& quotas) {
  absl::Status status;
  for (const Quota& quota : List(quotas)) {
    status.Update(InRange("a limit", quota.amount, 1, kLargestLimit));
  }
  return status;
}

absl::Status Validate(const ServerOptions& options) {
  absl::Status status = Validate(options.limits);
  status.Update(
      InRange("the burst in seconds", ToSeconds(options.burst), 0.001, 3600));
  status.Update(InRange("the phase", options.phase, 0, std::nextafter(1.0, 0)));
  status.Update(
      InRange("the neighbour's share", options.neighbour.share, 0, 0.99));
  status.Update(InRange("the neighbour's spell in seconds",
                        ToSeconds(options.neighbour.spell), 1, HUGE_VAL));
  double previous = 0;
  for (const LimitChange& change : options.changes) {
    const double after = ToSeconds(change.after);
    // Changes are in order of time.
    status.Update(InRange("a change's time in seconds", after,
                          std::exchange(previous, after), HUGE_VAL));
    status.Update(InRange("a change's factor", change.factor, 0.001, 1000));
  }
  return status;
}

absl::StatusOr<ServerOptions> FindPreset(std::string_view name,
                                         ServerOptions server) {
  for (const Preset& preset : kPresets) {
    if (!internal::Is(name, preset.name)) continue;
    server.counting = preset.counting;
    server.rule = preset.rule;
    server.telling = preset.telling;
    return server;
  }
  return absl::InvalidArgumentError(absl::StrCat("no server is called ",
                                                 internal::Shown(name),
                                                 "; there are ", PresetList()));
}

std::string PresetList() {
  std::string names;
  for (const Preset& preset : kPresets) {
    names.append(names.empty() ? "" : ", ").append(preset.name);
  }
  return names;
}

}  // namespace limiter::sim
