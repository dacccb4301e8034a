// Internal: the one way to check that a value is in range.

#ifndef LIMITER_RANGE_H_
#define LIMITER_RANGE_H_

#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace limiter::internal {

// InvalidArgument, naming the value, unless it is from `least` to `most`. NaN
// is in no range.
template <typename T>
absl::Status InRange(const char* name, T value, std::type_identity_t<T> least,
                     std::type_identity_t<T> most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " is ", value, "; it must be from ", least, " to ", most));
}

}  // namespace limiter::internal

#endif  // LIMITER_RANGE_H_
