// A saved reply's lines, and each as a Retry-After, a time, a URL and a
// pattern.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "limiter/bodies/reply_saved.h"
#include "limiter/headers/pattern.h"
#include "limiter/headers/reader.h"
#include "limiter/headers/retry_after.h"
#include "tests/fuzz/checks.h"

namespace limiter {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const absl::Time now = absl::FromUnixSeconds(1'798'891'200);
  const auto signal = internal::ReadSavedReply(input, ProviderFor(input), now);
  if (signal.ok()) RequireSane(*signal);

  std::string_view rest = input;
  for (int lines = 0; lines < 4 && !rest.empty(); ++lines) {
    std::string_view value = internal::TakeUntil(rest, '\n');
    const std::string_view name = internal::TakeUntil(value, ':');
    internal::Matches(value, name);
    ProviderForUrl(value);
    ParseRfc3339(internal::Trim(value)).IgnoreError();
    const absl::StatusOr<RetryAfter> strict = ParseRetryAfter(value, now);
    if (strict.ok() && strict->wait_seconds < 1'000'000'000 &&
        value.size() <= HeaderReader::kMaxValue) {
      Require(ReadHeaders(429, {{"Retry-After", value}}, {}, now).wait ==
                  std::chrono::seconds(strict->wait_seconds),
              "the strict parser and the limiter agree on a valid value");
    }
  }
  return 0;
}

}  // namespace limiter
