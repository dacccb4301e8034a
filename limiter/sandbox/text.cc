#include "limiter/sandbox/text.h"

#include <array>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace limiter::sandbox {
namespace {

constexpr std::string_view kAskStart = "Answer in ";
constexpr std::string_view kAskEnd = " token";

// Each piece is one token, here and in o200k.
constexpr auto kPassage = std::to_array<std::string_view>(
    {" The",     " river", " rose",   " during",  " the",    " night",
     ",",        " and",   " by",     " morning", " water",  " covered",
     " most",    " of",    " the",    " lower",   " fields", ".",
     " People",  " from",  " the",    " village", " moved",  " their",
     " animals", " to",    " higher", " ground",  " before", " it",
     " reached", " a",     " narrow", " bridge",  "."});

// Takes a run of bytes that pass `same` off the front of `text`, and returns
// how many tokens it makes.
int64_t TakeRun(std::string_view& text, auto same, size_t bytes_per_token) {
  size_t size = 1;
  while (size < text.size() && same(text[size])) ++size;
  text.remove_prefix(size);
  return static_cast<int64_t>((size + bytes_per_token - 1) / bytes_per_token);
}

}  // namespace

int64_t CountTokens(std::string_view text) {
  const auto letter = [](char c) { return absl::ascii_isalpha(c); };
  const auto digit = [](char c) { return absl::ascii_isdigit(c); };
  const auto space = [](char c) { return absl::ascii_isspace(c); };
  const auto foreign = [](char c) { return !absl::ascii_isascii(c); };
  const auto mark = [](char c) { return absl::ascii_ispunct(c); };
  int64_t tokens = 0;
  while (!text.empty()) {
    // A single space joins the word after it.
    if (text.size() > 1 && text[0] == ' ') text.remove_prefix(1);
    const char first = text[0];
    tokens += letter(first)    ? TakeRun(text, letter, 11)
              : digit(first)   ? TakeRun(text, digit, 3)
              : space(first)   ? TakeRun(text, space, 16)
              : foreign(first) ? TakeRun(text, foreign, 5)
                               : TakeRun(text, mark, 3);
  }
  return tokens;
}

std::string Filler(int64_t tokens) {
  std::string text;
  for (size_t i = 0; static_cast<int64_t>(i) < tokens; ++i) {
    text += kPassage[i % kPassage.size()];
  }
  return text;
}

std::optional<int64_t> RequestedLength(std::string_view text) {
  for (size_t at = 0; (at = text.find(kAskStart)) != text.npos;) {
    text.remove_prefix(at + kAskStart.size());
    const std::string word(text.substr(0, text.find(' ')));
    if (uint32_t length = 0; absl::SimpleAtoi(word, &length) &&
                             text.substr(word.size()).starts_with(kAskEnd)) {
      return length;
    }
  }
  return std::nullopt;
}

std::string Prompt(int64_t number, int64_t input_tokens,
                   int64_t output_tokens) {
  const std::string opening = absl::StrCat("Request ", number, ". Answer in ",
                                           output_tokens, " tokens.");
  return opening + Filler(input_tokens - CountTokens(opening));
}

}  // namespace limiter::sandbox
