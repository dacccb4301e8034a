#include "limiter/headers/pattern.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "limiter/text.h"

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
    } else if (IsAlnum(c) || static_cast<unsigned char>(c) >= 0x80) {
      if (at == text.size() || ToLower(text[at]) != ToLower(c)) {
        return std::nullopt;
      }
      ++at;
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
  while (from < text.size() && !phrases.empty()) {
    const std::string_view phrase = Trim(TakeUntil(phrases, '|'));
    if (phrase.empty()) continue;
    const auto first_byte = static_cast<unsigned char>(phrase[0]);
    for (const char initial :
         {absl::ascii_tolower(first_byte), absl::ascii_toupper(first_byte)}) {
      for (size_t at = text.find(initial, from);
           at < (first ? first->begin : text.size());
           at = text.find(initial, at + 1)) {
        const std::optional<size_t> end = MatchAt(text, at, phrase);
        if (end && IsBoundary(text, at)) first = {at, *end};
      }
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
