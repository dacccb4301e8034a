// The units that the accounting works in.

#ifndef LIMITER_BUCKET_AMOUNTS_H_
#define LIMITER_BUCKET_AMOUNTS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "limiter/clock.h"
#include "limiter/limits.h"

namespace limiter::internal {

using Amounts = PerDimension<int64_t>;

// Running totals may wrap around; differences between them stay right.
constexpr int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) +
                              static_cast<uint64_t>(b));
}
constexpr int64_t WrappingSub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) -
                              static_cast<uint64_t>(b));
}

inline double Real(int64_t amount) { return static_cast<double>(amount); }

// Rounds down, and saturates at kMaxAmount either way.
inline int64_t Whole(double amount) {
  const double most = Real(kMaxAmount);
  return static_cast<int64_t>(std::floor(std::clamp(amount, -most, most)));
}

// When a charge was booked. `order` tells apart charges of the same instant.
struct Stamp {
  Instant time;
  uint64_t order = 0;
};

}  // namespace limiter::internal

namespace limiter {

constexpr internal::Amounts operator+(const internal::Amounts& a,
                                      const internal::Amounts& b) {
  using internal::WrappingAdd;
  return {WrappingAdd(a.requests, b.requests), WrappingAdd(a.tokens, b.tokens),
          WrappingAdd(a.input_tokens, b.input_tokens),
          WrappingAdd(a.output_tokens, b.output_tokens)};
}

constexpr internal::Amounts operator-(const internal::Amounts& a,
                                      const internal::Amounts& b) {
  using internal::WrappingSub;
  return {WrappingSub(a.requests, b.requests), WrappingSub(a.tokens, b.tokens),
          WrappingSub(a.input_tokens, b.input_tokens),
          WrappingSub(a.output_tokens, b.output_tokens)};
}

}  // namespace limiter

#endif  // LIMITER_BUCKET_AMOUNTS_H_
