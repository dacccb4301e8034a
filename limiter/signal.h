// What a reply means, in the same terms for every provider.

#ifndef LIMITER_SIGNAL_H_
#define LIMITER_SIGNAL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/limits.h"

namespace limiter {

enum class ReplyClass : uint8_t {
  kOk,              // Served, with no error in the body or stream.
  kRateLimited,     // The caller's own limit, on a window shorter than a day.
  kDailyQuota,      // The caller's own limit, on a day window.
  kSpendCap,        // Money or plan; needs a person or a new billing period.
  kTooLarge,        // This request can never pass unchanged.
  kOverloaded,      // The provider's capacity, not the caller's limit.
  kRetryableError,  // Any other passing failure.
  kFatalError,      // Anything else.
};
inline constexpr int kReplyClasses = 8;

// "ok", "rate_limited", "daily_quota" and so on.
std::string_view Name(ReplyClass reply_class);

// What the headers say of one dimension, as of when the request arrived. Counts
// are from 0 to kMaxAmount and durations are not negative.
struct LimitReport {
  std::optional<int64_t> limit = std::nullopt;
  std::optional<int64_t> remaining = std::nullopt;
  // Until the limit is whole again.
  std::optional<Duration> reset = std::nullopt;
  // Only where stated or known; a minute is the usual one.
  std::optional<Duration> window = std::nullopt;

  friend bool operator==(const LimitReport&, const LimitReport&) = default;
};

// One reply. Holds no prompt, generated text or key.
struct Signal {
  ReplyClass reply_class = ReplyClass::kOk;
  // The HTTP status, or 0 if there was none.
  int status = 0;
  // How long the server asked to wait, uncapped. Zero for a past date.
  std::optional<Duration> wait = std::nullopt;
  PerDimension<LimitReport> limits = {};
  // The dimension that a refusal names.
  std::optional<Dimension> hit = std::nullopt;
  // For a daily quota or spend cap that lifts at a known time: until then.
  std::optional<Duration> lifts_in = std::nullopt;
  // A spend cap that concerns this request's price; cheaper ones may pass.
  bool this_request_only = false;
  // Another model answered than the one that was asked for.
  bool other_model = false;
  std::optional<Usage> usage = std::nullopt;
};

}  // namespace limiter

#endif  // LIMITER_SIGNAL_H_
