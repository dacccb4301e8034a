#include "limiter/job/sharing.h"

#include "absl/status/status.h"

#ifdef LIMITER_HAS_REDIS
#include "limiter/pools/key.h"
#include "limiter/pools/name.h"
#include "limiter/redis/connection.h"
#endif

namespace limiter::job {

absl::StatusOr<Sharing> ConnectSharing(
    const Settings& settings, [[maybe_unused]] const std::string& origin,
    [[maybe_unused]] const std::string& key) {
  if (!settings.redis) return [](const std::string&) { return nullptr; };
#ifdef LIMITER_HAS_REDIS
  const auto redis = redis::Connection::Open(*settings.redis);
  if (!redis.ok()) return redis.status();
  // Named as Pools would, so that a job and a service can share a quota.
  const std::string account = settings.redis_name.value_or(
      key.empty() ? origin : PoolKey::Digest(key).label());
  return [redis = *redis, account](const std::string& model) {
    return redis.Share(ToString(PoolName{account, model}));
  };
#else
  return absl::UnimplementedError(
      "--redis needs a build with LIMITER_BUILD_REDIS, as scripts/test makes");
#endif
}

}  // namespace limiter::job
