// Retry-After, strictly by RFC 9110, sections 5.6.7 and 10.2.3.

#ifndef LIMITER_HEADERS_RETRY_AFTER_H_
#define LIMITER_HEADERS_RETRY_AFTER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace limiter {

struct RetryAfter {
  enum class Kind : uint8_t { kDelaySeconds, kHttpDate };

  Kind kind = Kind::kDelaySeconds;
  // Rounded up, and zero for a past date. Saturates at the largest int64_t.
  int64_t wait_seconds = 0;
  // The time that the value names, which may be past or infinite.
  absl::Time target = absl::UnixEpoch();
};

// Reads whole seconds or any of the three date forms, measured from `now`: the
// reply's Date if it has one. Anything else is InvalidArgument, with the cause.
absl::StatusOr<RetryAfter> ParseRetryAfter(std::string_view value,
                                           absl::Time now);

// Reads an RFC 3339 time, which must have a UTC offset.
absl::StatusOr<absl::Time> ParseRfc3339(std::string_view text);

}  // namespace limiter

#endif  // LIMITER_HEADERS_RETRY_AFTER_H_
