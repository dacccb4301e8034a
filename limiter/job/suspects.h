// Tells a wrong URL or key from rows with a wrong model or path.

#ifndef LIMITER_JOB_SUSPECTS_H_
#define LIMITER_JOB_SUSPECTS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "limiter/clock.h"
#include "limiter/job/backlog.h"
#include "limiter/job/result.h"

namespace limiter::job {

// Both draw the same replies, such as 404. So until the server has answered one
// call properly those results are held back, and each lane is tried a few
// times. The run is at fault if no lane does better.
class Suspects {
 public:
  // How many of a lane's rows are refused before it is closed.
  static constexpr int kTries = 5;
  // And how many in a row, once it has worked, show that access has been lost.
  static constexpr int kRelapse = 20;
  // Such replies come fast, so after this long without one a lane opens fully.
  static constexpr Duration kSilence = std::chrono::seconds(1);

  // Each returns the results that are now known to be their rows' own.
  std::vector<Result> OnAnswer(size_t lane, Result result);
  std::vector<Result> OnSuspect(size_t lane, Result result);

  // How many rows `lane` may have unfinished, `open_for` after it opened.
  int64_t Allowance(size_t lane, Duration open_for) const;

  // What the server said, if the run is at fault. Rows that `backlog` has not
  // got yet are no defence once a lane has been closed.
  std::optional<std::string> Conviction(const Backlog& backlog,
                                        bool all_read) const;

 private:
  struct Record {
    bool worked = false;
    int streak = 0;
  };

  int Streak(size_t lane) const;

  bool answered_ = false;
  std::optional<std::string> relapse_;
  std::map<size_t, Record> lanes_;
  std::vector<Result> held_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_SUSPECTS_H_
