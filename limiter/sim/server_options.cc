#include "limiter/sim/server_options.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace limiter::sim {
namespace {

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

template <typename T>
absl::Status OutOfRange(const char* rule, T value) {
  return absl::InvalidArgumentError(absl::StrCat(rule, ", not ", value));
}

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
  for (const Quota& quota : List(quotas)) {
    if (quota.amount < 1 || quota.amount > kLargestLimit) {
      return OutOfRange("a limit must be from 1 to 10^15", quota.amount);
    }
  }
  return absl::OkStatus();
}

absl::Status Validate(const ServerOptions& options) {
  if (options.burst <= 0s || options.burst > 1h) {
    return OutOfRange("the burst must be above 0 and at most 3600 seconds",
                      ToSeconds(options.burst));
  }
  if (!(options.phase >= 0 && options.phase < 1)) {
    return OutOfRange("the phase must be from 0 up to 1", options.phase);
  }
  if (options.burndown < 1 || options.burndown > 1000) {
    return OutOfRange("the burndown must be from 1 to 1000", options.burndown);
  }
  if (!(options.neighbour.share >= 0 && options.neighbour.share <= 0.99)) {
    return OutOfRange("the neighbour's share must be from 0 to 0.99",
                      options.neighbour.share);
  }
  if (options.neighbour.spell < 1s) {
    return OutOfRange("the neighbour's spell must be at least 1 second",
                      ToSeconds(options.neighbour.spell));
  }
  Duration previous = 0s;
  for (const LimitChange& change : options.changes) {
    if (change.after < previous) {
      return OutOfRange("changes of limit must be in order of time",
                        ToSeconds(change.after));
    }
    if (!(change.factor >= 0.001 && change.factor <= 1000)) {
      return OutOfRange("a change's factor must be from 0.001 to 1000",
                        change.factor);
    }
    previous = change.after;
  }
  return Validate(options.limits);
}

absl::StatusOr<ServerOptions> FindPreset(std::string_view name) {
  const std::string wanted = absl::AsciiStrToLower(std::string(name));
  for (const Preset& preset : kPresets) {
    if (preset.name == wanted) {
      return ServerOptions{.counting = preset.counting,
                           .rule = preset.rule,
                           .telling = preset.telling};
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no server is called \"", absl::CHexEscape(wanted),
                   "\"; there are ", PresetList()));
}

std::vector<std::string_view> PresetNames() {
  std::vector<std::string_view> names;
  for (const Preset& preset : kPresets) names.push_back(preset.name);
  return names;
}

std::string PresetList() {
  std::string names;
  for (const Preset& preset : kPresets) {
    names.append(names.empty() ? "" : ", ").append(preset.name);
  }
  return names;
}

}  // namespace limiter::sim
