// Durations and dates as servers write them. Nothing here allocates, and a
// value too large to hold saturates.

#ifndef LIMITER_HEADERS_TIMES_H_
#define LIMITER_HEADERS_TIMES_H_

#include <optional>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "limiter/clock.h"
#include "limiter/provider.h"

namespace limiter::internal {

// Gives the wall time. Called only when the answer depends on it.
using WallClock = absl::FunctionRef<absl::Time()>;

// A delay, or a time that becomes one once the reply's Date is known.
using When = std::variant<Duration, absl::Time>;

// Rounded up to a millisecond, and zero for a past time.
Duration Until(const When& when, WallClock now);

// All of `text` as a count of `unit`, such as "12" or "1.5".
std::optional<Duration> ParseDecimal(std::string_view text, Duration unit);

// A duration with units from the front of `text`, such as "2m59.56s" or
// "1 minute and 30 seconds".
std::optional<Duration> TakeDuration(std::string_view& text);

// The same for a count in words, such as "a minute" or "thirty seconds".
std::optional<Duration> TakeDurationInWords(std::string_view& text);

// All of `text` as a duration with units, or as seconds.
std::optional<Duration> ParseDelay(std::string_view text);

struct ParsedDate {
  std::optional<absl::Time> time = std::nullopt;
  std::string_view fault = {};  // Why there is no time.
};
ParsedDate ParseHttpDate(std::string_view text, WallClock now);
ParsedDate ParseTimestamp(std::string_view text);  // RFC 3339.

// The first date in `prose` like "2027-02-01 at 00:00 UTC".
std::optional<absl::Time> FindUtcDate(std::string_view prose);

// The value of a reset header: a delay, a Unix time in seconds or milliseconds,
// or a date.
std::optional<When> ParseReset(std::string_view text, WallClock now);

// What precedes the first word of `text` that has no place in a date.
std::string_view TimeLikePrefix(std::string_view text);

// When a daily quota is next cleared, if that is at a fixed time.
std::optional<absl::Time> NextDailyReset(ReplyRules::DailyReset reset,
                                         WallClock now);

}  // namespace limiter::internal

#endif  // LIMITER_HEADERS_TIMES_H_
