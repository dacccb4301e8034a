#include "limiter/headers/error.h"

#include <chrono>
#include <string>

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
             "billing error|billing hard limit|billing limit|billing not|"
             "billing disabled|billing required|budget exceeded|"
             "budget exhausted|blocked api access|payment required|"
             "insufficient user quota",
     .reply_class = kSpendCap},
    {.status = 429, .code = "billing", .reply_class = kSpendCap},
    {.status = 403, .code = "billing", .reply_class = kSpendCap},
    {.code = "context length|context window|context exceeded|context size|"
             "too large|too long|above max length|max tokens per request",
     .reply_class = kTooLarge},
    {.code = "overloaded|capacity exceeded|capacity exhausted|no capacity|"
             "queue exceeded|resource unavailable",
     .reply_class = kOverloaded},
    {.code = "model not ready|model timeout|model stream error",
     .reply_class = kRetryableError},
};

// Providers' own rules, known by their wording when a gateway passes them on.
constexpr ErrorRule kSignatures[] = {
    {.wording = "quota exceeded for metric & limit 0",
     .reply_class = kSpendCap},
    {.wording = "token rate limit & pricing tier",
     .min_wait = 24h,
     .max_wait = 24h,
     .reply_class = kTooLarge},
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
    {.code = "invalid|authentication|permission|content filter|content policy",
     .reply_class = kFatalError},
    {.wording = "server error|server had an error|internal error|timeout|"
                "timed out|connection|try again|retry",
     .reply_class = kRetryableError},
};

// A thing, and what one sentence says of it. Keeping the two apart lets a few
// words cover the many ways in which servers put them together.
struct Claim {
  std::string_view subject;
  std::string_view predicate = {};
  std::string_view unless = {};
};

constexpr std::string_view kIsSpent =
    "reach*|exceed*|exhaust*|hit|hitting|surpass*|passed|crossed|"
    "went past|gone past|went over|gone over|is over|used up|fully used|"
    "used all|spent all|consumed all|depleted|run out|ran out|limited to|"
    "suspended";
constexpr std::string_view kIsTooBig =
    "exceed*|surpass*|too long|too large|too big|longer than|larger than|"
    "greater than|bigger than|less than|above the|over the|past the|beyond|"
    "not fit|doesn t fit|won t fit|overflow*|up to|at most";

constexpr Claim kSizeClaims[] = {
    {"request too large|request is too large|entity too large|"
     "payload too large|request too big|request is too big|maximum context|"
     "context length exceeded|context window exceeded|too large for model"},
    {"context length|context window|context size|context limit|model length|"
     "input token count|payload size|request body|request size",
     kIsTooBig, "rate limit*|quota|per min*"},
    {"prompt|input", "too long|too large|too big", "took|taking|wait*|name"},
    {"single request", "more than|exceed*"},
};

// Throttles use these words too, so they count only where nothing is throttled.
constexpr std::string_view kNotAboutSize =
    "quota|thinking|schema|name|description";
constexpr Claim kLooseSizeClaims[] = {
    {"prompt*|input*|messages|conversation|context|total tokens & "
     "token*|length",
     kIsTooBig, kNotAboutSize},
    {"prompt has|prompt contains|input has|input contains & token*",
     "maximum|limit"},
    {"too many & tokens|text bytes", {}, kNotAboutSize},
    {"reduce the length|reduce the input|maximum prompt length|"
     "max new tokens must|model token limit|range of input length|"
     "tokens per request|expected max length"},
};

// Wording never outranks a wait hint, and a mention of billing or credits is
// not enough: throttles advertise both, and a false spend cap stops every call.
constexpr std::string_view kNotAboutMoney =
    "not a|were charged|was charged|were used|were consumed|were deducted|"
    "thinking|budget tokens|retry budget|request budget|request rate|"
    "spend rate|spend based|gemini exception|vertex*";
constexpr Claim kMoneyClaims[] = {
    {"insufficient quota|out of credit*|out of funds|no credit*|"
     "no remaining credit*|no more credit*|no prepaid|enough credit*|"
     "have any credits|requires more credits|over budget|billing hard limit|"
     "payment required|trial has expired|trial has ended|"
     "subscription has expired",
     {},
     kNotAboutMoney},
    {"credits|credit balance|account balance|your balance|funds|budget|"
     "spend|spending|credit limit|hard limit|key limit|limit on this key|"
     "limit for this key|api usage limit*|monthly|weekly|per month|calls month",
     kIsSpent, kNotAboutMoney},
    {"balance|credit*|funds|wallet",
     "too low|insufficient|not enough|negative|is empty|zero|is 0|are gone|"
     "depleted|exhausted",
     kNotAboutMoney},
    {"account|subscription|payment|invoice*",
     "unpaid|overdue|past due|arrears"},
    {"billing", "not active|inactive|disabled|not enabled|to be enabled"},
    // OpenAI's sentence, wrapped by a gateway. Gemini's is a throttle.
    {"exceeded your current quota", "openai", kNotAboutMoney},
};

// A throttle may be a "usage limit" that clears soon; a 400 is not.
constexpr Claim kLooseMoneyClaims[] = {{"usage limit*|usage cap", kIsSpent}};

constexpr std::string_view kOwnLimit =
    "your capacity|your plan|your limit|your key|your account|your traffic|"
    "you are at|provisioned|rate limit reached|limits are|quota";
constexpr Claim kCapacityClaims[] = {
    {"overloaded|temporarily unable|too busy|"
     "sufficient resources|processing too many requests"},
    {"demand|traffic|load",
     "high|higher|heavy|peak|surge|spike|unusual*|excessive", kOwnLimit},
    {"at capacity|over capacity|no capacity|out of capacity|"
     "insufficient capacity|tier capacity",
     {},
     kOwnLimit},
    {"capacity", "exceeded|exhausted|is full|unavailable|not have|not enough",
     kOwnLimit},
    {"queue", "full|maximum", kOwnLimit},
    {"server*|service|model*|engine|system|backend|gpu*",
     "busy|saturated|congested|under pressure", kOwnLimit},
    {"resource*", "unavailable"},
    {"deployments", "no available|no healthy|no deployments|cooldown"},
    {"no healthy deployment"},
    {"upstream", "rate limited|rate limiting", "your key|your account"},
};

// Vertex's shared pool. With "has been" or a quota, the caller's own limit.
constexpr ErrorRule kSharedPool[] = {
    {.wording = "resource exhausted|resources exhausted|"
                "resources are exhausted & later",
     .unless = "quota|exceeded the provisioned|rate limit exceeded|"
               "has been exhausted",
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

bool Says(std::string_view message, std::span<const Claim> claims) {
  while (!message.empty()) {
    const std::string_view statement = TakeStatement(message);
    for (const auto& [subject, predicate, unless] : claims) {
      if (Matches(statement, subject) && Matches(statement, predicate) &&
          !FindPhrase(statement, unless)) {
        return true;
      }
    }
  }
  return false;
}

std::optional<ReplyClass> Overload(const ErrorReport& error, Duration wait) {
  if (Says(error.message, kCapacityClaims)) return kOverloaded;
  return FirstMatch(kSharedPool, error, wait);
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
  if (Says(error.message, kSizeClaims) || AsksForMoreThanLimit(error.message)) {
    return kTooLarge;
  }
  const std::optional<Duration> window = NamedWindow(error);
  if (window && *window < 24h) return kRateLimited;
  // A budget can be daily too, but "per day" counts requests or tokens.
  if (wait <= 0s && !Matches(error.message, "per day") &&
      Says(error.message, kMoneyClaims)) {
    return kSpendCap;
  }
  if (window) return kDailyQuota;
  return Overload(error, wait);
}

std::optional<ReplyClass> Refine(ReplyClass base, const ErrorReport& error,
                                 Duration wait) {
  if (base == kRateLimited) return RefineThrottle(error, wait);
  if (base == kSpendCap || base == kTooLarge) return base;
  if (base == kFatalError &&
      (Matches(error.message, kEchoes) || Matches(error.codes, kEchoes))) {
    return base;
  }
  if (Says(error.message, kSizeClaims)) return kTooLarge;
  if (base == kFatalError) {
    if (wait <= 0s &&
        (Says(error.message, kMoneyClaims) ||
         (error.status != 0 && Says(error.message, kLooseMoneyClaims)))) {
      return kSpendCap;
    }
    if (Says(error.message, kLooseSizeClaims)) return kTooLarge;
    if (error.status != 0) return base;
  }
  return Overload(error, wait);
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
  if (!found) found = FirstMatch(kSignatures, error, wait);
  // A refusal of the request itself may quote the request.
  if (!found && base != kFatalError) {
    const std::string quoted = QuotedCodes(error.message);
    found = FirstMatch(kDecisiveCodes, {.codes = quoted}, wait);
  }
  if (!found) found = Refine(base, error, wait);
  constexpr std::string_view kRateLimit = "rate limit*|throttl*";
  return {.reply_class = found.value_or(base),
          .explained = found || Matches(error.codes, kRateLimit) ||
                       Matches(error.message, kRateLimit),
          .this_request_only =
              found == kSpendCap && Matches(error.message, kPriceOfOneRequest)};
}

}  // namespace limiter::internal
