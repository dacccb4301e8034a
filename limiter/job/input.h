// A job's requests, from a file or a pipe.

#ifndef LIMITER_JOB_INPUT_H_
#define LIMITER_JOB_INPUT_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/job/file.h"
#include "limiter/job/line_reader.h"
#include "limiter/job/row.h"

namespace limiter::job {

// Finds a row again. Rows wait their turn in this form, so that reading far
// ahead takes little memory however long they are.
struct Bookmark {
  int64_t line = 0;
  int64_t offset = 0;
  uint32_t size = 0;
  uint32_t check = 0;
};

class Input {
 public:
  // A row is valid until its visitor returns.
  using Visitor = absl::FunctionRef<absl::Status(Row&, const Bookmark&)>;

  // Opens `path`, or standard input for "-". Reads enough to refuse, naming the
  // cause, what is not JSON lines at all.
  static absl::StatusOr<Input> Open(const std::string& path);

  // Reads one block, waiting for it if need be, and visits the rows that it
  // completes. Stops at the visitor's first error.
  absl::Status Scan(Visitor visit);
  absl::Status ScanToEnd(Visitor visit);

  // Whether every row has been visited.
  bool done() const { return reader_.at_end() && reader_.unread().empty(); }
  // Whether Scan() would return at once, or comes to within `wait`.
  bool Ready(std::chrono::milliseconds wait) const {
    return fresh_ || file_.IsReadable(wait);
  }
  // Whether rows are still coming from another process.
  bool piped() const { return copy_.has_value(); }

  // Starts again from the first row. Requires done().
  absl::Status Rewind();

  // The row at `bookmark`, which points into `text`. An error if the file has
  // changed since it was scanned.
  absl::StatusOr<Row> Load(const Bookmark& bookmark, std::string& text) const;

  const File& file() const { return file_; }

 private:
  explicit Input(File file);

  absl::Status Fill();

  File file_;
  int64_t start_ = 0;         // Standard input may be a partly read file.
  std::optional<File> copy_;  // Of a pipe, so that it can be read again.
  LineReader reader_{kMaxRowBytes};
  bool fresh_ = true;  // Nothing that Open() read has been visited.
  bool bare_bodies_ = false;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_INPUT_H_
