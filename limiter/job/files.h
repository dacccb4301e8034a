// The files of a run, opened and checked against each other.

#ifndef LIMITER_JOB_FILES_H_
#define LIMITER_JOB_FILES_H_

#include <fstream>
#include <string>

#include "absl/status/statusor.h"
#include "limiter/job/input.h"
#include "limiter/job/ledger.h"
#include "limiter/job/output.h"
#include "limiter/job/settings.h"

namespace limiter::job {

struct Files {
  // Changes no file that exists. An error if two of them are the same, if
  // another run has the output, or if that does not belong to the input.
  static absl::StatusOr<Files> Open(const Settings& settings);

  Input input;
  Output output;
  Ledger ledger;
  std::ofstream log;       // Open only if one was asked for.
  std::string pause_path;  // Empty unless the output is a regular file.
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_FILES_H_
