#include "limiter/sim/reply.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace limiter::sim {
namespace {

using std::chrono::ceil;
using std::chrono::milliseconds;
using std::chrono::seconds;

struct Names {
  std::string_view limit, remaining, reset;
};

// Both by Unit. OpenAI and Azure have no headers for input and output.
constexpr std::array<Names, 2> kOpenAiNames = {{
    {"x-ratelimit-limit-requests", "x-ratelimit-remaining-requests",
     "x-ratelimit-reset-requests"},
    {"x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens",
     "x-ratelimit-reset-tokens"},
}};
constexpr std::array<Names, 4> kAnthropicNames = {{
    {"anthropic-ratelimit-requests-limit",
     "anthropic-ratelimit-requests-remaining",
     "anthropic-ratelimit-requests-reset"},
    {"anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining",
     "anthropic-ratelimit-tokens-reset"},
    {"anthropic-ratelimit-input-tokens-limit",
     "anthropic-ratelimit-input-tokens-remaining",
     "anthropic-ratelimit-input-tokens-reset"},
    {"anthropic-ratelimit-output-tokens-limit",
     "anthropic-ratelimit-output-tokens-remaining",
     "anthropic-ratelimit-output-tokens-reset"},
}};

// As Go prints a duration, in whole milliseconds: 8ms, 8.64s, 6m0s.
std::string GoDuration(Duration duration) {
  const int64_t ms = ceil<milliseconds>(duration).count();
  if (ms > 0 && ms < 1000) return absl::StrCat(ms, "ms");
  std::string text;
  if (ms >= 3'600'000) absl::StrAppend(&text, ms / 3'600'000, "h");
  if (ms >= 60'000) absl::StrAppend(&text, ms / 60'000 % 60, "m");
  absl::StrAppend(&text, ms / 1000 % 60);
  if (ms % 1000 != 0) {
    absl::StrAppend(&text, ".", absl::Dec(ms % 1000, absl::kZeroPad3));
    while (text.back() == '0') text.pop_back();
  }
  text += 's';
  return text;
}

std::string WholeSeconds(Duration duration) {
  return absl::StrCat(ceil<seconds>(duration).count());
}

void AddGroup(const Names& names, int64_t limit, int64_t remaining,
              std::string reset, Headers& headers) {
  headers.emplace_back(names.limit, absl::StrCat(limit));
  headers.emplace_back(names.remaining, absl::StrCat(remaining));
  headers.emplace_back(names.reset, std::move(reset));
}

void AddOpenAiGroups(const Reply& reply, bool azure, Headers& headers) {
  for (const Reading& reading : reply.readings) {
    const auto unit = static_cast<size_t>(reading.quota.unit);
    if (unit >= kOpenAiNames.size()) continue;
    AddGroup(kOpenAiNames[unit], reading.quota.amount, reading.remaining,
             (azure ? WholeSeconds : GoDuration)(reading.until_full), headers);
  }
}

void AddAnthropicGroups(const Reply& reply, absl::Time start,
                        Headers& headers) {
  const auto date = [&](const char* format, Duration since_start) {
    return absl::FormatTime(format, start + absl::FromChrono(since_start),
                            absl::UTCTimeZone());
  };
  const auto add = [&](const Reading& reading) {
    const int64_t step = reading.quota.unit == Unit::kRequests ? 1 : 1000;
    // The reset was fixed on arrival, so a slow reply's can precede its Date.
    const Duration full = reply.arrived + reading.until_full;
    AddGroup(kAnthropicNames[static_cast<size_t>(reading.quota.unit)],
             reading.quota.amount, (reading.remaining + step / 2) / step * step,
             date("%Y-%m-%dT%H:%M:%SZ", ceil<seconds>(full)), headers);
  };
  headers.emplace_back("date", date("%a, %d %b %Y %H:%M:%S GMT", reply.leaves));

  // With no combined limit, the combined headers hold input plus output.
  Reading sum = {.quota = {.unit = Unit::kTokens}};
  int parts = 0;
  bool combined = false;
  for (const Reading& reading : reply.readings) {
    add(reading);
    combined |= reading.quota.unit == Unit::kTokens;
    if (reading.quota.unit < Unit::kInputTokens) continue;
    ++parts;
    sum.quota.amount += reading.quota.amount;
    sum.remaining += reading.remaining;
    sum.until_full = std::max(sum.until_full, reading.until_full);
  }
  if (parts == 2 && !combined) add(sum);
}

}  // namespace

std::optional<Duration> RetryAfter(const Reply& reply, Telling telling) {
  if (reply.verdict == Reply::Verdict::kAccepted ||
      telling == Telling::kNothing) {
    return std::nullopt;
  }
  if (reply.verdict != Reply::Verdict::kTooLarge) {
    return ceil<seconds>(reply.wait);
  }
  if (telling == Telling::kAzureHeaders) return std::chrono::hours(24);
  return std::nullopt;
}

Headers HeadersOf(const Reply& reply, const ServerOptions& server) {
  Headers headers;
  const bool azure = server.telling == Telling::kAzureHeaders;
  if (server.telling == Telling::kAnthropicHeaders) {
    headers.reserve(14);
    AddAnthropicGroups(reply, server.date, headers);
  } else if (azure || server.telling == Telling::kOpenAiHeaders) {
    headers.reserve(8);
    AddOpenAiGroups(reply, azure, headers);
  }
  if (const std::optional<Duration> wait = RetryAfter(reply, server.telling)) {
    headers.emplace_back("retry-after", WholeSeconds(*wait));
    if (azure && reply.verdict != Reply::Verdict::kTooLarge) {
      headers.emplace_back(
          "retry-after-ms",
          absl::StrCat(ceil<milliseconds>(reply.wait).count()));
    }
  }
  return headers;
}

}  // namespace limiter::sim
