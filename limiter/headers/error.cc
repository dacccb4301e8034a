#include "limiter/headers/error.h"

#include <algorithm>
#include <chrono>

#include "limiter/headers/pattern.h"
#include "limiter/headers/prose.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;
using enum ReplyClass;

// Codes that mean one thing, whatever the status, message or wait hint.
constexpr ErrorRule kDecisiveCodes[] = {
    {.code = "in flight budget|slow down", .reply_class = kRateLimited},
    {.code = "insufficient quota|insufficient balance|insufficient credit*|"
             "insufficient funds|credit balance|spend limit|spending limit|"
             "usage limit exceeded|usage limit reached|exceeded current quota|"
             "billing|budget exceeded|budget exhausted|blocked api access|"
             "payment required|insufficient user quota",
     .reply_class = kSpendCap},
    {.code = "context length|context window|context exceeded|context size|"
             "too large|too long|above max length|max tokens per request",
     .reply_class = kTooLarge},
    {.code = "overloaded|capacity exceeded|capacity exhausted|no capacity|"
             "queue exceeded|resource unavailable",
     .reply_class = kOverloaded},
    {.code = "model not ready|model timeout|model stream error",
     .reply_class = kRetryableError},
};

// Codes that stand in for a status, inside a 200.
constexpr std::string_view kThrottleCodes =
    "rate limit*|throttl*|too many requests|too many tokens|"
    "resource exhausted|quota exceeded|request limited|token limited";
constexpr ErrorRule kStatusCodes[] = {
    {.code = kThrottleCodes, .reply_class = kRateLimited},
    {.wording = "rate limit*|too many requests", .reply_class = kRateLimited},
    {.code = "unavailable", .reply_class = kOverloaded},
    {.code = "server error|api error|internal|timeout|deadline exceeded|"
             "aborted|stream error|upstream|bad gateway|disconnected",
     .reply_class = kRetryableError},
    {.wording = "server error|server had an error|internal error|timeout|"
                "timed out|connection|try again|retry",
     .reply_class = kRetryableError},
};

constexpr ErrorRule kSizeWording[] = {
    {.wording = "request too large|request is too large|entity too large|"
                "payload too large|maximum context|context length exceeded|"
                "context window exceeded",
     .reply_class = kTooLarge},
    {.wording = "context length|context window|context size|context limit|"
                "model length|input token count|payload size & "
                "exceed*|longer than|less than|too long|too large|greater than",
     .unless = "rate limit*|quota|per min*",
     .reply_class = kTooLarge},
    {.wording = "prompt is too long|prompt too long|input is too long|"
                "input too long|prompt is too large|too large for model",
     .reply_class = kTooLarge},
};

// Throttles use these words too, so they count only where nothing is throttled.
constexpr ErrorRule kLooseSizeWording[] = {
    {.wording = "prompt*|input*|messages|conversation|context & "
                "token*|length & "
                "exceed*|too long|too many|reduce the length|longer than|"
                "reduce the input|maximum prompt length|max new tokens must",
     .unless = "quota|thinking|schema",
     .reply_class = kTooLarge},
    {.wording = "model token limit|range of input length",
     .reply_class = kTooLarge},
};

// Tried on each sentence. Wording never outranks a wait hint, and a mention of
// billing or credits is not enough: throttles advertise both.
constexpr std::string_view kMoneyWording[] = {
    "insufficient balance|insufficient credit*|insufficient funds|"
    "insufficient quota|out of credit*|no credit*|not enough credit*|"
    "have any credits|all available credits|requires more credits|"
    "key limit exceeded|billing hard limit|billing not active|"
    "budget exceeded|exceeded budget|payment required",

    "balance|credits & too low|depleted|exhausted|insufficient|used up|run out",

    "spend limit*|spend cap|spending limit*|spending cap|budget limit|"
    "max budget|monthly budget|budget has been|api usage limit*|"
    "monthly limit|monthly quota|monthly usage|included credits|weekly limit|"
    "weekly usage|tokens per month|requests per month|calls per month|"
    "calls month & reach*|exceed*|exhausted|hit|limited to",

    // OpenAI's sentence, wrapped by a gateway. Gemini's is a throttle.
    "exceeded your current quota & openai",
};
constexpr std::string_view kNotAboutMoney =
    "to avoid|if you|thinking|budget tokens|gemini exception|vertex*";

constexpr ErrorRule kCapacityWording[] = {
    {.wording = "overloaded|high demand|high traffic|heavy load|peak load|"
                "at capacity|over capacity|no capacity|out of capacity|"
                "insufficient capacity|tier capacity|capacity exhausted|"
                "resource unavailable|temporarily unable|limited upstream|"
                "no deployments available|no healthy deployment*|queue is full|"
                "server is busy|servers are busy|server busy|service is busy|"
                "model is busy|too busy|high load|sufficient resources",
     .reply_class = kOverloaded},
    {.wording = "capacity exceeded",
     .unless = "provisioned|your",
     .reply_class = kOverloaded},
    // Vertex's shared pool. With "has been" or a quota, the caller's own limit.
    {.wording = "resource exhausted & try again later",
     .unless = "quota|provisioned|rate limit exceeded|has been exhausted",
     .reply_class = kOverloaded},
};

// An error that quotes the request back could hold any phrase at all.
constexpr std::string_view kEchoes =
    "invalid value|invalid type|unknown parameter|"
    "unrecognized|unsupported|does not exist|not found|input value";

constexpr std::string_view kPriceOfOneRequest =
    "fewer max tokens|can only afford|requires more credits|"
    "this request would exceed";

std::optional<ReplyClass> FirstMatch(std::span<const ErrorRule> rules,
                                     const ErrorReport& error, Duration wait) {
  for (const ErrorRule& rule : rules) {
    if ((rule.status == 0 || rule.status == error.status) &&
        wait >= rule.min_wait && wait <= rule.max_wait &&
        Matches(error.codes, rule.code) &&
        Matches(error.message, rule.wording) &&
        (rule.unless.empty() || !Matches(error.message, rule.unless))) {
      return rule.reply_class;
    }
  }
  return std::nullopt;
}

bool SaysOutOfMoney(std::string_view message, Duration wait) {
  while (wait <= 0s && !message.empty()) {
    const std::string_view sentence =
        message.substr(0, std::min(message.find(". "), message.find('\n')));
    message.remove_prefix(std::min(sentence.size() + 1, message.size()));
    for (const std::string_view pattern : kMoneyWording) {
      if (Matches(sentence, pattern) && !Matches(sentence, kNotAboutMoney)) {
        return true;
      }
    }
  }
  return false;
}

// The class before the details of the message are considered.
ReplyClass BaseClass(const ErrorReport& error, Duration wait) {
  if (error.status == 0) {
    return FirstMatch(kStatusCodes, error, wait).value_or(kFatalError);
  }
  const ReplyClass by_status = ClassOfStatus(error.status);
  if (by_status == kSpendCap || by_status == kTooLarge) return by_status;
  const bool throttled =
      Matches(error.codes, kThrottleCodes) ||
      (error.status == 403 && Matches(error.message, "rate limit exceeded"));
  return throttled ? kRateLimited : by_status;
}

// Which kind of refusal a throttle really is, if it says.
std::optional<ReplyClass> RefineThrottle(const ErrorReport& error,
                                         Duration wait) {
  if (FirstMatch(kSizeWording, error, wait) ||
      AsksForMoreThanLimit(error.message)) {
    return kTooLarge;
  }
  const std::optional<Duration> window = NamedWindow(error);
  if (window && *window < 24h) return kRateLimited;
  // A budget can be daily too, but "per day" counts requests or tokens.
  if (!Matches(error.message, "per day") &&
      SaysOutOfMoney(error.message, wait)) {
    return kSpendCap;
  }
  if (window) return kDailyQuota;
  return FirstMatch(kCapacityWording, error, wait);
}

std::optional<ReplyClass> Refine(ReplyClass base, const ErrorReport& error,
                                 Duration wait) {
  if (base == kRateLimited) return RefineThrottle(error, wait);
  if (base == kSpendCap || base == kTooLarge) return base;
  if (base == kFatalError &&
      (Matches(error.message, kEchoes) || Matches(error.codes, kEchoes))) {
    return base;
  }
  if (FirstMatch(kSizeWording, error, wait)) return kTooLarge;
  if (base == kFatalError) {
    if (SaysOutOfMoney(error.message, wait)) return kSpendCap;
    if (FirstMatch(kLooseSizeWording, error, wait)) return kTooLarge;
    if (error.status != 0) return base;
  }
  return FirstMatch(kCapacityWording, error, wait);
}

}  // namespace

ReplyClass ClassOfStatus(int status) {
  switch (status) {
    case 402:
      return kSpendCap;
    case 413:
      return kTooLarge;
    case 429:
      return kRateLimited;
    case 503:
    case 529:
      return kOverloaded;
    case 408:
    case 409:
      return kRetryableError;
    default:
      if (status < 200 || status >= 500) return kRetryableError;
      return status < 300 ? kOk : kFatalError;
  }
}

Verdict Classify(const ErrorReport& error, Duration wait,
                 std::span<const ErrorRule> own_rules) {
  const ReplyClass base = BaseClass(error, wait);
  std::optional<ReplyClass> found = FirstMatch(own_rules, error, wait);
  if (!found) found = FirstMatch(kDecisiveCodes, error, wait);
  if (!found) found = Refine(base, error, wait);
  constexpr std::string_view kRateLimit = "rate limit*|throttl*";
  return {.reply_class = found.value_or(base),
          .explained = found || Matches(error.codes, kRateLimit) ||
                       Matches(error.message, kRateLimit),
          .this_request_only =
              found == kSpendCap && Matches(error.message, kPriceOfOneRequest)};
}

}  // namespace limiter::internal
