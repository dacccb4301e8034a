// Every provider's token counts to one Usage.

#ifndef LIMITER_BODIES_REPLY_USAGE_H_
#define LIMITER_BODIES_REPLY_USAGE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "limiter/cost.h"

namespace limiter::internal {

class UsageCounts {
 public:
  enum Count : uint8_t {
    kPrompt,      // Input, cache included.
    kInput,       // Input, without any kCacheRead and kCacheWrite.
    kCacheRead,   // Cache reads that are counted apart.
    kCacheWrite,  //
    kCached,      // Cache reads that the input includes.
    kToolPrompt,  // Input beyond kPrompt.
    kOutput,      //
    kThoughts,    // Output beyond kOutput.
    kTotal,
  };

  // The count that a member of a usage object holds.
  static std::optional<Count> Find(std::string_view name);

  // A stream's counts are cumulative, so a later one replaces an earlier one.
  void Set(Count count, std::string_view text);

  // Absent if the input is unreported or any count is absurd: the caller's
  // estimate is then a better charge than zero.
  std::optional<Usage> Total() const;

 private:
  std::array<int64_t, kTotal + 1> counts_{};
  bool absurd_ = false;
};

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_USAGE_H_
