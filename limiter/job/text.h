// Wording for the terminal.

#ifndef LIMITER_JOB_TEXT_H_
#define LIMITER_JOB_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "limiter/clock.h"
#include "limiter/text.h"

namespace limiter::job {

using internal::Grouped;
using internal::Shown;

// "1 row", "2,000 rows".
std::string Count(int64_t count, std::string_view noun);

// "0.4s", "3m20s", "26h5m".
std::string Roughly(Duration duration);

}  // namespace limiter::job

#endif  // LIMITER_JOB_TEXT_H_
