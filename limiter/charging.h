// How a provider turns a call into a charge against its limits.

#ifndef LIMITER_CHARGING_H_
#define LIMITER_CHARGING_H_

#include <cstdint>

namespace limiter {

struct Charging {
  // What output adds to the combined token limit.
  enum class Output : uint8_t {
    kLimitUpFront,  // `max_tokens` times `n`, on arrival.
    kLargerOfBoth,  // On arrival, the larger of the input and that limit.
    kAsGenerated,   // Only what is generated; `max_tokens` plays no part.
    kFree,          // Nothing.
  };
  // Whether output that was charged up front and not used comes back.
  enum class Refund : uint8_t { kYes, kNo, kOnceHeadersShowIt };

  Output output = Output::kLimitUpFront;
  Refund refund = Refund::kYes;
  bool cache_reads_count = true;
  // What one generated token counts as when the call is settled; 1 to 1000.
  int64_t output_multiplier = 1;
};

}  // namespace limiter

#endif  // LIMITER_CHARGING_H_
