#include "limiter/provider.h"

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "limiter/text.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using enum Charging::Output;
using enum ReplyClass;
using enum ReplyRules::DailyReset;
using Refund = Charging::Refund;

constexpr ErrorRule kOpenAiErrors[] = {
    // Others use this sentence for a limit that clears in a minute.
    {.wording = "exceeded your current quota|account is not active",
     .unless = "per min*|per day",
     .max_wait = 0s,
     .reply_class = kSpendCap},
};
constexpr ErrorRule kAnthropicErrors[] = {
    {.status = 400,
     .wording = "reached your specified|credit balance is too low",
     .reply_class = kSpendCap},
};
constexpr ErrorRule kAzureErrors[] = {
    // Its answer to one request above the deployment's whole token limit.
    {.status = 429,
     .unless = "call rate|request rate|per 86400*|day|daily",
     .min_wait = 24h,
     .max_wait = 24h,
     .reply_class = kTooLarge},
};
constexpr ErrorRule kGoogleErrors[] = {
    // "limit: 0" means that the plan has no quota for this model.
    {.wording = "quota & limit 0", .reply_class = kSpendCap},
    {.wording = "exceeded its monthly spending cap|credits are depleted",
     .reply_class = kSpendCap},
};
constexpr ErrorRule kGroqErrors[] = {
    {.status = 498, .reply_class = kOverloaded},
};
constexpr ErrorRule kMistralErrors[] = {
    {.code = "3505", .reply_class = kOverloaded},
};
constexpr ErrorRule kOpenRouterErrors[] = {
    // Credit held by calls in flight, recognised without the body.
    {.status = 402,
     .unless = "credit*|afford|balance|payment|budget",
     .min_wait = 1ms,
     .reply_class = kRateLimited},
};
constexpr ErrorRule kAlibabaErrors[] = {
    {.code = "arrearage|free tier only|bill overdue", .reply_class = kSpendCap},
    {.wording = "free allocated quota", .reply_class = kSpendCap},
    // OpenAI's billing code, on a per-minute throttle.
    {.code = "insufficient quota", .reply_class = kRateLimited},
};

// The cautious reading, for a provider that does not say how it charges.
constexpr Charging kUndocumented = {.refund = Refund::kOnceHeadersShowIt};

constexpr Provider kProviders[] = {
    {.name = "generic", .charging = kUndocumented},
    {.name = "openai",
     .hosts = {"api.openai.com"},
     .auth = {.key_variable = "OPENAI_API_KEY"},
     .enforcement = Enforcement::kBucket,
     .charging = {.output = kLargerOfBoth,
                  .refund = Refund::kOnceHeadersShowIt},
     .replies = {.errors = kOpenAiErrors, .daily_reset = kContinuous}},
    {.name = "anthropic",
     .hosts = {"api.anthropic.com"},
     .auth = {.key_variable = "ANTHROPIC_API_KEY",
              .header = "x-api-key",
              .prefix = "",
              .version_header = "anthropic-version",
              .version = "2023-06-01"},
     .enforcement = Enforcement::kBucket,
     .charging = {.output = kAsGenerated, .cache_reads_count = false},
     .token_rounding = 1000,
     .replies = {.errors = kAnthropicErrors}},
    {.name = "azure",
     .hosts = {"openai.azure.com", "cognitiveservices.azure.com",
               "services.ai.azure.com", "api.cognitive.microsoft.com"},
     .auth = {.key_variable = "AZURE_OPENAI_API_KEY",
              .header = "api-key",
              .prefix = ""},
     .enforcement = Enforcement::kRollingWindow,
     .charging = {.refund = Refund::kNo},
     .request_slice = 1s,
     .replies = {.errors = kAzureErrors, .model_is_alias = true}},
    {.name = "gemini",
     .hosts = {"generativelanguage.googleapis.com"},
     .auth = {.key_variable = "GEMINI_API_KEY",
              .header = "x-goog-api-key",
              .prefix = ""},
     .charging = {.output = kFree},
     .replies = {.errors = kGoogleErrors, .daily_reset = kPacificMidnight}},
    {.name = "vertex",
     .hosts = {"aiplatform.googleapis.com",
               "{region}-aiplatform.googleapis.com"},
     .charging = {.output = kFree},
     .replies = {.errors = kGoogleErrors, .daily_reset = kPacificMidnight}},
    {.name = "bedrock",
     .hosts = {"bedrock-runtime.{region}.amazonaws.com",
               "bedrock-runtime-fips.{region}.amazonaws.com"},
     .auth = {.key_variable = "AWS_BEARER_TOKEN_BEDROCK"},
     .charging = {.cache_reads_count = false, .output_multiplier = 5}},
    {.name = "groq",
     .hosts = {"api.groq.com"},
     .auth = {.key_variable = "GROQ_API_KEY"},
     .enforcement = Enforcement::kBucket,
     .charging = {.refund = Refund::kOnceHeadersShowIt,
                  .cache_reads_count = false},
     .replies = {.errors = kGroqErrors,
                 .daily_reset = kContinuous,
                 .requests_are_daily = true}},
    {.name = "fireworks",
     .hosts = {"api.fireworks.ai"},
     .auth = {.key_variable = "FIREWORKS_API_KEY"},
     .charging = kUndocumented},
    {.name = "openrouter",
     .hosts = {"openrouter.ai"},
     .auth = {.key_variable = "OPENROUTER_API_KEY"},
     .charging = kUndocumented,
     .replies = {.errors = kOpenRouterErrors, .daily_reset = kUtcMidnight}},
    {.name = "cerebras",
     .hosts = {"api.cerebras.ai"},
     .auth = {.key_variable = "CEREBRAS_API_KEY"},
     .enforcement = Enforcement::kBucket,
     .replies = {.daily_reset = kContinuous}},
    {.name = "mistral",
     .hosts = {"api.mistral.ai", "codestral.mistral.ai"},
     .auth = {.key_variable = "MISTRAL_API_KEY"},
     .enforcement = Enforcement::kRollingWindow,
     .charging = kUndocumented,
     .replies = {.errors = kMistralErrors}},
    {.name = "together",
     .hosts = {"api.together.xyz", "api.together.ai"},
     .auth = {.key_variable = "TOGETHER_API_KEY"},
     .charging = kUndocumented,
     .replies = {.reset_is_wait = true}},
    {.name = "deepseek",
     .hosts = {"api.deepseek.com"},
     .auth = {.key_variable = "DEEPSEEK_API_KEY"},
     .charging = kUndocumented},
    {.name = "xai",
     .hosts = {"api.x.ai"},
     .auth = {.key_variable = "XAI_API_KEY"},
     .charging = kUndocumented,
     .request_slice = 1s},
    {.name = "alibaba",
     .hosts = {"dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com",
               "dashscope-us.aliyuncs.com"},
     .auth = {.key_variable = "DASHSCOPE_API_KEY"},
     .charging = kUndocumented,
     .replies = {.errors = kAlibabaErrors}},
    {.name = "litellm",
     .enforcement = Enforcement::kRollingWindow,
     .charging = kUndocumented,
     .replies = {.errors = kGoogleErrors}},
    {.name = "vllm", .charging = kUndocumented},
};

constexpr std::string_view kDigits = "0123456789";

bool HasOnly(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// In lower case; empty unless the authority is a plain name and port.
std::string HostOf(std::string_view url) {
  const std::string lower = absl::AsciiStrToLower(std::string(url));
  std::string_view rest = lower;
  for (const std::string_view scheme : {"https://", "http://"}) {
    if (lower.starts_with(scheme)) rest.remove_prefix(scheme.size());
  }
  rest = rest.substr(0, rest.find_first_of("/?#"));
  std::string_view host = rest.substr(0, rest.find(':'));
  const std::string_view port =
      rest.substr(std::min(host.size() + 1, rest.size()));
  if (!HasOnly(host, "abcdefghijklmnopqrstuvwxyz0123456789-.") ||
      !HasOnly(port, kDigits)) {
    return "";
  }
  if (host.ends_with('.')) host.remove_suffix(1);
  return std::string(host);
}

// Words joined by hyphens, then a number. That excludes "s3" and
// "s3-us-west-2", under which anyone can register a name.
bool IsRegion(std::string_view text) {
  const std::string_view words = text.substr(0, text.find_first_of(kDigits));
  return words.size() < text.size() && words.find('-') != words.npos &&
         words.find('.') == words.npos &&
         HasOnly(text.substr(words.size()), kDigits);
}

bool IsInDomain(std::string_view host, std::string_view domain) {
  constexpr std::string_view kRegion = "{region}";
  const size_t region = domain.find(kRegion);
  const std::string_view suffix =
      region == domain.npos ? domain : domain.substr(region + kRegion.size());
  if (domain.empty() || !host.ends_with(suffix)) return false;
  host.remove_suffix(suffix.size());
  if (region == domain.npos) return host.empty() || host.ends_with('.');
  return host.starts_with(domain.substr(0, region)) &&
         IsRegion(host.substr(region));
}

}  // namespace

std::span<const Provider> Providers() { return kProviders; }

absl::StatusOr<Provider> FindProvider(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  const auto* found = std::ranges::find(kProviders, lower, &Provider::name);
  if (found != std::end(kProviders)) return *found;
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown provider ", internal::Shown(name), "; choose from ",
      absl::StrJoin(kProviders, ", ", [](std::string* out, const Provider& p) {
        out->append(p.name);
      })));
}

Provider ProviderForUrl(std::string_view url) {
  for (const Provider& provider : kProviders) {
    if (IsHostOf(provider, url)) return provider;
  }
  return kProviders[0];
}

bool IsHostOf(const Provider& provider, std::string_view url) {
  const std::string host = HostOf(url);
  return std::ranges::any_of(provider.hosts, [&](std::string_view domain) {
    return IsInDomain(host, domain);
  });
}

}  // namespace limiter
