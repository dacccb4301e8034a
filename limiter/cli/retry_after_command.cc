#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "limiter/cli/command.h"
#include "limiter/headers/retry_after.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::string value;
  std::optional<std::string> now;
};

// RFC 3339 cannot write a year after 9999.
std::string JsonTime(absl::Time time) {
  const absl::TimeZone utc = absl::UTCTimeZone();
  if (absl::ToCivilYear(time, utc).year() > 9999) return "null";
  return absl::FormatTime("\"%E4Y-%m-%dT%H:%M:%E*SZ\"", time, utc);
}

int Run(const Flags& flags) {
  const absl::StatusOr<absl::Time> now =
      flags.now ? ParseRfc3339(*flags.now)
                : absl::FromUnixMillis(absl::ToUnixMillis(absl::Now()));
  if (!now.ok()) return Fail(now.status());
  const absl::StatusOr<RetryAfter> parsed = ParseRetryAfter(flags.value, *now);
  if (!parsed.ok()) {
    std::cerr << "INVALID_RETRY_AFTER: " << parsed.status().message() << '\n';
    return kExitUsage;
  }
  std::cout << absl::StreamFormat(
      R"({"kind": "%s", "wait_seconds": %d, "target_utc": %s, )"
      R"("action": "inspect_only_no_sleep_no_request"})"
      "\n",
      parsed->kind == RetryAfter::Kind::kHttpDate ? "http-date"
                                                  : "delay-seconds",
      parsed->wait_seconds, JsonTime(parsed->target));
  return 0;
}

}  // namespace

void AddRetryAfterCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = AddCommand(
      app, "retry-after", "Read a Retry-After value strictly, by RFC 9110",
      "limiter retry-after 'Sat, 24 Oct 2026 00:02:00 GMT' "
      "--now 2026-10-24T00:00:00Z",
      [flags] { return Run(*flags); });
  command.add_option("VALUE", flags->value, "Whole seconds, or an HTTP date")
      ->required();
  command
      .add_option(
          "--now", flags->now,
          "The time to measure from, in RFC 3339; the clock's if absent")
      ->type_name("DATE");
}

}  // namespace limiter::cli
