// Moves a job's rows from its input, through the client, to its output.

#ifndef LIMITER_JOB_RUNNER_H_
#define LIMITER_JOB_RUNNER_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/bodies/request.h"
#include "limiter/client/client.h"
#include "limiter/job/backlog.h"
#include "limiter/job/destination.h"
#include "limiter/job/files.h"
#include "limiter/job/models.h"
#include "limiter/job/progress.h"
#include "limiter/job/run.h"
#include "limiter/job/suspects.h"
#include "limiter/job/watchdog.h"

namespace limiter::job {

// The thread that calls Run() reads and posts. Results are written on the
// client's thread as they come, so none waits in memory for a kill to lose it.
class Runner {
 public:
  // `client` must pass its events to OnEvent(). `key` is the one that it sends.
  Runner(const Destination& destination, Files& files, Client& client,
         std::string key, Sharing sharing, Duration patience);

  // Call it once.
  absl::StatusOr<Exit> Run();

  void OnEvent(const Event& event);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // The rows with one path and model.
  struct Lane {
    std::shared_ptr<Limiter> limiter;
    Instant opens;
    int64_t allowance = 0;  // How many may be unfinished.
  };

  // Each returns whether it did anything, and lets go of `lock` meanwhile.
  bool Read(Lock& lock);
  bool Send(Lock& lock, Instant now);

  absl::Status Enter(Row& row, const Bookmark& bookmark);
  absl::Status Post(const Backlog::Ticket& ticket);
  void OnResponse(const Backlog::Ticket& ticket, Result result,
                  Response response);

  // The rest require `mutex_`.
  absl::StatusOr<size_t> LaneOf(const Row& row);
  bool WantsInput() const;
  void Write(const Result& result);
  void SetAllowances();
  void Supervise(Instant now);
  // Sends no more. Only the first cause is told.
  void Halt(const std::string& cause);
  void OnInputError(const absl::Status& error);
  absl::StatusOr<Exit> Conclude();

  const Destination& destination_;
  Files& files_;
  Client& client_;
  const std::string key_;
  const EventLog log_;
  RequestEstimator estimator_;

  // These are for the thread in Run() alone.
  Models models_;
  absl::flat_hash_map<std::pair<std::string, std::string>, size_t> routes_;
  std::vector<Lane> lanes_;

  // Guards the rest, and the output and the ledger.
  std::mutex mutex_;
  std::condition_variable wake_;
  Backlog backlog_;
  Suspects suspects_;
  Watchdog watchdog_;
  Tally tally_;
  Progress progress_;
  Instant next_check_ = {};
  int64_t faults_in_a_row_ = 0;
  bool halted_ = false;
  bool cut_off_ = false;  // From Redis.
  absl::Status input_error_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_RUNNER_H_
