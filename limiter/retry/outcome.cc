#include "limiter/retry/outcome.h"

#include <array>
#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace limiter {
namespace {

struct Wording {
  std::string_view name;
  const char* message;
};

const Wording& WordingOf(Delivery delivery) {
  static constexpr auto kWordings = std::to_array<Wording>({
      {"not_sent", "not sent"},
      {"unknown", "sent, with no reply"},
      {"truncated", "the reply broke off"},
      {"replied", "the server replied"},
  });
  return kWordings[static_cast<size_t>(delivery)];
}

const Wording& WordingOf(Stop stop) {
  static constexpr auto kWordings = std::to_array<Wording>({
      {"succeeded", "it succeeded"},
      {"not_retryable", "trying again cannot help"},
      {"spend_cap", "a spend cap is never retried"},
      {"output_used", "part of the reply was already delivered"},
      {"outcome_unknown",
       "the server may have served it, and repeat_unknown is not set"},
      {"unexplained",
       "the server gives no reason or wait, and no other call succeeds"},
      {"out_of_retries", "no retries are left"},
      {"out_of_budget", "the shared retry budget is spent"},
      {"wait_too_long", "the server's wait is longer than longest_wait"},
      {"deadline", "it cannot finish by its deadline"},
      {"cancelled", "it was cancelled"},
      {"refused", "the limiter refused it"},
  });
  return kWordings[static_cast<size_t>(stop)];
}

absl::StatusCode CodeOf(const Signal& signal) {
  using enum absl::StatusCode;
  switch (signal.reply_class) {
    case ReplyClass::kRateLimited:
    case ReplyClass::kDailyQuota:
      return kResourceExhausted;
    case ReplyClass::kSpendCap:
      return kFailedPrecondition;
    case ReplyClass::kTooLarge:
      return kOutOfRange;
    case ReplyClass::kFatalError:
      if (signal.status == 401) return kUnauthenticated;
      if (signal.status == 403) return kPermissionDenied;
      return signal.status == 404 ? kNotFound : kInvalidArgument;
    default:
      return kUnavailable;
  }
}

absl::Status CauseOf(const Outcome& outcome) {
  std::string text = WordingOf(outcome.delivery).message;
  if (outcome.delivery != Delivery::kReplied) {
    return {outcome.error.ok() ? absl::StatusCode::kUnavailable
                               : outcome.error.code(),
            absl::StrCat(text, " (", outcome.error.message(), ")")};
  }
  const Signal& signal = outcome.signal;
  absl::StrAppend(&text, " ", std::string(Name(signal.reply_class)));
  if (signal.status != 0) absl::StrAppend(&text, " (HTTP ", signal.status, ")");
  if (signal.wait > Duration::zero()) {
    absl::StrAppend(&text, " and asked to wait ",
                    absl::FormatDuration(absl::FromChrono(*signal.wait)));
  }
  return {CodeOf(signal), text};
}

}  // namespace

std::string_view Name(Delivery delivery) { return WordingOf(delivery).name; }
std::string_view Name(Stop stop) { return WordingOf(stop).name; }

absl::Status CallReport::ToStatus() const {
  if (stop == Stop::kSucceeded) return absl::OkStatus();
  // With no attempt, `last` can only hold an error in the call's arguments.
  if (attempts == 0 && !last.error.ok()) return last.error;

  const absl::Status cause = CauseOf(last);
  absl::Status why(stop == Stop::kDeadline ? absl::StatusCode::kDeadlineExceeded
                   : stop == Stop::kCancelled ? absl::StatusCode::kCancelled
                                              : cause.code(),
                   WordingOf(stop).message);
  if (refusal) why = refusal->ToStatus();
  if (attempts == 0) {
    return {why.code(), absl::StrCat("not sent: ", why.message())};
  }
  return {why.code(),
          absl::StrCat(
              cause.message(), "; stopped after ", attempts,
              attempts == 1 ? " attempt: " : " attempts: ", why.message())};
}

}  // namespace limiter
