// Made-up traffic, for when there is no trace.

#ifndef LIMITER_SIM_TRAFFIC_H_
#define LIMITER_SIM_TRAFFIC_H_

#include <cstdint>
#include <utility>

#include "limiter/sim/trace.h"

namespace limiter::sim {

// Sizes follow the quantiles of public traces: Microsoft's Azure LLM inference
// traces of 2023 (conversation and code), and Mooncake's conversation trace.
enum class Traffic : uint8_t {
  kChat,         // About 1,000 tokens in and 250 out.
  kCode,         // Up to 7,500 in; short answers.
  kLongContext,  // About 8,000 in, and one in a hundred above 100,000.
};

inline constexpr std::pair<const char*, Traffic> kTrafficNames[] = {
    {"chat", Traffic::kChat},
    {"code", Traffic::kCode},
    {"long", Traffic::kLongContext}};

// Independent rows that arrive at random, three a second. Requires `rows` > 0.
Trace GenerateTrace(Traffic traffic, uint64_t seed, int rows = 2000);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_TRAFFIC_H_
