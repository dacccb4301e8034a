#include "limiter/headers/times.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <tuple>
#include <utility>

#include "limiter/text.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;
namespace chrono = std::chrono;

constexpr std::array<std::string_view, 7> kWeekdays = {
    "Sunday",   "Monday", "Tuesday", "Wednesday",
    "Thursday", "Friday", "Saturday"};
constexpr std::array<std::string_view, 12> kMonths = {
    "Jan", "Feb", "Mar", "Apr", "May", "Jun",
    "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

Duration SaturatingAdd(Duration a, Duration b) {
  return a > kForever - b ? kForever : a + b;
}

struct Decimal {
  int64_t whole = 0;
  std::string_view fraction = {};

  // Exact, rounded up: in floating point, 1.1 s would round up to 1101 ms.
  Duration Times(Duration unit) const {
    int64_t part = 0;
    for (size_t at = fraction.size(); at > 0; --at) {
      part = (part + (fraction[at - 1] - '0') * unit.count() + 9) / 10;
    }
    if (whole > kForever / unit) return kForever;
    return SaturatingAdd(whole * unit, Duration(part));
  }
};

// The digits after a decimal point, if there are any.
std::string_view TakeFraction(std::string_view& text) {
  if (text.size() < 2 || text[0] != '.' || !IsDigit(text[1])) return {};
  text.remove_prefix(1);
  return TakeWhile(text, IsDigit);
}

std::optional<Decimal> TakeDecimal(std::string_view& text) {
  const std::optional<int64_t> whole = TakeInteger(text);
  const std::string_view fraction = TakeFraction(text);
  if (!whole && fraction.empty()) return std::nullopt;
  return Decimal{whole.value_or(0), fraction};
}

std::optional<Duration> TakeUnit(std::string_view& text) {
  struct Unit {
    std::string_view symbol, brief, name;
    Duration length;
  };
  static constexpr Unit kUnits[] = {
      {"s", "sec", "second", 1s},       {"ms", "msec", "millisecond", 1ms},
      {"m", "min", "minute", 1min},     {"h", "hr", "hour", 1h},
      {"d", "day", "day", 24h},         {"us", "usec", "microsecond", 1us},
      {"ns", "nsec", "nanosecond", 1ns}};
  if (Take(text, "\xC2\xB5s")) return 1us;  // Go writes a micro sign.
  std::string_view word = TakeWhile(text, IsLetter);
  if (word.size() > 2 && ToLower(word.back()) == 's') word.remove_suffix(1);
  for (const Unit& unit : kUnits) {
    if (Is(word, unit.symbol) || Is(word, unit.brief) || Is(word, unit.name)) {
      return unit.length;
    }
  }
  return std::nullopt;
}

// A date and time as written, not yet checked.
struct Fields {
  int year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0;

  chrono::year_month_day Date() const {
    return chrono::year(year) / month / day;
  }

  chrono::seconds TimeOfDay() const {
    return hour * 1h + minute * 1min + second * 1s;
  }

  ParsedDate ToTime() const {
    if (!Date().ok()) return {.fault = "that date does not exist"};
    if (hour > 23 || minute > 59 || second > 60) {
      return {.fault = "that time of day does not exist"};
    }
    const auto time = chrono::sys_days(Date()) + TimeOfDay();
    return {absl::FromUnixSeconds(time.time_since_epoch().count())};
  }
};

// How a date is written: each of y, m, d, h, i and s is a digit of that field,
// bbb is a month's name, and the rest stand for themselves.
template <size_t kSize>
struct Layout {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Layout(const char (&text)[kSize]) {
    std::copy_n(text, kSize - 1, symbols.begin());
  }
  std::array<char, kSize - 1> symbols{};
};

template <char kSymbol>
bool ReadSymbol(char c, Fields& fields) {
  constexpr size_t kField = std::string_view("ymdhis").find(kSymbol);
  if constexpr (kField == std::string_view::npos) {
    return kSymbol == 'b' || c == kSymbol;
  } else {
    int& field =
        std::get<kField>(std::tie(fields.year, fields.month, fields.day,
                                  fields.hour, fields.minute, fields.second));
    field = field * 10 + (c - '0');
    return IsDigit(c);
  }
}

// The layout is expanded at compile time, since one reply can hold five dates.
template <Layout kLayout>
bool TakeFields(std::string_view& text, Fields& out) {
  constexpr std::string_view kSymbols(kLayout.symbols.data(),
                                      kLayout.symbols.size());
  Fields fields = out;
  const auto read = [&]<size_t... kAt>(std::index_sequence<kAt...>) {
    return (ReadSymbol<kLayout.symbols[kAt]>(text[kAt], fields) && ...);
  };
  if (text.size() < kSymbols.size() ||
      !read(std::make_index_sequence<kLayout.symbols.size()>())) {
    return false;
  }
  if (const size_t at = kSymbols.find('b'); at != kSymbols.npos) {
    const auto* month = std::ranges::find(kMonths, text.substr(at, 3));
    if (month == kMonths.end()) return false;
    fields.month = static_cast<int>(month - kMonths.begin()) + 1;
  }
  text.remove_prefix(kSymbols.size());
  out = fields;
  return true;
}

// Within the years 1970 to 9999, which keeps calendar arithmetic in range.
chrono::sys_seconds ToCalendar(absl::Time time) {
  return chrono::sys_seconds(chrono::seconds(
      std::clamp<int64_t>(absl::ToUnixSeconds(time), 0, 253'402'300'799)));
}

// The latest year with those two digits that is at most 50 years ahead.
int FullYear(const Fields& date, absl::Time now) {
  const chrono::sys_seconds at = ToCalendar(now);
  const auto midnight = chrono::floor<chrono::days>(at);
  const auto last = chrono::year_month_day(midnight) + chrono::years(50);
  Fields full = date;
  full.year = int{last.year()} - (int{last.year()} - date.year) % 100;
  const bool too_far =
      std::pair(full.Date(), full.TimeOfDay()) > std::pair(last, at - midnight);
  return too_far ? full.year - 100 : full.year;
}

// The rule in force since 2007, written out because tzdata may be missing.
chrono::hours PacificLagAtMidnight(chrono::sys_days day) {
  const chrono::year year = chrono::year_month_day(day).year();
  const chrono::sys_days spring = year / chrono::March / chrono::Sunday[2];
  const chrono::sys_days autumn = year / chrono::November / chrono::Sunday[1];
  return day > spring && day <= autumn ? 7h : 8h;
}

}  // namespace

Duration Until(const When& when, WallClock now) {
  const auto* time = std::get_if<absl::Time>(&when);
  const Duration exact = time != nullptr
                             ? absl::ToChronoNanoseconds(*time - now())
                             : *std::get_if<Duration>(&when);
  if (exact > kForever - 1ms) return kForever;
  return chrono::ceil<chrono::milliseconds>(std::max(exact, Duration::zero()));
}

std::optional<Duration> ParseDecimal(std::string_view text, Duration unit) {
  const std::optional<Decimal> number = TakeDecimal(text);
  if (!number || !text.empty()) return std::nullopt;
  return number->Times(unit);
}

std::optional<Duration> TakeDuration(std::string_view& text) {
  std::optional<Duration> total;
  std::string_view rest = text;
  while (const std::optional<Decimal> number = TakeDecimal(rest)) {
    Take(rest, " ");
    const std::optional<Duration> unit = TakeUnit(rest);
    if (!unit) break;
    total = SaturatingAdd(total.value_or(0s), number->Times(*unit));
    text = rest;
    if (!Take(rest, " and ") && !Take(rest, ", ")) Take(rest, " ");
  }
  return total;
}

std::optional<Duration> TakeDurationInWords(std::string_view& text) {
  static constexpr std::pair<std::string_view, int> kCounts[] = {
      {"a", 1},       {"an", 1},      {"another", 1},  {"one", 1},
      {"two", 2},     {"three", 3},   {"four", 4},     {"five", 5},
      {"six", 6},     {"seven", 7},   {"eight", 8},    {"nine", 9},
      {"ten", 10},    {"twelve", 12}, {"fifteen", 15}, {"twenty", 20},
      {"thirty", 30}, {"sixty", 60}};
  std::string_view rest = text;
  const int parts = Take(rest, "half ") ? 2 : 1;
  const std::string_view word = TakeWhile(rest, IsLetter);
  const auto* const count = std::ranges::find_if(
      kCounts, [&](const auto& known) { return Is(word, known.first); });
  if (count == std::end(kCounts) || !Take(rest, " ")) return std::nullopt;
  const size_t before = rest.size();
  const std::optional<Duration> unit = TakeUnit(rest);
  // Not "an H100", "a D-series" or "a day-one preview".
  const bool is_symbol = before - rest.size() < 3;
  const bool runs_on = rest.size() > 1 && rest[0] == '-' && IsLetter(rest[1]);
  if (!unit || is_symbol || runs_on) return std::nullopt;
  text = rest;
  return count->second * *unit / parts;
}

std::optional<Duration> ParseDelay(std::string_view text) {
  if (const auto seconds = ParseDecimal(text, 1s)) return seconds;
  const std::optional<Duration> delay = TakeDuration(text);
  return text.empty() ? delay : std::nullopt;
}

[[gnu::flatten]] ParsedDate ParseHttpDate(std::string_view text,
                                          WallClock now) {
  const std::string_view weekday = TakeWhile(text, IsLetter);
  const bool brief = weekday.size() == 3;
  Fields date;
  if (brief ? !TakeFields<", dd bbb yyyy hh:ii:ss GMT">(text, date) &&
                  !TakeFields<" bbb dd hh:ii:ss yyyy">(text, date) &&
                  !TakeFields<" bbb  d hh:ii:ss yyyy">(text, date)
            : !TakeFields<", dd-bbb-yy hh:ii:ss GMT">(text, date)) {
    return {.fault =
                "it is not whole seconds, nor a date such as "
                "\"Sat, 02 Jan 2027 12:00:30 GMT\""};
  }
  if (!text.empty()) return {.fault = "other text follows the date"};
  if (!brief) date.year = FullYear(date, now());
  const ParsedDate parsed = date.ToTime();
  if (!parsed.time) return parsed;
  const std::string_view actual =
      kWeekdays[chrono::weekday(date.Date()).c_encoding()];
  if (weekday != (brief ? actual.substr(0, 3) : actual)) {
    return {.fault = "the weekday does not match the date"};
  }
  return parsed;
}

ParsedDate ParseTimestamp(std::string_view text) {
  Fields date;
  if (!TakeFields<"yyyy-mm-dd">(text, date) ||
      !(Take(text, "T") || Take(text, "t") || Take(text, " ")) ||
      !TakeFields<"hh:ii:ss">(text, date)) {
    return {.fault = "it is not a time such as 2027-01-02T12:00:00Z"};
  }
  const Duration fraction = Decimal{0, TakeFraction(text)}.Times(1s);
  const int sign = text.starts_with('-') ? -1 : 1;
  Fields offset;
  if (text.empty()) return {.fault = "it has no UTC offset; add Z or +hh:mm"};
  if (!(Take(text, "Z") || Take(text, "z") ||
        TakeFields<"-hh:ii">(text, offset) ||
        TakeFields<"+hh:ii">(text, offset)) ||
      !text.empty() || offset.hour > 23 || offset.minute > 59) {
    return {.fault = "its UTC offset is not Z, +hh:mm or -hh:mm"};
  }
  ParsedDate parsed = date.ToTime();
  if (parsed.time) {
    *parsed.time += absl::FromChrono(
        fraction - sign * chrono::minutes(offset.hour * 60 + offset.minute));
  }
  return parsed;
}

std::optional<absl::Time> FindUtcDate(std::string_view prose) {
  for (; !prose.empty(); prose.remove_prefix(1)) {
    std::string_view rest = prose;
    Fields date;
    if (!TakeFields<"yyyy-mm-dd">(rest, date)) continue;
    if (!Take(rest, " at ") && !Take(rest, " ")) Take(rest, "T");
    if (TakeFields<"hh:ii">(rest, date)) TakeFields<":ss">(rest, date);
    if (Take(rest, " UTC") || Take(rest, "Z")) return date.ToTime().time;
  }
  return std::nullopt;
}

[[gnu::flatten]] std::optional<When> ParseReset(std::string_view text,
                                                WallClock now) {
  std::string_view rest = text;
  if (const auto number = TakeDecimal(rest); number && rest.empty()) {
    // No limit resets in 31 years, so a number that large is a Unix time.
    if (number->whole < 1'000'000'000) return number->Times(1s);
    const Duration unit = number->whole < 1'000'000'000'000 ? 1000ms : 1ms;
    return absl::UnixEpoch() + absl::FromChrono(number->Times(unit));
  }
  if (rest.starts_with('-')) return ParseTimestamp(text).time;
  if (rest.size() < text.size()) return ParseDelay(text);
  return ParseHttpDate(text, now).time;
}

std::string_view TimeLikePrefix(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    TakeWhile(rest, [](char c) { return !IsLetter(c); });
    const std::string_view before = text.substr(0, text.size() - rest.size());
    const std::string_view word = TakeWhile(rest, IsLetter);
    const auto is_in = [&](const auto& names) {
      return std::ranges::any_of(
          names, [&](std::string_view name) { return name.starts_with(word); });
    };
    if (!is_in(kWeekdays) && !is_in(kMonths) &&
        !is_in(std::array{"GMT", "UTC", "Z"})) {
      return before;
    }
  }
  return text;
}

std::optional<absl::Time> NextDailyReset(ReplyRules::DailyReset reset,
                                         WallClock now) {
  const bool pacific = reset == ReplyRules::DailyReset::kPacificMidnight;
  if (!pacific && reset != ReplyRules::DailyReset::kUtcMidnight) {
    return std::nullopt;
  }
  const chrono::sys_seconds at = ToCalendar(now());
  for (auto day = chrono::floor<chrono::days>(at);; day += chrono::days(1)) {
    const chrono::sys_seconds midnight =
        day + (pacific ? PacificLagAtMidnight(day) : 0h);
    if (midnight > at) {
      return absl::FromUnixSeconds(midnight.time_since_epoch().count());
    }
  }
}

}  // namespace limiter::internal
