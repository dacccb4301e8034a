#include "limiter/job/text.h"

#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace limiter::job {

std::string Grouped(int64_t count) {
  if (count < 1000) return absl::StrCat(count);
  return absl::StrFormat("%s,%03d", Grouped(count / 1000), count % 1000);
}

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(Grouped(count), " ", std::string(noun),
                      count == 1 ? "" : "s");
}

std::string Roughly(Duration duration) {
  const double seconds = ToSeconds(duration);
  if (seconds < 10) return absl::StrFormat("%.1fs", seconds);
  return absl::FormatDuration(absl::Seconds(std::round(seconds)));
}

std::string Shown(std::string_view text) {
  constexpr size_t kLongest = 120;
  return absl::StrCat("\"",
                      absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace limiter::job
