// What a reply means, in the same terms for every provider.

#ifndef LIMITER_SIGNAL_H_
#define LIMITER_SIGNAL_H_

#include <array>
#include <cstddef>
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

// A request to wait, as the server wrote it.
class WaitHint {
 public:
  // In order of precedence: the first with a positive wait is obeyed.
  enum class Source : uint8_t {
    kRetryAfterMs,
    kMsRetryAfterMs,
    kRetryAfter,
    kRateLimitReset,  // Only where the provider documents it as a wait.
    kBodyField,
    kBodyProse,
  };
  static constexpr size_t kMaxText = 45;

  WaitHint(Source source, std::string_view text, bool conforming = true);

  Source source() const { return source_; }
  // The first kMaxText bytes, with '?' for any that is not printable ASCII. An
  // invalid hint that could hold a key ends in "..." in its place.
  std::string_view text() const { return {text_.data(), size_}; }
  // False if it is invalid, or is a fractional Retry-After, which RFC 9110
  // forbids and the official SDKs honour.
  bool conforming() const { return conforming_; }

  friend bool operator==(const WaitHint&, const WaitHint&) = default;

 private:
  Source source_;
  bool conforming_;
  uint8_t size_;
  std::array<char, kMaxText> text_{};
};

// The header's name in lower case, "body field" or "body prose".
std::string_view Name(WaitHint::Source source);

enum class BodyState : uint8_t {
  kUnread,       // Only the status and headers were read.
  kWhole,        // Complete JSON, or an event stream that reached its end.
  kTruncated,    // Empty, or cut short. Any usage is only the usage so far.
  kUnparseable,  // Not JSON or an event stream, or past a limit.
};

// One reply. Holds no prompt, generated text or key.
struct Signal {
  ReplyClass reply_class = ReplyClass::kOk;
  // The HTTP status, or 0 if there was none.
  int status = 0;
  // How long the server asked to wait, uncapped. Zero for a past date.
  std::optional<Duration> wait = std::nullopt;
  // Where `wait` came from.
  std::optional<WaitHint> hint = std::nullopt;
  // The first hint that was ignored because it is invalid.
  std::optional<WaitHint> invalid_hint = std::nullopt;
  // The x-should-retry header.
  std::optional<bool> should_retry = std::nullopt;
  PerDimension<LimitReport> limits = {};
  // A refusal says which kind of limit it is. False for a bare 429.
  bool explained = false;
  // The dimension that a refusal names.
  std::optional<Dimension> hit = std::nullopt;
  // The limit that was hit, if the error body gives its amount and window.
  std::optional<Limit> stated_limit = std::nullopt;
  // For a daily quota or spend cap that lifts at a known time: until then.
  std::optional<Duration> lifts_in = std::nullopt;
  // A spend cap that concerns this request's price; cheaper ones may pass.
  bool this_request_only = false;
  // Another model answered than the one that was asked for.
  bool other_model = false;
  std::optional<Usage> usage = std::nullopt;
  BodyState body = BodyState::kUnread;

  friend bool operator==(const Signal&, const Signal&) = default;
};

}  // namespace limiter

#endif  // LIMITER_SIGNAL_H_
