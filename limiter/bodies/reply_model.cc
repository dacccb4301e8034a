#include "limiter/bodies/reply_model.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "limiter/headers/pattern.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

// Drops "openai/", "accounts/fireworks/models/" and "us.anthropic.".
std::string_view WithoutVendor(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  std::string_view rest = name;
  while (!TakeWhile(rest, IsLetter).empty() && Take(rest, ".") &&
         !rest.empty() && IsLetter(rest[0])) {
    name = rest;
  }
  return name;
}

// The words that tell one model from another. Gateways reorder them, as in
// "claude-4.5-sonnet", so only the numbers keep their order.
std::string Family(std::string_view name) {
  name = WithoutVendor(name);
  std::vector<std::string> words;
  std::string numbers;
  bool in_date = false;
  while (!name.empty()) {
    const std::string_view gap =
        TakeWhile(name, [](char c) { return !IsAlnum(c); });
    const std::string_view word = TakeWhile(name, IsAlnum);
    // As in "ada-002-v2" and "nova-pro-v1:0", but not "deepseek-v3".
    const bool revision = word.starts_with('v') && word.size() == 2 &&
                          (in_date || name.starts_with(":0"));
    // 20250514, 2024-08-06, 0613, 001, 05-20, 12-2025, and the 0 of "4-0".
    in_date = std::ranges::all_of(word, IsDigit) &&
              (in_date || word.size() >= 4 || word.starts_with('0') ||
               (word.size() == 2 && gap != "."));
    if (in_date || revision ||
        Matches(word, "latest|preview|exp|free|nitro|floor|online")) {
      continue;
    }
    std::string& letters = words.emplace_back();
    for (const char c : word) (IsDigit(c) ? numbers : letters) += ToLower(c);
  }
  std::ranges::sort(words);
  return absl::StrJoin(words, "") + numbers;
}

}  // namespace

bool IsOtherModel(std::string_view asked, std::string_view answered) {
  if (asked.empty() || answered.empty() || asked == answered) return false;
  const std::string family = Family(asked);
  return !family.empty() && family != "auto" && family != Family(answered);
}

}  // namespace limiter::internal
