#include "limiter/cli/explanation.h"

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"

namespace limiter::cli {
namespace {

using namespace std::chrono_literals;
using enum ReplyClass;

constexpr std::array<std::string_view, kReplyClasses> kMeanings = {
    "the request was served",
    "your own limit, on a window shorter than a day",
    "your own limit for the day",
    "the account's money or plan has run out",
    "this request can never pass unchanged",
    "the provider is short of capacity; your quota is not the cause",
    "a failure that should pass",
    "a failure that no retry will cure"};

std::string Text(Duration duration) {
  if (duration == kForever) return "centuries";
  return duration == 0s ? "0s"
                        : absl::FormatDuration(absl::FromChrono(duration));
}

std::string Text(const WaitHint& hint) {
  return absl::StrFormat("%s \"%s\"", Name(hint.source()), hint.text());
}

std::string Text(const LimitReport& report) {
  std::vector<std::string> parts;
  if (report.limit) parts.push_back(absl::StrCat("limit ", *report.limit));
  if (report.window) parts.push_back("window " + Text(*report.window));
  if (report.remaining) {
    parts.push_back(absl::StrCat(*report.remaining, " left"));
  }
  if (report.reset) parts.push_back("resets in " + Text(*report.reset));
  return absl::StrJoin(parts, ", ");
}

std::string BindingLimit(const Signal& signal) {
  if (signal.stated_limit) return ToString(*signal.stated_limit);
  if (signal.hit) return std::string(Name(*signal.hit));
  if (signal.reply_class == kSpendCap) return "the spend cap";
  if (signal.reply_class == kTooLarge) return "the size of one request";
  const bool refused =
      signal.reply_class == kRateLimited || signal.reply_class == kDailyQuota;
  std::string text = refused ? "not stated" : "none was hit";
  std::optional<Dimension> tightest;
  double least = 1;
  for (const Dimension dimension : kDimensions) {
    const LimitReport& report = signal.limits[dimension];
    if (!report.remaining || report.limit <= 0) continue;
    const double share = static_cast<double>(*report.remaining) /
                         static_cast<double>(*report.limit);
    if (share < least) {
      least = share;
      tightest = dimension;
    }
  }
  if (tightest) {
    absl::StrAppendFormat(&text, "; the nearest is %s, with %.3g%% left",
                          Name(*tightest), least * 100);
  }
  return text;
}

std::string Advice(const Signal& signal) {
  const std::string retry =
      signal.wait > 0s ? "Wait at least " + Text(*signal.wait) + ", then retry"
                       : "Retry with exponential backoff";
  switch (signal.reply_class) {
    case kOk:
      return "Carry on.";
    case kRateLimited:
      return retry + ", and send more slowly.";
    case kDailyQuota:
      if (signal.lifts_in) {
        return "Hold all calls for " + Text(*signal.lifts_in) +
               ", until the quota resets.";
      }
      return signal.wait > 0s
                 ? retry + "; expect little more today."
                 : "Hold all calls, and try one now and then until it passes.";
    case kSpendCap:
      if (signal.this_request_only) {
        return "Do not retry. Lower max_tokens, or add credit.";
      }
      return "Do not retry. Stop all calls, and add credit or raise the cap" +
             (signal.lifts_in ? "; it lifts in " + Text(*signal.lifts_in)
                              : "") +
             ".";
    case kTooLarge:
      return "Do not retry. Shorten the prompt or lower max_tokens; other "
             "calls can go on.";
    case kOverloaded:
    case kRetryableError:
      return retry + "; keep your limits as they are.";
    case kFatalError:
      break;
  }
  return "Do not retry. Correct the request or the key; other calls can go on.";
}

}  // namespace

std::string Explanation(const Signal& signal) {
  std::string text;
  const auto add = [&text](std::string_view label, const std::string& value) {
    absl::StrAppendFormat(&text, "%-15s%s\n", std::string(label) + ":", value);
  };
  add("Meaning",
      absl::StrFormat("%s (HTTP %d): %s", Name(signal.reply_class),
                      signal.status,
                      kMeanings[static_cast<size_t>(signal.reply_class)]));
  add("Binding limit", BindingLimit(signal));
  add("What to do", Advice(signal));
  if (signal.wait && signal.hint) {
    add("Wait hint",
        Text(*signal.wait) + ", from " + Text(*signal.hint) +
            (signal.hint->conforming() ? "" : ", which breaks RFC 9110"));
  }
  if (signal.invalid_hint) add("Invalid hint", Text(*signal.invalid_hint));
  for (const Dimension dimension : kDimensions) {
    const std::string report = Text(signal.limits[dimension]);
    if (!report.empty()) add(Name(dimension), report);
  }
  if (const std::optional<Usage>& usage = signal.usage) {
    add("Usage",
        absl::StrFormat("%d input tokens (%d from cache), %d output",
                        usage->input_tokens, usage->cached_input_tokens,
                        usage->output_tokens));
  }
  if (signal.body == BodyState::kTruncated) add("Body", "empty or cut short");
  if (signal.body == BodyState::kUnparseable) {
    add("Body", "not JSON or an event stream");
  }
  return text;
}

std::string ExplanationJson(const Signal& signal) {
  nlohmann::ordered_json json = {{"class", Name(signal.reply_class)},
                                 {"wait_ms", nullptr}};
  if (signal.wait) json["wait_ms"] = *signal.wait / 1ms;
  for (const Dimension dimension : kDimensions) {
    const LimitReport& report = signal.limits[dimension];
    const auto add = [&](const char* name, int64_t value) {
      json["limits"][std::string(Name(dimension))][name] = value;
    };
    if (report.limit) add("limit", *report.limit);
    if (report.remaining) add("remaining", *report.remaining);
    if (report.reset) add("reset_ms", *report.reset / 1ms);
    if (report.window) add("window_s", *report.window / 1s);
  }
  if (const std::optional<Usage>& usage = signal.usage) {
    json["usage"] = {{"input", usage->input_tokens},
                     {"output", usage->output_tokens},
                     {"cached_input", usage->cached_input_tokens}};
  }
  return json.dump() + '\n';
}

}  // namespace limiter::cli
