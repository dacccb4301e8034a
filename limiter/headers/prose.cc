#include "limiter/headers/prose.h"

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "limiter/headers/pattern.h"
#include "limiter/headers/times.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;

template <typename T>
struct Meaning {
  std::string_view phrases;
  T value;
};

constexpr Meaning<Duration> kWindows[] = {
    {"per sec|per second|per 1 second|requests sec*|rps|qps", 1s},
    {"per min|per minute|per 1 minute|per 60s|by minute|requests min|"
     "requests minute|requests a minute|tokens a minute|calls a minute|"
     "each minute|every minute|this minute|tokens minute|tokens min|calls "
     "minute|rpm|tpm|itpm|otpm|qpm",
     1min},
    {"per hour|per 1 hour|requests hour|tokens hour|hourly|rph|tph", 1h},
    {"per day|per 1 day|per 86400s|per 24 hours|by day|requests day|"
     "calls day|messages day|requests a day|tokens a day|calls a day|each "
     "day|24 hour period|"
     "24 hour limit|24 hour window|tomorrow|at midnight|"
     "tokens day|daily|today's|for today|requests today|tokens today|for the "
     "day|rpd|tpd",
     24h},
};

constexpr Meaning<Dimension> kDimensionNames[] = {
    {"input token*|prompt token*|itpm", Dimension::kInputTokens},
    {"output token*|completion token*|generated token*|otpm",
     Dimension::kOutputTokens},
    {"tokens per|token rate|token limit*|token quota|too many tokens|tpm|tpd",
     Dimension::kTokens},
    {"requests per|queries per|calls per|call rate|request rate limit|"
     "request limit*|request quota|type requests|models per|rpm|rpd|rps|qpm",
     Dimension::kRequests},
};

template <typename T, size_t kSize>
std::optional<T> FirstMention(std::string_view text,
                              const Meaning<T> (&meanings)[kSize]) {
  std::optional<T> value;
  size_t earliest = text.size();
  for (const Meaning<T>& meaning : meanings) {
    const std::optional<Match> match = FindPhrase(text, meaning.phrases);
    if (match && match->begin < earliest) {
      earliest = match->begin;
      value = meaning.value;
    }
  }
  return value;
}

template <typename T, size_t kSize>
std::optional<T> Named(const ErrorReport& error,
                       const Meaning<T> (&meanings)[kSize]) {
  if (const auto value = FirstMention(error.quota, meanings)) return value;
  std::optional<T> first;
  for (std::string_view rest = error.message; !rest.empty();) {
    const std::string_view statement = TakeStatement(rest);
    const std::optional<T> value = FirstMention(statement, meanings);
    if (value && Matches(statement, "reached|exceed*|exhausted|hit|too many")) {
      return value;
    }
    if (!first) first = value;
  }
  return first ? first : FirstMention(error.codes, meanings);
}

// Calls `read` on what follows each of `phrases`, until it returns true.
template <typename Read>
void AfterEach(std::string_view text, std::string_view phrases, Read read) {
  size_t from = 0;
  while (const std::optional<Match> match = FindPhrase(text, phrases, from)) {
    from = match->end;
    std::string_view rest = text.substr(from);
    TakeWhile(rest, [](char c) {
      return c == ' ' || c == ':' || c == '=' || c == '"';
    });
    if (read(rest)) return;
  }
}

// A whole number, such as 30000 or 30,000; not 1.5 or 30k.
std::optional<int64_t> TakeAmount(std::string_view& text) {
  std::optional<int64_t> amount = TakeInteger(text);
  while (amount && *amount <= kMaxAmount && text.starts_with(',')) {
    std::string_view rest = text.substr(1);
    const std::optional<int64_t> group = TakeInteger(rest);
    if (text.size() - rest.size() != 4) break;
    amount = *amount * 1000 + *group;
    text = rest;
  }
  const bool runs_on = (!text.empty() && IsLetter(text[0])) ||
                       (text.size() > 1 && text[0] == '.' && IsDigit(text[1]));
  return runs_on || amount > kMaxAmount ? std::nullopt : amount;
}

std::optional<int64_t> AmountAfter(std::string_view message,
                                   std::string_view phrases) {
  std::optional<int64_t> amount;
  AfterEach(message, phrases, [&](std::string_view rest) {
    amount = TakeAmount(rest);
    return amount.has_value();
  });
  return amount;
}

std::optional<StatedWait> WaitReadBy(
    std::optional<Duration> (*take)(std::string_view&),
    std::string_view message) {
  std::optional<StatedWait> wait;
  AfterEach(
      message,
      "again in|again after|retry in|retry after|retry delay|available in|wait",
      [&](std::string_view text) {
        for (const std::string_view hedge :
             {"about ", "approximately ", "around ", "for ", "at least ",
              "~"}) {
          Take(text, hedge);
        }
        std::string_view rest = text;
        if (const std::optional<Duration> duration = take(rest)) {
          wait = {text.substr(0, text.size() - rest.size()), *duration};
        }
        return wait.has_value();
      });
  return wait;
}

}  // namespace

std::string_view TakeStatement(std::string_view& message) {
  constexpr std::string_view kAdvice =
      "if you|to avoid|to unlock|to raise|to increase|to get|upgrade for|"
      "upgrade to|upgrade your|for a higher|for higher|you can get";
  size_t end = 0;
  while (end < message.size() && message[end] != '\n' &&
         !message.substr(end).starts_with(". ")) {
    ++end;
  }
  const std::string_view sentence = message.substr(0, end);
  message.remove_prefix(std::min(end + 1, message.size()));
  const std::optional<Match> advice = FindPhrase(sentence, kAdvice);
  return advice ? sentence.substr(0, advice->begin) : sentence;
}

std::string QuotedCodes(std::string_view message) {
  std::string codes;
  if (message.find('{') == message.npos) return codes;
  const auto is_mark = [](char c) {
    return c == '"' || c == '\'' || c == '\\' || c == ':' || c == ' ';
  };
  while (const auto name = FindPhrase(message, "code|type|reason")) {
    message.remove_prefix(name->end);
    const std::string_view marks = TakeWhile(message, is_mark);
    if (!marks.ends_with('"') && !marks.ends_with('\'')) continue;
    codes += TakeWhile(message, [](char c) { return IsAlnum(c) || c == '_'; });
    codes += '\n';
  }
  return codes;
}

std::optional<StatedWait> FindWait(std::string_view message) {
  // Digits come from the server's count; "wait a second" may be mere manners.
  const std::optional<StatedWait> exact = WaitReadBy(TakeDuration, message);
  return exact ? exact : WaitReadBy(TakeDurationInWords, message);
}

std::optional<Duration> NamedWindow(const ErrorReport& error) {
  // Google's list of every quota that was hit, wrapped as text by a gateway.
  if (Matches(error.message, "quota id & per day")) return 24h;
  return Named(error, kWindows);
}

std::optional<Dimension> NamedDimension(const ErrorReport& error) {
  return Named(error, kDimensionNames);
}

std::optional<int64_t> NamedAmount(const ErrorReport& error) {
  // A message that lists several quotas may give the size of another one.
  if (error.quota_value || !error.quota.empty()) return error.quota_value;
  std::optional<int64_t> amount =
      AmountAfter(error.message, "limit of|limit is|limited to|limit");
  if (amount) return amount;
  // "The limit for your organization of 20,000 input tokens per minute".
  AfterEach(error.message, "of", [&](std::string_view rest) {
    const std::optional<int64_t> number = TakeAmount(rest);
    const auto unit =
        FindPhrase(rest.substr(0, 16), "input|output|tokens|requests");
    if (unit && unit->begin == 1) amount = number;
    return amount.has_value();
  });
  return amount;
}

bool AsksForMoreThanLimit(std::string_view message) {
  const std::optional<int64_t> limit = AmountAfter(message, "limit of|limit");
  // More calls at once than the limit is no fault of this one.
  return limit > 0 && !Matches(message, "concurren*|parallel") &&
         AmountAfter(message, "requested|request needs|request requires") >
             limit;
}

}  // namespace limiter::internal
