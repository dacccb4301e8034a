#include "limiter/sandbox/stats.h"

#include "absl/strings/str_format.h"

namespace limiter::sandbox {

std::string ToJson(const SandboxStats& stats) {
  return absl::StrFormat(
      R"({"served":%d,"broken":%d,"refused":%d,"failed":%d,"rejected":%d,)"
      R"("duplicates":%d,"input_tokens":%d,"output_tokens":%d,)"
      R"("first_accepted_s":%.3f,"last_accepted_s":%.3f,)"
      R"("earliest_possible_s":%.3f})",
      stats.served, stats.broken, stats.refused, stats.failed, stats.rejected,
      stats.duplicates, stats.input_tokens, stats.output_tokens,
      ToSeconds(stats.first_accepted), ToSeconds(stats.last_accepted),
      ToSeconds(stats.earliest_possible));
}

std::string Summary(const SandboxStats& stats) {
  std::string text;
  const auto row = [&](const char* name, int64_t count, bool always = false) {
    if (always || count > 0) {
      absl::StrAppendFormat(&text, "%-32s%12d\n", name, count);
    }
  };
  row("Served", stats.served, true);
  row("Refused, over a limit", stats.refused, true);
  row("Accepted, with a faulty reply", stats.broken);
  row("Failed, by outage or spend cap", stats.failed);
  row("Rejected, bad path, body or key", stats.rejected);
  row("Duplicates accepted", stats.duplicates);
  row("Input tokens", stats.input_tokens);
  row("Output tokens", stats.output_tokens);
  if (stats.accepted() > 1) {
    absl::StrAppendFormat(
        &text, "%-32s%10.1f s\n%-32s%10.1f s\n", "First to last accepted",
        ToSeconds(stats.last_accepted - stats.first_accepted),
        "The least that the limits allow",
        ToSeconds(stats.earliest_possible - stats.first_accepted));
  }
  return text;
}

}  // namespace limiter::sandbox
