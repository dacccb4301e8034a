// The sandbox's stand-in for a tokenizer and a model. It shares nothing with
// the limiter's estimator, so the two disagree as they would in real use.

#ifndef LIMITER_SANDBOX_TEXT_H_
#define LIMITER_SANDBOX_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace limiter::sandbox {

// Close to OpenAI's o200k encoding on English prose, and rough on the rest.
int64_t CountTokens(std::string_view text);

// English that counts as exactly `tokens`, and needs no escaping in JSON.
std::string Filler(int64_t tokens);

// N, if `text` has the sentence "Answer in N tokens".
std::optional<int64_t> RequestedLength(std::string_view text);

// A prompt that asks for `output_tokens` and counts as `input_tokens`, or as
// about ten if that is fewer. `number` makes it differ from other prompts.
std::string Prompt(int64_t number, int64_t input_tokens, int64_t output_tokens);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_TEXT_H_
