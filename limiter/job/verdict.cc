#include "limiter/job/verdict.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "limiter/job/text.h"

namespace limiter::job {
namespace {

using Kind = Verdict::Kind;

// Gemini and xAI reject a key with a 400.
bool MentionsTheKey(const std::string& body) {
  const std::string lower = absl::AsciiStrToLower(body.substr(0, 4096));
  return absl::StrContains(lower, "api key") ||
         absl::StrContains(lower, "api_key");
}

bool IsWebPage(const Response& response) {
  const auto start = absl::StripLeadingAsciiWhitespace(response.body);
  return absl::StartsWithIgnoreCase(start, "<!doctype html") ||
         absl::StartsWithIgnoreCase(start, "<html");
}

bool MayBeTheWrongPlace(const Response& response) {
  const int status = response.http_status;
  return status / 100 == 3 || status == 403 || status == 404 || status == 405 ||
         status == 410 || (status == 400 && MentionsTheKey(response.body)) ||
         IsWebPage(response);
}

Verdict Make(Kind kind, std::string_view code, std::string message) {
  return {kind, RowError{std::string(code), std::move(message)}};
}

Verdict JudgeReply(const Response& response) {
  const Signal& signal = response.report.last.signal;
  const std::string_view code = Name(signal.reply_class);
  const std::string answer = absl::StrCat("HTTP ", response.http_status);
  if (signal.reply_class == ReplyClass::kSpendCap &&
      !signal.this_request_only) {
    return Make(Kind::kStop, code,
                absl::StrCat("the account has reached a spend cap or has no "
                             "credit (",
                             answer, ")"));
  }
  if (response.http_status == 401) {
    return Make(Kind::kStop, code,
                "the server rejected the key, or wants one (HTTP 401); see "
                "--api-key-env and --provider");
  }
  const bool suspect = signal.reply_class == ReplyClass::kFatalError &&
                       MayBeTheWrongPlace(response);
  return Make(suspect ? Kind::kSuspect : Kind::kFailed, code,
              "the server answered " + answer);
}

}  // namespace

Verdict Judge(const Response& response) {
  const CallReport& report = response.report;
  if (response.ok()) {
    // A site that answers every path would otherwise finish the job for good.
    if (!IsWebPage(response)) return {};
    return Make(Kind::kSuspect, "not_an_api",
                "the server answered with a web page");
  }
  std::string cause(response.status.message());
  if (report.stop == Stop::kCancelled) {
    return Make(Kind::kUnfinished, Name(report.stop), cause);
  }
  if (report.refusal) {
    const Refusal::Reason reason = report.refusal->reason;
    const bool own_fault = reason == Refusal::Reason::kNeverFits ||
                           reason == Refusal::Reason::kInvalid;
    return Make(own_fault ? Kind::kFailed : Kind::kStop, Name(reason), cause);
  }
  if (report.attempts == 0) return Make(Kind::kFailed, "invalid_row", cause);
  if (const Signal& signal = report.last.signal;
      report.stop == Stop::kWaitTooLong && signal.wait) {
    const bool daily = signal.reply_class == ReplyClass::kDailyQuota;
    cause =
        absl::StrCat(daily ? "the daily quota is used up, and " : "",
                     "the server asks for a wait of ", Roughly(*signal.wait));
  }
  if (report.stop == Stop::kWaitTooLong ||
      report.last.delivery == Delivery::kNotSent) {
    return Make(Kind::kStop, Name(report.stop), cause);
  }
  if (report.last.delivery == Delivery::kReplied) return JudgeReply(response);
  return Make(Kind::kFailed, Name(report.stop), cause);
}

}  // namespace limiter::job
