// Finds what a model reads in a request body of any supported API.

#ifndef LIMITER_BODIES_REQUEST_PROMPT_H_
#define LIMITER_BODIES_REQUEST_PROMPT_H_

#include "absl/status/status.h"
#include "limiter/bodies/request_json.h"
#include "limiter/estimate/prompt.h"

namespace limiter::internal {

// Adds the tools, system prompt and messages of `body` to `prompt`. An error
// names a member, as in "messages[2].content".
absl::Status ReadPrompt(simdjson::dom::object body, const Tokenizer& tokenizer,
                        Prompt& prompt);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REQUEST_PROMPT_H_
