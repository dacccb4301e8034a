// Text to tokens, with no vocabulary.

#ifndef LIMITER_ESTIMATE_TEXT_H_
#define LIMITER_ESTIMATE_TEXT_H_

#include <cstdint>
#include <string_view>

namespace limiter {

// About how many tokens OpenAI's o200k encoding makes of `text`, which is read
// as UTF-8 but need not be valid. Zero only for an empty text, and never more
// than its bytes. A text over 128 KiB is sampled, so the time is bounded.
int64_t EstimateTokens(std::string_view text);

}  // namespace limiter

#endif  // LIMITER_ESTIMATE_TEXT_H_
