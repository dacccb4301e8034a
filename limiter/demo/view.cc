#include "limiter/demo/view.h"

#include <chrono>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "limiter/demo/backoff_client.h"
#include "limiter/text.h"

namespace limiter::demo {
namespace {

using absl::StrAppendFormat;
using absl::StrCat;
using absl::StrFormat;
using internal::Grouped;
using Side = State::Side;

// ANSI text attributes.
constexpr const char* kBold = "1";
constexpr const char* kFaint = "2";
constexpr const char* kGreen = "32";
constexpr const char* kYellow = "33";

constexpr int64_t kBarWidth = 32;
constexpr Duration kLineInterval = std::chrono::minutes(1);

std::string MinutesAndSeconds(Duration duration) {
  const int64_t seconds = std::llround(ToSeconds(duration));
  return StrFormat("%d:%02d", seconds / 60, seconds % 60);
}

std::string Repeated(const char* piece, int64_t times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

// How far a side has come, from 0 to 100. It goes by tokens, since a count of
// requests would flatter a side that leaves the large ones for last.
int64_t Percent(const Side& side, const State& state) {
  if (side.input_tokens >= state.input_tokens) return 100;
  return side.input_tokens * 100 / state.input_tokens;
}

std::string Standing(const Side& side, const State& state) {
  return StrFormat("%3d%% sent %5s refused", Percent(side, state),
                   Grouped(side.refused));
}

}  // namespace

std::string View::Progress(const State& state) {
  if (!next_line_) {
    next_line_ = kLineInterval;
    return Introduction(state) + (style_ == Style::kLines ? "" : Bars(state));
  }
  // Wrapping is off meanwhile, or a narrow terminal would scroll.
  if (style_ != Style::kLines)
    return "\033[3A\033[?7l" + Bars(state) + "\033[?7h";
  if (state.elapsed < *next_line_) return "";
  next_line_ = (state.elapsed / kLineInterval + 1) * kLineInterval;
  return StrFormat(
      "  %5s  limiter %s | backoff %s\n", MinutesAndSeconds(state.elapsed),
      Standing(state.limiter, state), Standing(state.backoff, state));
}

std::string View::Result(const State& state) const {
  std::string text = "\n";
  const auto row = [&](const char* name, auto cell) {
    StrAppendFormat(&text, "  %-32s%s%s\n", name,
                    Paint(kGreen, StrFormat("%12s", cell(state.limiter))),
                    Paint(kYellow, StrFormat("%12s", cell(state.backoff))));
  };
  const auto finished = [&](const Side& side) {
    return side.served == state.requests;
  };
  const double earliest = ToSeconds(state.earliest_possible);
  text += Paint(kBold, StrFormat("%46s%12s", "limiter", "backoff")) + "\n";
  row("Requests served", [](const Side& side) { return Grouped(side.served); });
  row("Requests lost",
      [&](const Side& side) { return Grouped(state.requests - side.served); });
  row("Refused with a 429",
      [](const Side& side) { return Grouped(side.refused); });
  row("Last request accepted at",
      [](const Side& side) { return MinutesAndSeconds(side.last_accepted); });
  row("Earliest possible",
      [&](const Side&) { return MinutesAndSeconds(state.earliest_possible); });
  row("Time against the earliest", [&](const Side& side) {
    return finished(side) && earliest > 0
               ? StrFormat("%.3fx", ToSeconds(side.last_accepted) / earliest)
               : "-";
  });
  if (state.elapsed > options_.cut_off) {
    StrAppendFormat(&text, "\n  Requests not served by %s count as lost.",
                    MinutesAndSeconds(options_.cut_off));
  }
  return StrCat(
      text, "\n",
      Paint(kFaint, StrFormat("  %s on the sped-up clock took %.0f s of real "
                              "time.",
                              MinutesAndSeconds(state.elapsed),
                              ToSeconds(state.elapsed) / options_.speed)),
      "\n");
}

std::string View::Introduction(const State& state) const {
  std::string text =
      Paint(kBold,
            "One job, sent twice over HTTP: through the limiter, and "
            "with backoff alone") +
      "\n\n";
  const auto item = [&](const char* name, const std::string& about) {
    StrAppendFormat(&text, "  %s%s\n", Paint(kBold, StrFormat("%-9s", name)),
                    about);
  };
  item("Job",
       StrFormat("%s requests of up to %s tokens, all ready at the start",
                 Grouped(state.requests), Grouped(state.largest_prompt)));
  if (state.rows_left_out > 0) {
    item("", StrFormat("(rows left out as larger than the limit: %s)",
                       Grouped(state.rows_left_out)));
  }
  item("Servers", "two simulated providers on loopback, one for each side");
  item("Quota",
       StrFormat("%s requests and %s tokens a minute, refilled "
                 "continuously",
                 Grouped(kRequestsPerMinute), Grouped(kTokensPerMinute)));
  item("Limiter",
       StrFormat("%d threads; told the quota and how it refills", kThreads));
  item("Backoff",
       StrFormat("%d threads; Retry-After plus jitter that doubles from %g to "
                 "%g s",
                 kThreads, ToSeconds(BackoffClient::kFirstWait),
                 ToSeconds(BackoffClient::kLongestWait)));
  item("Clock", StrFormat("sped up %g times, for senders and servers alike",
                          options_.speed));
  return text + "\n";
}

std::string View::Bars(const State& state) const {
  const auto bar = [&](const char* name, const char* colour, const Side& side) {
    const int64_t filled = Percent(side, state) * kBarWidth / 100;
    return StrFormat("  %-9s%s%s %s\n", name,
                     Paint(colour, Repeated("━", filled)),
                     Paint(kFaint, Repeated("─", kBarWidth - filled)),
                     Standing(side, state));
  };
  return StrCat(
      Paint(kFaint, StrFormat("  %-9s", MinutesAndSeconds(state.elapsed))),
      "\n", bar("limiter", kGreen, state.limiter),
      bar("backoff", kYellow, state.backoff));
}

std::string View::Paint(const char* code, const std::string& text) const {
  if (style_ != Style::kColouredBars) return text;
  return StrCat("\033[", code, "m", text, "\033[0m");
}

}  // namespace limiter::demo
