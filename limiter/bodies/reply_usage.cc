#include "limiter/bodies/reply_usage.h"

#include <algorithm>
#include <utility>

#include "limiter/text.h"

namespace limiter::internal {

std::optional<UsageCounts::Count> UsageCounts::Find(std::string_view name) {
  static constexpr std::pair<std::string_view, Count> kNames[] = {
      // OpenAI and compatibles.
      {"prompt_tokens", kPrompt},
      {"completion_tokens", kOutput},
      {"total_tokens", kTotal},
      {"cached_tokens", kCached},
      {"prompt_cache_hit_tokens", kCached},
      // Anthropic, and OpenAI's Responses.
      {"input_tokens", kInput},
      {"output_tokens", kOutput},
      {"cache_read_input_tokens", kCacheRead},
      {"cache_creation_input_tokens", kCacheWrite},
      // Google.
      {"promptTokenCount", kPrompt},
      {"toolUsePromptTokenCount", kToolPrompt},
      {"cachedContentTokenCount", kCached},
      {"candidatesTokenCount", kOutput},
      {"thoughtsTokenCount", kThoughts},
      // Bedrock.
      {"inputTokens", kInput},
      {"outputTokens", kOutput},
      {"cacheReadInputTokens", kCacheRead},
      {"cacheWriteInputTokens", kCacheWrite},
  };
  for (const auto& [known, count] : kNames) {
    if (name == known) return count;
  }
  return std::nullopt;
}

void UsageCounts::Set(Count count, std::string_view text) {
  if (text == "null") return;
  const std::optional<int64_t> value = TakeInteger(text);
  if (!value || *value > kMaxTokens || !(text.empty() || text == ".0")) {
    absurd_ = true;
  } else if (*value > 0) {  // Gateways write zero for "unchanged".
    counts_[count] = *value;
  }
}

std::optional<Usage> UsageCounts::Total() const {
  const auto& n = counts_;
  Usage usage = {.input_tokens = n[kPrompt] + n[kToolPrompt],
                 .output_tokens = n[kOutput] + n[kThoughts]};
  if (n[kPrompt] > 0) {
    // xAI leaves reasoning out of the output, but not out of the total.
    usage.output_tokens =
        std::max(usage.output_tokens, n[kTotal] - usage.input_tokens);
  } else {
    // Some embedding services give only a total.
    usage.input_tokens = std::max(n[kInput] + n[kCacheRead] + n[kCacheWrite],
                                  n[kInput] > 0 ? 0 : n[kTotal] - n[kOutput]);
  }
  usage.cached_input_tokens =
      std::min(std::max(n[kCached], n[kCacheRead]), usage.input_tokens);
  if (absurd_ || usage.input_tokens == 0 || !Validate(usage).ok()) {
    return std::nullopt;
  }
  return usage;
}

}  // namespace limiter::internal
