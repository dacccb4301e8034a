// What a run tells its user.

#ifndef LIMITER_JOB_PROGRESS_H_
#define LIMITER_JOB_PROGRESS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <ostream>
#include <string>

#include "limiter/clock.h"

namespace limiter::job {

struct Tally {
  int64_t rows = 0;  // Read so far.
  bool all_read = false;
  int64_t earlier = 0;  // Of those, finished by earlier runs.
  int64_t succeeded = 0;
  int64_t failed = 0;

  int64_t tokens = 0;                   // As the server reported them.
  int64_t tokens_per_minute_limit = 0;  // Zero if none is known.
  int64_t throttles = 0;
  int64_t faults = 0;  // Other attempts that failed and are repeated.
  int64_t unknown_outcomes = 0;
  int64_t other_model = 0;
  Duration paused_for = Duration::zero();

  int64_t left() const { return rows - earlier - succeeded - failed; }
  bool finished() const { return all_read && left() == 0; }
};

class Progress {
 public:
  // With the `columns` of a terminal, draws a bar; otherwise prints lines.
  Progress(std::ostream& out, std::optional<size_t> columns, Instant start);

  // Shows `tally` if it is time to.
  void Update(const Tally& tally, Instant now);

  // Prints a line that stays.
  void Note(const std::string& text);

  void Summarize(const Tally& tally, Instant now);

 private:
  struct Sample {
    Instant time = {};
    int64_t rows = 0;
    int64_t tokens = 0;
  };

  std::string Describe(const Tally& tally) const;

  std::ostream& out_;
  std::optional<size_t> columns_;
  Instant start_;
  Instant shown_;
  std::deque<Sample> last_minute_;
};

// The width of the terminal at `descriptor`, if there is one that can redraw.
std::optional<size_t> TerminalColumns(int descriptor);

}  // namespace limiter::job

#endif  // LIMITER_JOB_PROGRESS_H_
