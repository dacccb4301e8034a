#include "limiter/bodies/reply_model.h"

#include <algorithm>
#include <string>

#include "limiter/headers/pattern.h"
#include "limiter/headers/text.h"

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

// The words that tell one model from another, run together.
std::string Family(std::string_view name) {
  name = WithoutVendor(name);
  std::string family;
  bool in_date = false;
  while (!name.empty()) {
    TakeWhile(name, [](char c) { return !IsAlnum(c); });
    const std::string_view word = TakeWhile(name, IsAlnum);
    const bool number = std::ranges::all_of(word, IsDigit);
    // 20250514, 2024-08-06, 0613, 001, 05-20, 08-2024, and the 0 of "4-0".
    in_date = number && (in_date || word.size() >= 4 || word.starts_with('0') ||
                         (word.size() == 2 && !family.empty()));
    const bool revision = word.starts_with('v') && name.starts_with(":0");
    if (in_date || revision ||
        Matches(word, "latest|preview|exp|free|nitro|floor|online")) {
      continue;
    }
    for (const char c : word) family += ToLower(c);
  }
  return family;
}

}  // namespace

bool IsOtherModel(std::string_view asked, std::string_view answered) {
  if (asked.empty() || answered.empty() || asked == answered) return false;
  const std::string family = Family(asked);
  return !family.empty() && family != "auto" && family != Family(answered);
}

}  // namespace limiter::internal
