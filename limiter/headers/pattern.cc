#include "limiter/headers/pattern.h"

#include <algorithm>

#include "limiter/headers/text.h"

namespace limiter::internal {
namespace {

// Whether a word can start or end at `at`. A capital in camel case starts one.
bool IsBoundary(std::string_view text, size_t at) {
  if (at == 0 || at == text.size()) return true;
  const char before = text[at - 1];
  const char after = text[at];
  if (!IsAlnum(before) || !IsAlnum(after)) return true;
  const bool ends_acronym =
      at + 1 < text.size() && IsLetter(text[at + 1]) && !IsUpper(text[at + 1]);
  return IsUpper(after) && (!IsUpper(before) || ends_acronym);
}

// Where `phrase` ends if it starts at `at`.
std::optional<size_t> MatchAt(std::string_view text, size_t at,
                              std::string_view phrase) {
  // Enough for `": "`. A bound keeps the search linear in the text.
  constexpr size_t kMaxGap = 4;
  for (const char c : phrase) {
    if (c == '*') {
      while (!IsBoundary(text, at)) ++at;
    } else if (IsAlnum(c)) {
      if (at == text.size() || ToLower(text[at++]) != ToLower(c)) {
        return std::nullopt;
      }
    } else {
      const size_t stop = std::min(at + kMaxGap, text.size());
      while (at < stop && !IsAlnum(text[at]) && text[at] != '\n') ++at;
    }
  }
  return IsBoundary(text, at) ? std::optional(at) : std::nullopt;
}

}  // namespace

std::optional<Match> FindPhrase(std::string_view text, std::string_view phrases,
                                size_t from) {
  std::optional<Match> first;
  while (!phrases.empty()) {
    const std::string_view phrase = Trim(TakeUntil(phrases, '|'));
    if (phrase.empty()) continue;
    const char initial = ToLower(phrase[0]);
    for (size_t at = from; at < (first ? first->begin : text.size()); ++at) {
      if (ToLower(text[at]) != initial || !IsBoundary(text, at)) continue;
      if (const auto end = MatchAt(text, at, phrase)) first = {at, *end};
    }
  }
  return first;
}

bool Matches(std::string_view text, std::string_view pattern) {
  while (!pattern.empty()) {
    if (!FindPhrase(text, TakeUntil(pattern, '&'))) return false;
  }
  return true;
}

}  // namespace limiter::internal
