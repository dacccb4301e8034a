#include "limiter/signal.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace limiter {

std::string_view Name(ReplyClass reply_class) {
  constexpr std::array<std::string_view, kReplyClasses> kNames = {
      "ok",        "rate_limited", "daily_quota",     "spend_cap",
      "too_large", "overloaded",   "retryable_error", "fatal_error"};
  return kNames[static_cast<size_t>(reply_class)];
}

WaitHint::WaitHint(Source source, std::string_view text, bool conforming)
    : source_(source),
      conforming_(conforming),
      size_(static_cast<uint8_t>(std::min(text.size(), kMaxText))) {
  std::ranges::transform(text.substr(0, size_), text_.begin(),
                         [](char c) { return c >= ' ' && c <= '~' ? c : '?'; });
}

std::string_view Name(WaitHint::Source source) {
  constexpr std::array<std::string_view, 6> kNames = {
      "retry-after-ms",    "x-ms-retry-after-ms", "retry-after",
      "x-ratelimit-reset", "body field",          "body prose"};
  return kNames[static_cast<size_t>(source)];
}

}  // namespace limiter
