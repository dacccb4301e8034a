// Splits a file into lines, in bounded memory.

#ifndef LIMITER_JOB_LINE_READER_H_
#define LIMITER_JOB_LINE_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "limiter/job/file.h"

namespace limiter::job {

struct Line {
  int64_t number = 0;  // From 1, as an editor counts.
  int64_t offset = 0;  // Of `text`, from where reading began.
  // Without a byte-order mark or the white space around it. Never empty.
  std::string_view text = {};
  bool too_long = false;  // `text` is only its start.
  bool terminated = true;
};

// Reading and splitting are apart, so that a caller can choose not to block.
class LineReader {
 public:
  explicit LineReader(size_t max_line_bytes) : max_bytes_(max_line_bytes) {}

  // Reads one block, and invalidates the lines returned so far.
  absl::Status Fill(File& file);

  // The next line that is not blank, or nullopt until there has been another
  // Fill(). A line is reported too long without waiting for its end.
  std::optional<Line> Next();

  // Passes `visit` each line up to the end of `file`, or to its first error.
  absl::Status ForEach(File& file,
                       absl::FunctionRef<absl::Status(const Line&)> visit);

  // A reader for which the file ends after what has been read so far.
  LineReader Cut() const {
    LineReader cut = *this;
    cut.at_end_ = true;
    return cut;
  }

  // What has been read and not yet returned.
  std::string_view unread() const {
    return std::string_view(buffer_).substr(start_);
  }
  // Whether a Fill() has met the end of the file.
  bool at_end() const { return at_end_; }

 private:
  size_t max_bytes_;
  std::string buffer_;
  int64_t buffer_offset_ = 0;
  size_t start_ = 0;
  size_t searched_ = 0;  // This much of unread() is known to hold no line end.
  int64_t lines_ = 0;
  bool skipping_ = false;  // In the rest of a line that was too long.
  bool at_end_ = false;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_LINE_READER_H_
