#include "limiter/headers/retry_after.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "limiter/headers/times.h"
#include "limiter/text.h"

namespace limiter {
namespace {

absl::Status Invalid(std::string_view value, std::string_view fault) {
  return absl::InvalidArgumentError(
      absl::StrCat(internal::Shown(value), ": ", std::string(fault)));
}

}  // namespace

absl::StatusOr<RetryAfter> ParseRetryAfter(std::string_view value,
                                           absl::Time now) {
  std::string_view rest = value;
  // Only spaces and tabs may surround a field value.
  internal::TakeWhile(rest, [](char c) { return c == ' ' || c == '\t'; });
  rest = rest.substr(0, rest.find_last_not_of(" \t") + 1);

  if (rest.empty()) return Invalid(value, "it is empty");
  if (rest[0] == '-') return Invalid(value, "a delay cannot be negative");
  if (const std::optional<int64_t> seconds = internal::TakeInteger(rest)) {
    if (!rest.empty()) {
      return Invalid(value, "a delay must be whole seconds, in digits alone");
    }
    return RetryAfter{RetryAfter::Kind::kDelaySeconds, *seconds,
                      now + absl::Seconds(*seconds)};
  }
  const internal::ParsedDate date =
      internal::ParseHttpDate(rest, [now] { return now; });
  if (!date.time) return Invalid(value, date.fault);
  const absl::Duration left = std::max(*date.time - now, absl::ZeroDuration());
  return RetryAfter{RetryAfter::Kind::kHttpDate,
                    absl::ToInt64Seconds(absl::Ceil(left, absl::Seconds(1))),
                    *date.time};
}

absl::StatusOr<absl::Time> ParseRfc3339(std::string_view text) {
  const internal::ParsedDate date = internal::ParseTimestamp(text);
  if (!date.time) return Invalid(text, date.fault);
  return *date.time;
}

}  // namespace limiter
