#include "limiter/headers/prose.h"

#include <chrono>
#include <cstddef>

#include "limiter/headers/pattern.h"
#include "limiter/headers/text.h"
#include "limiter/headers/times.h"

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
     "requests minute|tokens min|calls minute|rpm|tpm|itpm|otpm|qpm",
     1min},
    {"per hour|per 1 hour|hourly|rph|tph", 1h},
    {"per day|per 1 day|per 86400s|per 24 hours|by day|requests day|"
     "tokens day|daily|today's|for today|requests today|for the day|rpd|tpd",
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
std::optional<T> FirstMention(const ErrorReport& error,
                              const Meaning<T> (&meanings)[kSize]) {
  for (const std::string_view text :
       {error.quota, error.message, error.codes}) {
    std::optional<T> value;
    size_t earliest = text.size();
    for (const Meaning<T>& meaning : meanings) {
      const std::optional<Match> match = FindPhrase(text, meaning.phrases);
      if (match && match->begin < earliest) {
        earliest = match->begin;
        value = meaning.value;
      }
    }
    if (value) return value;
  }
  return std::nullopt;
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

}  // namespace

std::string_view FindWait(std::string_view message) {
  std::string_view wait;
  AfterEach(message,
            "again in|again after|retry in|retry after|retry delay|wait",
            [&](std::string_view text) {
              Take(text, "about ");
              std::string_view rest = text;
              if (TakeDuration(rest)) {
                wait = text.substr(0, text.size() - rest.size());
              }
              return !wait.empty();
            });
  return wait;
}

std::optional<Duration> NamedWindow(const ErrorReport& error) {
  // Google's list of every quota that was hit, wrapped as text by a gateway.
  if (Matches(error.message, "quota id & per day")) return 24h;
  return FirstMention(error, kWindows);
}

std::optional<Dimension> NamedDimension(const ErrorReport& error) {
  return FirstMention(error, kDimensionNames);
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
  const std::optional<int64_t> limit = AmountAfter(message, "limit");
  return limit > 0 && AmountAfter(message, "requested") > limit;
}

}  // namespace limiter::internal
