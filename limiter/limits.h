// What a provider counts, and how much of it is allowed.

#ifndef LIMITER_LIMITS_H_
#define LIMITER_LIMITS_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "limiter/clock.h"

namespace limiter {

enum class Dimension : uint8_t {
  kRequests,
  kTokens,
  kInputTokens,
  kOutputTokens
};

inline constexpr std::array kDimensions = {
    Dimension::kRequests, Dimension::kTokens, Dimension::kInputTokens,
    Dimension::kOutputTokens};

// "requests", "tokens", "input_tokens" or "output_tokens".
std::string_view Name(Dimension dimension);

// One value for each dimension.
template <typename T>
struct PerDimension {
  T requests{};
  T tokens{};
  T input_tokens{};
  T output_tokens{};

  constexpr T& operator[](Dimension d) { return this->*Member(d); }
  constexpr const T& operator[](Dimension d) const { return this->*Member(d); }
  friend bool operator==(const PerDimension&, const PerDimension&) = default;

 private:
  static constexpr T PerDimension::* Member(Dimension d) {
    switch (d) {
      case Dimension::kRequests:
        return &PerDimension::requests;
      case Dimension::kTokens:
        return &PerDimension::tokens;
      case Dimension::kInputTokens:
        return &PerDimension::input_tokens;
      default:
        return &PerDimension::output_tokens;
    }
  }
};

enum class Enforcement : uint8_t {
  // A rolling window until the provider's profile or headers show refill.
  kAutomatic,
  // Refilled continuously, up to a burst.
  kBucket,
  // Never more than the amount in any interval as long as the window.
  kRollingWindow,
};

// The largest limit, burst or token count accepted anywhere: above a day at
// 10^12 a minute, and low enough that sums of them cannot overflow.
inline constexpr int64_t kMaxAmount = (int64_t{1} << 51) - 1;

// `amount` of `dimension` per `window`.
struct Limit {
  Dimension dimension = Dimension::kRequests;
  int64_t amount = 0;
  Duration window = std::chrono::minutes(1);  // From 1 ms to 366 days.
  Enforcement enforcement = Enforcement::kAutomatic;
  // The most that a bucket holds; `amount` if absent. Requires kBucket.
  std::optional<int64_t> burst = std::nullopt;

  // The most that it admits at once.
  int64_t capacity() const { return burst.value_or(amount); }

  friend bool operator==(const Limit&, const Limit&) = default;
};

// InvalidArgument, naming the value, unless a limiter can enforce `limit`.
absl::Status Validate(const Limit& limit);

// For example "60000 tokens per minute".
std::string ToString(const Limit& limit);

}  // namespace limiter

#endif  // LIMITER_LIMITS_H_
