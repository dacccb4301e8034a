// The file that a job's results go to, and that a resume starts from.

#ifndef LIMITER_JOB_OUTPUT_H_
#define LIMITER_JOB_OUTPUT_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/job/file.h"
#include "limiter/job/result.h"

namespace limiter::job {

// Failed rows are removed before they are tried again, and rows are otherwise
// only appended, so wherever a run is killed no id has two rows. A pipe or
// device is only appended to.
class Output {
 public:
  // Opens or creates `path` and locks it against other runs. The lock is the
  // kernel's, so it ends with the process however that ends.
  static absl::StatusOr<Output> Open(const std::string& path);

  // Visits the rows of earlier runs, but for a last one that was cut short.
  // Changes nothing. An error if the file holds anything else.
  absl::Status Read(absl::FunctionRef<absl::Status(const StoredResult&)> visit);

  // Leaves only the rows that succeeded. Requires Read(). After an error or a
  // crash the file is either as it was or as it should be.
  absl::Status KeepSuccesses();

  // Writes all of the row, or none.
  absl::Status Append(const Result& result);

  absl::Status Sync();

  const File& file() const { return file_; }

 private:
  explicit Output(File file);

  absl::Status Rewrite();
  absl::Status CopySuccesses(File& copy);

  File file_;
  bool regular_;
  int64_t size_ = 0;  // Up to the end of the last whole row.
  bool has_failures_ = false;
  bool lacks_line_end_ = false;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_OUTPUT_H_
