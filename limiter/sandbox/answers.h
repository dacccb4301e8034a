// Successful replies, in each API's format.

#ifndef LIMITER_SANDBOX_ANSWERS_H_
#define LIMITER_SANDBOX_ANSWERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "limiter/sandbox/call.h"

namespace limiter::sandbox {

struct Answer {
  std::string content_type = "application/json";
  // One for a plain reply. A stream has at least two, each of whole events,
  // and only the last has its ending and final usage.
  std::vector<std::string> parts = {};
};

// `number` goes into the reply's id.
Answer AnswerTo(const Call& call, int64_t number, int64_t unix_seconds);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_ANSWERS_H_
