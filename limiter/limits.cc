#include "limiter/limits.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;

std::string WindowName(Duration window) {
  if (window == 1s) return "second";
  if (window == 1min) return "minute";
  if (window == 1h) return "hour";
  if (window == 24h) return "day";
  return absl::FormatDuration(absl::FromChrono(window));
}

}  // namespace

std::string_view Name(Dimension dimension) {
  return PerDimension<std::string_view>{"requests", "tokens", "input_tokens",
                                        "output_tokens"}[dimension];
}

absl::Status Validate(const Limit& limit) {
  const auto invalid = [&](const auto&... why) {
    return absl::InvalidArgumentError(
        absl::StrCat("limit of ", ToString(limit), ": ", why...));
  };
  if (limit.amount < 1 || limit.amount > kMaxAmount) {
    return invalid("the amount must be from 1 to ", kMaxAmount,
                   "; leave a limit out if there is none");
  }
  if (limit.window < 1ms || limit.window > 366 * 24h) {
    return invalid("the window must be from 1 ms to 366 days");
  }
  if (!limit.burst) return absl::OkStatus();
  if (*limit.burst < 1 || *limit.burst > kMaxAmount) {
    return invalid("burst is ", *limit.burst, "; it must be from 1 to ",
                   kMaxAmount);
  }
  if (limit.enforcement != Enforcement::kBucket) {
    return invalid("a burst of ", *limit.burst, " needs Enforcement::kBucket");
  }
  return absl::OkStatus();
}

std::string ToString(const Limit& limit) {
  return absl::StrCat(limit.amount, " ", std::string(Name(limit.dimension)),
                      " per ", WindowName(limit.window));
}

}  // namespace limiter
