// What the tools that a request offers add to its prompt.

#ifndef LIMITER_BODIES_REQUEST_TOOLS_H_
#define LIMITER_BODIES_REQUEST_TOOLS_H_

#include <cstdint>

#include "limiter/bodies/request_json.h"
#include "limiter/estimate/prompt.h"

namespace limiter::internal {

// How a provider shows tools to its model.
enum class ToolStyle : uint8_t { kOpenAi, kAnthropic };

// Adds what offering any tools costs. The model or the `first` tool gives the
// style of them all.
ToolStyle BeginTools(Json first, Prompt& prompt);

// Adds the definition of `tool`, which must be an object.
void AddTool(Json tool, ToolStyle style, const Tokenizer& tokenizer,
             Prompt& prompt);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REQUEST_TOOLS_H_
