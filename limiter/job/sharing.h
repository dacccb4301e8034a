// The quota that a job shares with other processes, if it does.

#ifndef LIMITER_JOB_SHARING_H_
#define LIMITER_JOB_SHARING_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "limiter/job/settings.h"
#include "limiter/quota_source.h"

namespace limiter::job {

// Gives a model's limiter its Options::source, which may be null.
using Sharing =
    std::function<std::shared_ptr<QuotaSource>(const std::string& model)>;

// Connects to the Redis in `settings`, if there is one. Unless they name the
// quota, it is that of `key`, or with no key that of the server at `origin`.
absl::StatusOr<Sharing> ConnectSharing(const Settings& settings,
                                       const std::string& origin,
                                       const std::string& key);

}  // namespace limiter::job

#endif  // LIMITER_JOB_SHARING_H_
