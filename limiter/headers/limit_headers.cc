#include "limiter/headers/limit_headers.h"

#include <chrono>
#include <cmath>
#include <functional>
#include <utility>

#include "limiter/text.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

size_t Mix(size_t id, size_t part) { return id * 1'000'003 + part; }
size_t Mix(size_t id, std::string_view word) {
  return Mix(id, std::hash<std::string_view>()(word));
}

// A fraction is dropped, and so is the list that early IETF drafts append.
std::optional<int64_t> ParseCount(std::string_view text) {
  const bool negative = Take(text, "-");
  const std::optional<int64_t> count = TakeInteger(text);
  if (Take(text, ".")) TakeWhile(text, IsDigit);
  if (!count || *count > kMaxAmount ||
      (!text.empty() && text[0] != ',' && text[0] != ';')) {
    return std::nullopt;
  }
  return negative ? -*count : *count;
}

std::optional<Duration> WindowCalled(std::string_view word) {
  if (word == "second") return 1s;
  if (word == "minute") return 1min;
  if (word == "hour") return 1h;
  if (word == "day") return 24h;
  if (word == "month") return 30 * 24h;
  return std::nullopt;
}

// Takes `word` and its hyphen, if it is the whole of the next word.
bool TakeWord(std::string_view& words, std::string_view word) {
  std::string_view rest = words;
  if (!Take(rest, word) || !(rest.empty() || Take(rest, "-"))) return false;
  words = rest;
  return true;
}

// Like TakeUntil, for a structured field: a quoted separator is not one.
std::string_view TakeMember(std::string_view& text, char separator) {
  bool quoted = false;
  bool escaped = false;
  const std::string_view member = TakeWhile(text, [&](char c) {
    if (std::exchange(escaped, false)) return true;
    escaped = quoted && c == '\\';
    quoted ^= c == '"';
    return quoted || c != separator;
  });
  if (!text.empty()) text.remove_prefix(1);
  return Trim(member);
}

std::string_view Unquote(std::string_view text) {
  return Take(text, "\"") ? TakeUntil(text, '"') : text;
}

// Whether the time to refill what was used fits a limit per day. A wrong yes
// would starve the caller, so anything that a minute could explain is a no.
bool RefillsInADay(const LimitReport& report, Dimension dimension) {
  if (!(report.limit > report.remaining) || !report.remaining) return false;
  const double each = 86400 / static_cast<double>(*report.limit);
  const auto used = static_cast<double>(*report.limit - *report.remaining);
  const double reset = ToSeconds(*report.reset);
  const double error = std::abs(reset - used * each);
  if (reset > 120) return error <= each + reset * 0.02;
  return dimension == Dimension::kRequests && reset > 0.05 &&
         std::abs(reset - 60) > 1 && error <= reset * 0.01;
}

}  // namespace

void LimitHeaders::Pool::Set(Field field, std::string_view value,
                             WallClock now) {
  switch (field) {
    case Field::kLimit:
      limit = ParseCount(value);
      is_void |= limit && *limit < 0;
      break;
    case Field::kRemaining:
      remaining = ParseCount(value);
      // -1 is "unknown"; anything lower is an overdraft.
      if (remaining == -1) remaining.reset();
      if (remaining && *remaining < 0) remaining = 0;
      break;
    case Field::kReset:
      reset = ParseReset(value, now);
      refills = reset && value.ends_with('s');
      break;
    case Field::kWindow:
      window = ParseDelay(value);
      if (window == 0s) window.reset();
      break;
  }
}

LimitHeaders::Pool* LimitHeaders::FindOrAdd(size_t id, Dimension dimension) {
  for (Pool& pool : pools_) {
    if (pool.id == id) return &pool;
  }
  if (pools_.size() == kMaxPools) return nullptr;
  return &pools_.emplace_back(Pool{.id = id, .dimension = dimension});
}

// Inlining turns each comparison with a constant into a few instructions.
[[gnu::flatten]] void LimitHeaders::Add(std::string_view name,
                                        std::string_view value, WallClock now) {
  const size_t length = name.size();
  Take(name, "llm_provider-");  // LiteLLM passes on its upstream's headers.
  if (name == "ratelimit" || name == "ratelimit-policy") {
    while (!value.empty()) {
      AddIetfItem(TakeMember(value, ','), name != "ratelimit", now);
    }
  } else if (Take(name, "x-ratelimit-") || Take(name, "anthropic-ratelimit-") ||
             Take(name, "x-rate-limit-") || Take(name, "ratelimit-")) {
    // The prefixes differ in length, which keeps their limits apart.
    AddByName(length - name.size(), name, value, now);
  }
}

// Providers put the same words in different orders. All the words but the field
// identify the limit, so a project's is kept apart from its organisation's.
void LimitHeaders::AddByName(size_t id, std::string_view words,
                             std::string_view value, WallClock now) {
  std::optional<Field> field;
  std::optional<Duration> window;
  Dimension token_kind = Dimension::kTokens;
  bool requests = false;
  bool tokens = false;
  bool scoped = false;
  while (!words.empty()) {
    if (TakeWord(words, "limit")) {
      field = Field::kLimit;
    } else if (TakeWord(words, "remaining")) {
      field = Field::kRemaining;
    } else if (TakeWord(words, "reset")) {
      field = Field::kReset;
    } else if (TakeWord(words, "renewalperiod")) {
      field = Field::kWindow;
    } else if (TakeWord(words, "requests") || TakeWord(words, "req")) {
      requests = true;
    } else if (TakeWord(words, "tokens")) {
      tokens = true;
    } else if (TakeWord(words, "input") || TakeWord(words, "prompt")) {
      token_kind = Dimension::kInputTokens;
    } else if (TakeWord(words, "output") || TakeWord(words, "generated")) {
      token_kind = Dimension::kOutputTokens;
    } else if (TakeWord(words, "cache") || TakeWord(words, "uncached")) {
      return;  // A pool of uncached input has no dimension here.
    } else {
      const std::string_view word = TakeUntil(words, '-');
      const std::optional<Duration> named = WindowCalled(word);
      if (named) window = named;
      scoped |= !named;
      id = Mix(id, word);
    }
  }
  // A bare name counts requests; "x-ratelimit-limit-images" counts images.
  if (!field || (scoped && !requests && !tokens)) return;
  const Dimension dimension = tokens ? token_kind : Dimension::kRequests;
  Pool* pool = FindOrAdd(Mix(id, static_cast<size_t>(dimension)), dimension);
  if (pool == nullptr) return;
  if (window) pool->window = window;
  pool->Set(*field, value, now);
}

// One of `"name";q=100;w=60`, `"name";r=5;t=30`, `"name";a=5;w=30`, `100;w=60`
// and `remaining=5`, depending on the field and the draft.
void LimitHeaders::AddIetfItem(std::string_view item, bool is_policy,
                               WallClock now) {
  std::string_view parameters = item;
  std::string_view name = TakeMember(parameters, ';');
  if (!name.starts_with('"') && name.find('=') != name.npos) {
    name = {};
    parameters = item;
  }
  Pool* pool = FindOrAdd(Mix(0, Unquote(name)), Dimension::kRequests);
  if (pool == nullptr) return;
  if (is_policy && !name.empty() && IsDigit(name[0])) {
    pool->is_anonymous_policy = true;
    pool->Set(Field::kLimit, name, now);
  }
  while (!parameters.empty()) {
    std::string_view value = TakeMember(parameters, ';');
    const std::string_view key = TakeUntil(value, '=');
    if (key == "q" || key == "limit") {
      pool->Set(Field::kLimit, value, now);
    } else if (key == "r" || key == "a" || key == "remaining") {
      pool->Set(Field::kRemaining, value, now);
    } else if (key == "w" && is_policy) {
      pool->Set(Field::kWindow, value, now);
    } else if (key == "t" || key == "w" || key == "reset") {
      pool->Set(Field::kReset, value, now);
    } else if (key == "qu") {
      pool->is_void |= Unquote(value) != "requests";
    }
  }
}

std::optional<Duration> LimitHeaders::WindowOf(const Pool& pool,
                                               const LimitReport& report,
                                               const ReplyRules& rules) const {
  if (pool.window) return pool.window;
  for (const Pool& policy : pools_) {
    if (policy.is_anonymous_policy && policy.limit == pool.limit &&
        pool.dimension == Dimension::kRequests) {
      return policy.window;
    }
  }
  // A provider that clears a day's requests at once has no other long window.
  const bool daily_requests =
      rules.requests_are_daily ||
      (rules.daily_reset == ReplyRules::DailyReset::kUtcMidnight &&
       report.reset > 2min);
  if ((pool.dimension == Dimension::kRequests && daily_requests) ||
      (pool.refills && RefillsInADay(report, pool.dimension))) {
    return 24h;
  }
  return std::nullopt;
}

PerDimension<LimitReport> LimitHeaders::Tightest(const ReplyRules& rules,
                                                 WallClock now) const {
  // Of two that are both spent, the longer window is the one to wait for.
  const auto rank = [](const Pool& pool) {
    const int64_t unknown = kMaxAmount + (pool.limit ? 1 : 2);
    return std::pair(pool.remaining.value_or(unknown),
                     pool.remaining == 0 ? -pool.window.value_or(1min) : 0s);
  };
  PerDimension<const Pool*> tightest;
  for (const Pool& pool : pools_) {
    if (pool.is_void || !(pool.limit || pool.remaining || pool.reset)) continue;
    const Pool*& best = tightest[pool.dimension];
    if (best == nullptr || rank(pool) < rank(*best)) best = &pool;
  }
  PerDimension<LimitReport> reports;
  for (const Dimension dimension : kDimensions) {
    const Pool* pool = tightest[dimension];
    if (pool == nullptr) continue;
    LimitReport& report = reports[dimension];
    report.limit = pool->limit;
    report.remaining = pool->remaining;
    if (pool->reset) report.reset = Until(*pool->reset, now);
    report.window = WindowOf(*pool, report, rules);
  }
  return reports;
}

}  // namespace limiter::internal
