#include "limiter/text.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace limiter::internal {

std::string Shown(std::string_view text) {
  constexpr size_t kLongest = 120;
  return absl::StrCat("\"",
                      absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "...\"" : "\"");
}

std::string Grouped(int64_t count) {
  if (count < 1000) return absl::StrCat(count);
  return absl::StrFormat("%s,%03d", Grouped(count / 1000), count % 1000);
}

}  // namespace limiter::internal
