// What differs between providers, as data.

#ifndef LIMITER_PROVIDER_H_
#define LIMITER_PROVIDER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/charging.h"
#include "limiter/clock.h"
#include "limiter/limits.h"
#include "limiter/signal.h"

namespace limiter {

// Gives a class to the errors that meet every condition that is set.
//
// A pattern is phrases joined by `|` (any of) and, more loosely, `&` (all of).
// A phrase matches whole words, in any letter case and however they are joined:
// "per day" is found in "PerDay" and "per_day". A final `*` allows any ending.
struct ErrorRule {
  int status = 0;
  std::string_view code = {};     // A pattern for its code, type or reason.
  std::string_view wording = {};  // A pattern for its message.
  std::string_view unless = {};   // A pattern that its message must lack.
  // Bounds on its wait hint; no hint counts as zero.
  Duration min_wait = Duration::zero();
  Duration max_wait = kForever;

  ReplyClass reply_class = ReplyClass::kFatalError;
};

// Where a provider's replies depart from the general rules.
struct ReplyRules {
  enum class DailyReset : uint8_t {
    kUnknown,
    kContinuous,
    kUtcMidnight,
    kPacificMidnight,
  };

  // Tried in order, before the general rules.
  std::span<const ErrorRule> errors = {};
  DailyReset daily_reset = DailyReset::kUnknown;
  // Its request headers describe a day without saying so.
  bool requests_are_daily = false;
  // Its x-ratelimit-reset is a wait hint.
  bool reset_is_wait = false;
  // A request names a deployment, so the reply's model cannot be checked.
  bool model_is_alias = false;
};

// How a call proves who sends it.
struct Auth {
  // The environment variable that holds the key by convention, if there is one.
  // Send its value only to a URL for which IsHostOf() is true.
  std::string_view key_variable = {};
  // The key is sent as "`header`: `prefix`KEY".
  std::string_view header = "Authorization";
  std::string_view prefix = "Bearer ";
  // A header that every call must carry, if the name is not empty.
  std::string_view version_header = {};
  std::string_view version = {};
};

// A provider's profile. Copy a built-in one to change it, or fill in your own;
// what its views refer to must outlive every use. The default profile reads
// replies by the generic rules and charges what a call really used.
struct Provider {
  std::string_view name = "default";
  // Its domains, in lower case; subdomains are included. "{region}" stands for
  // a cloud region, such as us-east-1.
  std::array<std::string_view, 4> hosts = {};
  Auth auth = {};

  // How its limits refill; kAutomatic where that is not known.
  Enforcement enforcement = Enforcement::kAutomatic;
  Charging charging = {};
  // Set if the per-minute request limit is also judged in slices this long.
  std::optional<Duration> request_slice = std::nullopt;
  // Remaining tokens in its headers are rounded to a multiple of this.
  int64_t token_rounding = 1;

  ReplyRules replies = {};
};

// Every built-in profile.
std::span<const Provider> Providers();

// The built-in profile called `name`, in any letter case. The error lists them.
absl::StatusOr<Provider> FindProvider(std::string_view name);

// The profile for the host of `url`, or the "generic" one.
Provider ProviderForUrl(std::string_view url);

// Whether `url` is at one of the provider's hosts. False for a URL that parsers
// could disagree on, such as one with a user name or an escape in its host.
bool IsHostOf(const Provider& provider, std::string_view url);

}  // namespace limiter

#endif  // LIMITER_PROVIDER_H_
