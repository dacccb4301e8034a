// One line of a job's output. docs/run.md describes the format.

#ifndef LIMITER_JOB_RESULT_H_
#define LIMITER_JOB_RESULT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "limiter/job/row.h"

namespace limiter::job {

// How every row that Format() makes begins.
inline constexpr std::string_view kResultPrefix = R"({"id":"limiter_line_)";

struct Result {
  int64_t line = 0;
  std::string id = {};  // As Row::id.
  uint64_t digest = 0;
  int status = 0;  // Of the last reply; 0 if there was none.
  std::string request_id = {};
  std::string body = {};                         // Any bytes.
  std::optional<RowError> error = std::nullopt;  // Unset for success.
  int64_t attempts = 0;
  int64_t unknown_outcomes = 0;  // Attempts that may have been billed too.
};

// One line of valid JSON, with its line feed, whatever the body holds.
std::string Format(const Result& result);

// What a resume needs to know of a row that was written earlier.
struct StoredResult {
  std::string id = {};
  uint64_t digest = 0;
  bool succeeded = false;
  int status = 0;  // As Result::status, for a row that failed.
};

// InvalidArgument if `line` is not a JSON object, and FailedPrecondition if it
// is one that Format() did not make.
absl::StatusOr<StoredResult> ParseResult(std::string_view line);

}  // namespace limiter::job

#endif  // LIMITER_JOB_RESULT_H_
