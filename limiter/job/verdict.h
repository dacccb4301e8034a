// What the end of a call means for its row and for the run.

#ifndef LIMITER_JOB_VERDICT_H_
#define LIMITER_JOB_VERDICT_H_

#include <cstdint>
#include <optional>

#include "limiter/client/client.h"
#include "limiter/job/row.h"

namespace limiter::job {

struct Verdict {
  enum class Kind : uint8_t {
    kSucceeded,
    kFailed,      // The row is at fault.
    kSuspect,     // Either the row is, or the URL or the key.
    kUnfinished,  // Cut short because the run is stopping.
    kStop,        // No row can succeed now.
  };

  Kind kind = Kind::kSucceeded;
  // Holds nothing from the reply's body.
  std::optional<RowError> error = std::nullopt;
};

Verdict Judge(const Response& response);

}  // namespace limiter::job

#endif  // LIMITER_JOB_VERDICT_H_
