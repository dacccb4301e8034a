// Recorded traffic, and the CSV files that hold it.

#ifndef LIMITER_SIM_TRACE_H_
#define LIMITER_SIM_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/clock.h"

namespace limiter::sim {

struct TraceRow {
  Duration arrival = Duration::zero();
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;

  friend bool operator==(const TraceRow&, const TraceRow&) = default;
};

// In order of arrival, the first at zero. Never empty.
using Trace = std::vector<TraceRow>;

// The longest file that the commands read: some ten million rows.
inline constexpr size_t kMaxTraceBytes = size_t{256} << 20;

// Reads CSV text with the columns input_tokens, output_tokens and, optionally,
// arrival_ms, in any order and letter case. Fields may be separated by commas,
// semicolons, tabs or bars. Other columns, lines above the header, blank lines
// and # comments are ignored. An error names the line and value.
absl::StatusOr<Trace> ParseTrace(std::string_view text);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_TRACE_H_
