// Wording for the terminal.

#ifndef LIMITER_JOB_TEXT_H_
#define LIMITER_JOB_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "limiter/clock.h"

namespace limiter::job {

// "1,234,567".
std::string Grouped(int64_t count);

// "1 row", "2,000 rows".
std::string Count(int64_t count, std::string_view noun);

// "0.4s", "3m20s", "26h5m".
std::string Roughly(Duration duration);

// `text`, which a user or a server wrote, in quotes, short and with every byte
// that a terminal could act on escaped.
std::string Shown(std::string_view text);

}  // namespace limiter::job

#endif  // LIMITER_JOB_TEXT_H_
