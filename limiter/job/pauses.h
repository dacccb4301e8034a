// Waits that the server asked for, kept so that they outlast the process.

#ifndef LIMITER_JOB_PAUSES_H_
#define LIMITER_JOB_PAUSES_H_

#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace limiter::job {

struct Pause {
  absl::Time until = absl::InfinitePast();
  bool daily = false;  // For a daily quota.

  // Why a run stops rather than sit the pause out, if it is that long.
  std::optional<std::string> TooLong(absl::Time now) const;
};

// Stored in a small file that exists only while a pause is in force. Losing it
// costs one refused call, so a failure to read or write it is ignored.
class Pauses {
 public:
  // With an empty `path` nothing is stored. `account` says whose calls are
  // paused, and holds no secret. What was stored for another is ignored.
  Pauses(std::string path, std::string account);

  // The pause in force for `model`.
  std::optional<Pause> Find(const std::string& model, absl::Time now) const;

  void Extend(const std::string& model, const Pause& pause);

  // Writes the file if a pause has been extended or has ended.
  void Save(absl::Time now);

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::string account_;
  std::map<std::string, Pause> by_model_;
  bool changed_ = false;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_PAUSES_H_
