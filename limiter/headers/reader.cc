#include "limiter/headers/reader.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>

#include "absl/time/clock.h"
#include "limiter/headers/prose.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using internal::WallClock;
using internal::When;
using Source = WaitHint::Source;

constexpr size_t kMaxName = 96;

// Whether a header could be one that is read, by its first three letters. Most
// of a reply's headers cost no more than this.
bool MayMatter(std::string_view name) {
  constexpr std::string_view kStarts[] = {"x-r", "ant", "dat", "ret", "rat",
                                          "x-m", "x-s", "x-a", "age", "llm"};
  if (name.size() < 3) return false;
  const auto key = [](std::string_view text) {
    return static_cast<uint8_t>(text[0]) << 16 |
           static_cast<uint8_t>(text[1]) << 8 | static_cast<uint8_t>(text[2]) |
           0x202020;
  };
  bool found = false;
#pragma GCC unroll 16
  for (const std::string_view start : kStarts) found |= key(start) == key(name);
  return found;
}

// `name` in lower case. Eight bytes at a time, which compilers do in one step.
std::string_view Lower(std::string_view name,
                       std::array<char, kMaxName>& buffer) {
  constexpr size_t kStep = 8;
  if (name.size() < kStep) {
    std::ranges::transform(name, buffer.begin(), internal::ToLower);
  } else {
    for (size_t next = 0; next < name.size(); next += kStep) {
      const size_t at = std::min(next, name.size() - kStep);
      std::array<char, kStep> bytes;
      std::memcpy(bytes.data(), &name[at], kStep);
      for (char& c : bytes) c = internal::ToLower(c);
      std::memcpy(&buffer[at], bytes.data(), kStep);
    }
  }
  return {buffer.data(), name.size()};
}

// Records a hint, unless one before it gave a positive wait.
void Offer(const WaitHint& hint, const std::optional<When>& when, WallClock now,
           Signal& signal) {
  if (!when) {
    if (!signal.invalid_hint) signal.invalid_hint = hint;
  } else if (signal.wait <= 0s) {
    const Duration wait = internal::Until(*when, now);
    if (signal.wait < wait) {
      signal.wait = wait;
      signal.hint = hint;
    }
  }
}

// It may be any text, even a key that the server echoed, and it is logged. So
// one that is long enough for that is kept only as far as it reads like a time.
WaitHint InvalidHint(Source source, std::string_view text) {
  constexpr size_t kShorterThanAKey = 12;
  constexpr std::string_view kCut = "...";
  const std::string_view kept = internal::TimeLikePrefix(text);
  if (text.size() <= kShorterThanAKey || kept == text) {
    return {source, text, /*conforming=*/false};
  }
  std::array<char, WaitHint::kMaxText> shown;
  size_t size = kept.copy(shown.data(), shown.size() - kCut.size());
  size += kCut.copy(&shown[size], kCut.size());
  return {source, {shown.data(), size}, /*conforming=*/false};
}

// The spent limit that takes longest to come back.
std::optional<Dimension> Exhausted(const PerDimension<LimitReport>& limits) {
  std::optional<Dimension> found;
  for (const Dimension dimension : kDimensions) {
    if (limits[dimension].remaining == 0 &&
        (!found || limits[dimension].reset >= limits[*found].reset)) {
      found = dimension;
    }
  }
  return found;
}

// Works out which limit a throttle hit. Headers decide only where the error is
// silent, because the limit that was hit need not be among them.
void LocateLimit(const ErrorReport& error, Signal& signal) {
  const std::optional<Duration> window = internal::NamedWindow(error);
  signal.hit = internal::NamedDimension(error);
  const std::optional<int64_t> amount = internal::NamedAmount(error);
  if (signal.hit && window && amount > 0 && amount <= kMaxAmount) {
    signal.stated_limit = {*signal.hit, *amount, *window};
  }
  if (signal.reply_class == ReplyClass::kTooLarge) {
    if (!window) signal.hit.reset();  // A context window is no quota.
    return;
  }
  if (!signal.hit) signal.hit = Exhausted(signal.limits);
  if (!signal.hit) return;
  signal.explained = true;
  const LimitReport& report = signal.limits[*signal.hit];
  if (!window && report.remaining == 0 && report.window >= 24h) {
    signal.reply_class = ReplyClass::kDailyQuota;
  }
}

// Sets when a daily quota lifts, never sooner than the server's hint.
void TimeDailyQuota(ReplyRules::DailyReset reset, WallClock now,
                    Signal& signal) {
  if (reset == ReplyRules::DailyReset::kContinuous) return;
  if (const auto fixed = internal::NextDailyReset(reset, now)) {
    signal.lifts_in = internal::Until(*fixed, now);
  }
  if (signal.hit && signal.limits[*signal.hit].remaining == 0) {
    LimitReport& report = signal.limits[*signal.hit];
    if (signal.lifts_in && !report.window) report.window = 24h;
    if (report.window >= 24h && report.reset > 0s &&
        (signal.lifts_in || signal.wait <= 0s)) {
      signal.lifts_in = report.reset;
    }
  }
  if (signal.lifts_in) signal.lifts_in = std::max(signal.lifts_in, signal.wait);
}

void ApplyError(const ErrorReport& error, const ReplyRules& rules,
                WallClock now, Signal& signal) {
  if (!error.retry_delay.empty()) {
    const std::optional<Duration> delay =
        internal::ParseDelay(error.retry_delay);
    Offer(delay ? WaitHint(Source::kBodyField, error.retry_delay)
                : InvalidHint(Source::kBodyField, error.retry_delay),
          delay, now, signal);
  }
  if (const auto wait = internal::FindWait(error.message)) {
    Offer(WaitHint(Source::kBodyProse, wait->text), wait->duration, now,
          signal);
  }
  const internal::Verdict verdict =
      internal::Classify(error, signal.wait.value_or(0s), rules.errors);
  signal.reply_class = verdict.reply_class;
  signal.explained = verdict.explained;
  signal.this_request_only = verdict.this_request_only;

  using enum ReplyClass;
  if (signal.reply_class == kRateLimited || signal.reply_class == kDailyQuota ||
      signal.reply_class == kTooLarge) {
    LocateLimit(error, signal);
  }
  if (signal.reply_class == kDailyQuota) {
    TimeDailyQuota(rules.daily_reset, now, signal);
  } else if (signal.reply_class == kSpendCap) {
    if (const auto date = internal::FindUtcDate(error.message)) {
      signal.lifts_in = internal::Until(*date, now);
    }
  }
}

}  // namespace

void HeaderReader::Start(int status) {
  status_ = status;
  should_retry_.reset();
  cached_ = false;
  date_.Assign("");
  error_type_.Assign("");
  hints_.fill(std::nullopt);
  limits_.Clear();
}

void HeaderReader::AddLine(std::string_view line) {
  if (internal::Is(line.substr(0, 5), "http/")) {
    internal::TakeUntil(line, ' ');
    line = internal::Trim(line);
    const int64_t status = internal::TakeInteger(line).value_or(0);
    Start(status <= 999 ? static_cast<int>(status) : 0);
  } else {
    const std::string_view name = internal::TakeUntil(line, ':');
    Add(name, line);
  }
}

[[gnu::flatten]] void HeaderReader::Add(std::string_view name,
                                        std::string_view value) {
  if (!MayMatter(name) || name.size() > kMaxName || value.size() > kMaxValue) {
    return;
  }
  std::array<char, kMaxName> lower;
  name = Lower(name, lower);
  value = internal::Trim(value);

  if (name == "date") {
    date_.Assign(value);
  } else if (name == "retry-after") {
    AddHint(Source::kRetryAfter, value);
  } else if (name == "retry-after-ms") {
    AddHint(Source::kRetryAfterMs, value);
  } else if (name == "x-ms-retry-after-ms") {
    AddHint(Source::kMsRetryAfterMs, value);
  } else if (name == "x-should-retry") {
    if (internal::Is(value, "true")) should_retry_ = true;
    if (internal::Is(value, "false")) should_retry_ = false;
  } else if (name == "x-amzn-errortype") {
    error_type_.Assign(internal::TakeUntil(value, ':'));
  } else if (name == "age") {
    cached_ = internal::TakeInteger(value) > 0;
  } else {
    if (rules_.reset_is_wait && name == "x-ratelimit-reset") {
      AddHint(Source::kRateLimitReset, value);
    }
    limits_.Add(name, value, [this] { return Received(); });
  }
}

void HeaderReader::AddHint(Source source, std::string_view value) {
  const auto now = [this] { return Received(); };
  std::optional<When> when;
  bool fractional = false;
  if (source == Source::kRetryAfter) {
    when = internal::ParseDecimal(value, 1s);
    fractional = value.find('.') != value.npos;
    if (!when) when = internal::ParseHttpDate(value, now).time;
  } else if (source == Source::kRateLimitReset) {
    when = internal::ParseReset(value, now);
  } else {
    when = internal::ParseDecimal(value, 1ms);
  }
  // Of repeated headers, the longer wait satisfies both.
  std::optional<Hint>& slot = hints_[static_cast<size_t>(source)];
  if (!slot || slot->when < when) {
    slot = {when ? WaitHint(source, value, !fractional)
                 : InvalidHint(source, value),
            when};
  }
}

absl::Time HeaderReader::Received() const {
  return received_ ? *received_ : absl::Now();
}

Signal HeaderReader::Conclude(const ErrorReport* error) const {
  std::optional<absl::Time> origin;
  const auto now = [&] {
    const auto received = [this] { return Received(); };
    if (!origin) origin = internal::ParseHttpDate(date_.view(), received).time;
    if (!origin) origin = received();
    return *origin;
  };
  Signal signal = {.status = status_, .should_retry = should_retry_};
  // A cache repeats the counts of some earlier call.
  if (!cached_) signal.limits = limits_.Tightest(rules_, now);
  for (const std::optional<Hint>& hint : hints_) {
    if (hint) Offer(hint->written, hint->when, now, signal);
  }
  const bool success = internal::ClassOfStatus(status_) == ReplyClass::kOk;
  if (success && error == nullptr) return signal;

  ErrorReport report = error != nullptr ? *error : ErrorReport();
  // A gateway may pass on its upstream's 429 as a failure of its own.
  const bool wrapped = status_ >= 500 && report.status == 429;
  if (!success && status_ != 0 && !wrapped) report.status = status_;
  if (error == nullptr && status_ == 0) report.status = 500;
  if (internal::ClassOfStatus(report.status) == ReplyClass::kOk) {
    report.status = 0;
  }
  if (report.codes.empty()) report.codes = error_type_.view();
  for (std::string_view* text :
       {&report.codes, &report.message, &report.quota, &report.retry_delay}) {
    *text = text->substr(0, ErrorReport::kMaxText);
  }
  ApplyError(report, rules_, now, signal);
  return signal;
}

}  // namespace limiter
