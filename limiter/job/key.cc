#include "limiter/job/key.h"

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "limiter/job/json.h"
#include "limiter/provider.h"

namespace limiter::job {
namespace {

bool MayBeAWord(std::string_view key) {
  return key.size() < 8 ||
         (key.size() < 16 && std::ranges::all_of(key, absl::ascii_isalpha));
}

// So that a key given by mistake in place of a name is not printed.
bool LooksLikeAVariable(std::string_view name) {
  return std::ranges::all_of(name, [](char c) {
    return absl::ascii_isupper(c) || absl::ascii_isdigit(c) || c == '_';
  });
}

}  // namespace

absl::StatusOr<std::string> ChooseKey(
    std::string_view origin, const std::string& variable,
    absl::FunctionRef<const char*(const char*)> getenv) {
  const std::string name(
      variable.empty() ? ProviderForUrl(origin).auth.key_variable : variable);
  if (name.empty()) return "";
  const char* const value = getenv(name.c_str());
  std::string key = value == nullptr ? "" : value;
  absl::StripAsciiWhitespace(&key);
  if (!key.empty()) return key;
  return absl::InvalidArgumentError(
      LooksLikeAVariable(name)
          ? absl::StrCat("no key: the environment variable ", name,
                         " is not set")
          : "no key: --api-key-env takes the name of a variable that is set");
}

void Redact(const std::string& key, Result& result) {
  if (key.size() < 4 || (!result.error && MayBeAWord(key))) return;
  // Inside JSON it is escaped, and some writers escape slashes too.
  const std::string quoted = Quote(key);
  const std::string escaped = quoted.substr(1, quoted.size() - 2);
  const std::string slashed = absl::StrReplaceAll(escaped, {{"/", "\\/"}});
  constexpr char kMask[] = "[redacted]";
  for (std::string* text : {&result.body, &result.request_id}) {
    absl::StrReplaceAll({{key, kMask}, {escaped, kMask}, {slashed, kMask}},
                        text);
  }
}

}  // namespace limiter::job
