// What a job would take, worked out without sending anything.

#ifndef LIMITER_JOB_DRY_RUN_H_
#define LIMITER_JOB_DRY_RUN_H_

#include <string>

#include "absl/status/statusor.h"
#include "limiter/job/settings.h"

namespace limiter::job {

// A report on the rows that are left to send. Needs no key and writes no file.
absl::StatusOr<std::string> DryRun(const Settings& settings);

}  // namespace limiter::job

#endif  // LIMITER_JOB_DRY_RUN_H_
