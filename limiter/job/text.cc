#include "limiter/job/text.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace limiter::job {

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(Grouped(count), " ", std::string(noun),
                      count == 1 ? "" : "s");
}

std::string Roughly(Duration duration) {
  const double seconds = ToSeconds(duration);
  if (seconds < 10) return absl::StrFormat("%.1fs", seconds);
  return absl::FormatDuration(absl::Seconds(std::round(seconds)));
}

}  // namespace limiter::job
