#include "limiter/job/progress.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "limiter/job/text.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\033[K";

// Fits `text` to a terminal, after as much of a bar as there is room for.
std::string WithBar(const std::string& text, const Tally& tally,
                    size_t columns) {
  constexpr size_t kFrame = 4;  // Brackets, a space and the last column.
  if (columns < text.size() + kFrame + 5) return text.substr(0, columns - 1);
  const size_t width = std::min<size_t>(30, columns - text.size() - kFrame);
  const size_t filled =
      width * (tally.rows - tally.left()) / std::max<int64_t>(tally.rows, 1);
  return absl::StrCat("[", std::string(filled, '#'),
                      std::string(width - filled, '-'), "] ", text);
}

}  // namespace

Progress::Progress(std::ostream& out, std::optional<size_t> columns,
                   Instant start)
    : out_(out),
      columns_(columns),
      start_(start),
      shown_(start),
      last_minute_{{.time = start}} {}

void Progress::Update(const Tally& tally, Instant now) {
  // A log gets a line every five seconds at first, and in the end one a minute.
  const Duration interval =
      columns_ ? 200ms : std::clamp<Duration>((now - start_) / 10, 5s, 1min);
  if (now - shown_ < interval) return;
  shown_ = now;
  last_minute_.push_back({now, tally.succeeded + tally.failed, tally.tokens});
  while (now - last_minute_[1].time >= 1min) last_minute_.pop_front();

  if (columns_) {
    out_ << kEraseLine << WithBar(Describe(tally), tally, *columns_);
  } else {
    out_ << Describe(tally) + '\n';
  }
  out_.flush();
}

std::string Progress::Describe(const Tally& tally) const {
  const Sample& first = last_minute_.front();
  const Sample& last = last_minute_.back();
  // A run begins with a burst, so its pace is judged from its second half.
  const Sample& paced =
      *std::find_if(last_minute_.rbegin(), last_minute_.rend() - 1,
                    [&](const Sample& sample) {
                      return sample.time - start_ <= (last.time - start_) / 2;
                    });
  const double minutes = std::max(1.0, ToSeconds(last.time - first.time) / 60);
  const auto tokens = static_cast<double>(last.tokens - first.tokens);

  std::string text =
      absl::StrCat(Grouped(tally.rows - tally.left()), "/", Grouped(tally.rows),
                   tally.all_read ? " rows" : "+ rows");
  if (tally.failed > 0) text += ", " + Grouped(tally.failed) + " failed";
  text += ", " + Grouped(std::llround(tokens / minutes));
  if (tally.tokens_per_minute_limit > 0) {
    text += "/" + Grouped(tally.tokens_per_minute_limit);
  }
  text += " tokens/min, " + Count(tally.throttles, "429");
  if (tally.faults > 0) text += ", " + Count(tally.faults, "fault");
  if (tally.paused_for > 0s) {
    text += ", paused for " + Roughly(tally.paused_for);
  } else if (tally.all_read && last.rows > paced.rows) {
    const double left = ToSeconds(last.time - paced.time) *
                        static_cast<double>(tally.left()) /
                        static_cast<double>(last.rows - paced.rows);
    text += ", " + Roughly(FromSeconds(left)) + " left";
  }
  return text;
}

void Progress::Note(const std::string& text) {
  if (columns_) out_ << kEraseLine;
  out_ << text + '\n' << std::flush;
}

void Progress::Summarize(const Tally& tally, Instant now) {
  std::string rows = absl::StrCat(
      tally.all_read ? "" : "At least ", Count(tally.rows, "row"), ": ",
      Grouped(tally.earlier + tally.succeeded), " succeeded");
  if (tally.earlier > 0) {
    rows += " (" + Grouped(tally.earlier) + " in earlier runs)";
  }
  rows += ", " + Grouped(tally.failed) + " failed";
  if (tally.left() > 0) rows += ", " + Grouped(tally.left()) + " left";
  Note(absl::StrCat(rows, ". ", Count(tally.tokens, "token"), " in ",
                    Roughly(now - start_), ", ", Count(tally.throttles, "429"),
                    ", ", Count(tally.faults, "other fault"), "."));
  if (tally.unknown_outcomes > 0) {
    Note(Count(tally.unknown_outcomes, "attempt") +
         " had an unknown outcome, and may have been billed too.");
  }
  if (tally.other_model > 0) {
    Note("Another model than the one asked for answered " +
         Count(tally.other_model, "row") + ".");
  }
}

std::optional<size_t> TerminalColumns(int descriptor) {
  winsize size = {};
  const char* const kind = std::getenv("TERM");
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 ||
      (kind != nullptr && std::string_view(kind) == "dumb")) {
    return std::nullopt;
  }
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace limiter::job
