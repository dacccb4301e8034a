#include "limiter/sandbox/errors.h"

#include <array>
#include <chrono>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "limiter/sandbox/events.h"

namespace limiter::sandbox {
namespace {

using absl::StrCat;
using absl::Substitute;
using Verdict = sim::Reply::Verdict;

struct Wording {
  int status;
  const char* type;
  const char* message = "";
  const char* code = nullptr;  // OpenAI's and Azure's.
};
using Wordings = std::array<Wording, 8>;  // By Problem.

constexpr Wordings kOpenAi = {{
    {400, "invalid_request_error"},
    {401, "invalid_request_error", "", "invalid_api_key"},
    {404, "invalid_request_error", "", "unknown_url"},
    {429, "rate_limit_error", "Too many requests.", "rate_limit_exceeded"},
    {429, "tokens", "", "rate_limit_exceeded"},
    {429, "insufficient_quota",
     "You exceeded your current quota, please check your plan and billing "
     "details.",
     "insufficient_quota"},
    {500, "server_error", "The server had an error processing your request."},
    {503, "server_error", "The server is overloaded.", "server_is_overloaded"},
}};
constexpr Wordings kAnthropic = {{
    {400, "invalid_request_error"},
    {401, "authentication_error"},
    {404, "not_found_error"},
    {429, "rate_limit_error"},
    {413, "request_too_large", "Request exceeds the maximum allowed size."},
    {429, "rate_limit_error", "You have reached your API usage limits."},
    {500, "api_error", "Internal server error"},
    {529, "overloaded_error", "Overloaded"},
}};
constexpr Wordings kGemini = {{
    {400, "INVALID_ARGUMENT"},
    {400, "INVALID_ARGUMENT",
     "API key not valid. Please pass a valid API key."},
    {404, "NOT_FOUND"},
    {429, "RESOURCE_EXHAUSTED"},
    {429, "RESOURCE_EXHAUSTED"},
    {429, "RESOURCE_EXHAUSTED",
     "Your project has exceeded its monthly spending cap."},
    {500, "INTERNAL", "An internal error has occurred."},
    {503, "UNAVAILABLE", "The model is overloaded. Please try again later."},
}};
constexpr Wordings kBedrock = {{
    {400, "ValidationException"},
    {403, "AccessDeniedException"},
    {404, "UnknownOperationException"},
    {429, "ThrottlingException"},
    {400, "ValidationException", "Input is too long for requested model."},
    {402, "PaymentRequiredException", "The account's budget is used up."},
    {500, "InternalServerException", "The server had an error."},
    {503, "ServiceUnavailableException", "The service is unavailable."},
}};

Wording WordingOf(Dialect dialect, Problem problem) {
  const Wordings& wordings = dialect == Dialect::kAnthropic ? kAnthropic
                             : dialect == Dialect::kGemini  ? kGemini
                             : dialect == Dialect::kBedrock ? kBedrock
                                                            : kOpenAi;
  return wordings[static_cast<size_t>(problem)];
}

// `details` is JSON, or empty for none.
std::string Body(Dialect dialect, const Wording& wording,
                 const std::string& details = "") {
  const std::string more = details.empty() ? "" : R"(,"details":)" + details;
  switch (dialect) {
    case Dialect::kAnthropic:
      return Substitute(
          R"({"type":"error","error":{"type":"$0","message":"$1"$2},)"
          R"("request_id":"req_sandbox"})",
          wording.type, wording.message, more);
    case Dialect::kGemini:
      return Substitute(
          R"({"error":{"code":$0,"message":"$1","status":"$2"$3}})",
          wording.status, wording.message, wording.type, more);
    case Dialect::kBedrock:
      return Substitute(R"({"message":"$0"})", wording.message);
    default:
      return Substitute(
          R"({"error":{"message":"$0","type":"$1","param":null,"code":$2}})",
          wording.message, wording.type,
          wording.code == nullptr ? "null" : StrCat("\"", wording.code, "\""));
  }
}

HttpReply Reply(Dialect dialect, Wording wording, const std::string& message,
                const std::string& details = "") {
  if (!message.empty()) wording.message = message.c_str();
  HttpReply reply{.status = wording.status,
                  .headers = {{"content-type", "application/json"}},
                  .parts = {{.bytes = Body(dialect, wording, details)}}};
  if (dialect == Dialect::kBedrock) {
    reply.headers.emplace_back("x-amzn-ErrorType", wording.type);
  }
  return reply;
}

// The limit that a call met, in the terms that messages use.
struct Hit {
  explicit Hit(const sim::Reply& refusal)
      : quota(refusal.hit.quota),
        wait(ToSeconds(
            std::chrono::ceil<std::chrono::milliseconds>(refusal.wait))) {}

  sim::Quota quota;
  double wait;
  bool requests = quota.unit == sim::Unit::kRequests;
  bool daily = quota.window > std::chrono::minutes(1);
  const char* kind = requests ? "requests" : "tokens";
};

HttpReply OpenAiRefusal(const Call& call, const sim::Reply& refusal) {
  const Hit hit(refusal);
  Wording wording = WordingOf(Dialect::kOpenAi, Problem::kRateLimit);
  wording.type = hit.kind;
  wording.status = refusal.status;
  const std::string limit =
      Substitute("$0 on $1 per $2 ($3P$4): Limit $5", call.model, hit.kind,
                 hit.daily ? "day" : "min", hit.requests ? "R" : "T",
                 hit.daily ? "D" : "M", hit.quota.amount);
  return Reply(
      Dialect::kOpenAi, wording,
      refusal.verdict == Verdict::kTooLarge
          ? Substitute("Request too large for $0, Requested $1.", limit,
                       refusal.requested)
          : absl::StrFormat("Rate limit reached for %s, Used %d, Requested %d. "
                            "Please try again in %.3fs.",
                            limit, hit.quota.amount - refusal.hit.remaining,
                            refusal.requested, hit.wait));
}

HttpReply AzureRefusal(const sim::Reply& refusal) {
  const Duration wait = *sim::RetryAfter(refusal, sim::Telling::kAzureHeaders);
  return Reply(Dialect::kAzure, {429, "rate_limit_error", "", "429"},
               Substitute("Requests have exceeded $0 rate limit of your "
                          "current S0 pricing tier. Please retry after $1 "
                          "seconds.",
                          Hit(refusal).requests ? "call" : "token",
                          wait / std::chrono::seconds(1)));
}

// A prompt above the whole limit gets this too, every time.
HttpReply GeminiRefusal(const Hit& hit) {
  return Reply(
      Dialect::kGemini, WordingOf(Dialect::kGemini, Problem::kRateLimit),
      "You exceeded your current quota, please check your plan and billing "
      "details.",
      absl::StrFormat(
          R"([{"@type":"type.googleapis.com/google.rpc.QuotaFailure",)"
          R"("violations":[{"quotaId":"Generate%sPerModelPer%s",)"
          R"("quotaValue":"%d"}]},)"
          R"({"@type":"type.googleapis.com/google.rpc.RetryInfo",)"
          R"("retryDelay":"%.3fs"}])",
          hit.requests ? "Requests" : "ContentInputTokens",
          hit.daily ? "Day" : "Minute", hit.quota.amount,
          hit.wait > 0 ? hit.wait : 60));
}

std::string AnthropicMessage(const Hit& hit) {
  return Substitute(
      "This request would exceed your organization's rate limit of $0 $1$2 "
      "per $3.",
      hit.quota.amount,
      hit.quota.unit == sim::Unit::kInputTokens    ? "input "
      : hit.quota.unit == sim::Unit::kOutputTokens ? "output "
                                                   : "",
      hit.kind, hit.daily ? "day" : "minute");
}

}  // namespace

HttpReply ErrorReply(Dialect dialect, Problem problem,
                     const std::string& message) {
  const Wording wording = WordingOf(dialect, problem);
  if (dialect == Dialect::kAnthropic && problem == Problem::kSpendCap) {
    return Reply(dialect, wording, message,
                 R"({"error_code":"enforced_spend_limit_reached"})");
  }
  if (dialect == Dialect::kGemini && problem == Problem::kBadKey) {
    return Reply(dialect, wording, "",
                 R"([{"@type":"type.googleapis.com/google.rpc.ErrorInfo",)"
                 R"("reason":"API_KEY_INVALID"}])");
  }
  return Reply(dialect, wording, message);
}

HttpReply RefusalReply(const SandboxOptions& options, const Call& call,
                       const sim::Reply& refusal) {
  const Dialect dialect = options.dialect;
  const Hit hit(refusal);
  const bool too_large = refusal.verdict == Verdict::kTooLarge;
  switch (dialect) {
    case Dialect::kOpenAi:
      if (too_large || options.server.telling < sim::Telling::kRetryAfter) {
        return OpenAiRefusal(call, refusal);
      }
      // The body gives away no more than the headers do.
      return Reply(dialect, {429, "error"}, "Too many requests.");
    case Dialect::kAzure:
      return AzureRefusal(refusal);
    case Dialect::kGemini:
      return GeminiRefusal(hit);
    default:
      if (too_large) return ErrorReply(dialect, Problem::kTooLarge);
      return ErrorReply(
          dialect, Problem::kRateLimit,
          dialect == Dialect::kAnthropic
              ? AnthropicMessage(hit)
              : Substitute("Too many $0$1, please wait before trying again.",
                           hit.kind, hit.daily ? " per day" : ""));
  }
}

std::string StreamError(Dialect dialect, Api api) {
  const Wording wording = WordingOf(dialect, Problem::kOverloaded);
  const std::string body = Body(dialect, wording);
  switch (api) {
    case Api::kResponses:
      return TypedEvent("error",
                        Substitute(R"("code":"$0","message":"$1","param":null)",
                                   wording.code, wording.message));
    case Api::kMessages:
      return "event: error\n" + DataEvent(body);
    case Api::kGenerateContent:
      return body + "\n";  // Not framed as an event.
    case Api::kConverse:
      return AwsException("serviceUnavailableException", body);
    default:
      return DataEvent(body);
  }
}

}  // namespace limiter::sandbox
