// What an error says, apart from how it was encoded, and which class that is.

#ifndef LIMITER_HEADERS_ERROR_H_
#define LIMITER_HEADERS_ERROR_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "limiter/clock.h"
#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter {

// ReplyReader fills this in from a body. Fill it in yourself if an SDK has
// already decoded the error. Never put generated text in it.
struct ErrorReport {
  // Only this many bytes of each text are read.
  static constexpr size_t kMaxText = 4096;

  // The HTTP status that the error gives itself, as it may inside a 200.
  int status = 0;
  // Its code, type, reason and the like, one a line.
  std::string_view codes = {};
  std::string_view message = {};
  // A field that gives a wait, in seconds or with units.
  std::string_view retry_delay = {};
  // The name and size of the exceeded quota, from fields of their own.
  std::string_view quota = {};
  std::optional<int64_t> quota_value = std::nullopt;
};

namespace internal {

// The class of a reply that says nothing but `status`.
ReplyClass ClassOfStatus(int status);

struct Verdict {
  ReplyClass reply_class = ReplyClass::kFatalError;
  bool explained = false;
  bool this_request_only = false;
};

// `error.status` is the status in force, or 0 for an error inside a success
// that gives none. `wait` is the reply's hint, or zero.
Verdict Classify(const ErrorReport& error, Duration wait,
                 std::span<const ErrorRule> own_rules);

}  // namespace internal
}  // namespace limiter

#endif  // LIMITER_HEADERS_ERROR_H_
