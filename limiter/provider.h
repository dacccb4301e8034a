// What differs between providers, as data.

#ifndef LIMITER_PROVIDER_H_
#define LIMITER_PROVIDER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/charging.h"
#include "limiter/clock.h"
#include "limiter/limits.h"

namespace limiter {

// A provider's profile. Copy a built-in one to change it, or fill in your own;
// what its views refer to must outlive every use. The default profile reads
// replies by the generic rules and charges what a call really used.
struct Provider {
  std::string_view name = "default";

  // How its limits refill; kAutomatic where that is not known.
  Enforcement enforcement = Enforcement::kAutomatic;
  Charging charging = {};
  // Set if the per-minute request limit is also judged in slices this long.
  std::optional<Duration> request_slice = std::nullopt;
  // Remaining tokens in its headers are rounded to a multiple of this.
  int64_t token_rounding = 1;
};

// The built-in profile called `name`, in any letter case. The error lists them.
absl::StatusOr<Provider> FindProvider(std::string_view name);

// The profile for the host of `url`, or the "generic" one.
Provider ProviderForUrl(std::string_view url);

}  // namespace limiter

#endif  // LIMITER_PROVIDER_H_
