#include "limiter/signal.h"

#include <array>
#include <cstddef>

namespace limiter {

std::string_view Name(ReplyClass reply_class) {
  constexpr std::array<std::string_view, kReplyClasses> kNames = {
      "ok",        "rate_limited", "daily_quota",     "spend_cap",
      "too_large", "overloaded",   "retryable_error", "fatal_error"};
  return kNames[static_cast<size_t>(reply_class)];
}

}  // namespace limiter
