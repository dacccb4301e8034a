// Sends a file of requests as fast as the quota allows, and loses none.

#ifndef LIMITER_JOB_RUN_H_
#define LIMITER_JOB_RUN_H_

#include "absl/status/statusor.h"
#include "limiter/job/settings.h"

namespace limiter::job {

// How a run ended, as an exit status.
enum class Exit : int {
  kSucceeded = 0,
  kSomeFailed = 1,
  kStopped = 3,
  kInterrupted = 130,
};

// Runs or resumes the job, and tells of it on standard error. An error means
// bad settings or unreadable input. Takes over the process's signals.
absl::StatusOr<Exit> Run(const Settings& settings);

}  // namespace limiter::job

#endif  // LIMITER_JOB_RUN_H_
