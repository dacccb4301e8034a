// One quota, one pause and one breaker for many processes, kept on Redis.
//
//   auto redis = limiter::redis::Connection::Open("redis://localhost:6379/0");
//   if (!redis.ok()) return redis.status();
//   auto gate = limiter::Limiter::Create(
//       {.requests_per_minute = 500, .source = redis->Share("openai/gpt-4o")});

#ifndef LIMITER_REDIS_CONNECTION_H_
#define LIMITER_REDIS_CONNECTION_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/quota_source.h"

namespace limiter::redis {
namespace internal {
class Link;
}  // namespace internal

struct ConnectionOptions {
  // Redis counts as gone if it takes longer to answer. From 1 ms to 2 s.
  Duration timeout = std::chrono::milliseconds(500);
  // Called with the cause when Redis is lost, and with OK when it is back. It
  // runs on the connection's thread, which it must not block.
  std::function<void(const absl::Status&)> on_change = nullptr;
};

// One thread and two sockets, for any number of quotas. Copies share them, and
// they last until the last copy and the last limiter are gone. Thread-safe.
// After fork(), open it in the child.
class Connection {
 public:
  // `url` is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] or
  // unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE]. Fails unless the server can
  // be used now. No error holds the credentials.
  static absl::StatusOr<Connection> Open(std::string_view url,
                                         ConnectionOptions options = {});

  // For Options::source of one limiter, which must use the default clock.
  // Limiters share a quota if they give the same `name`, which is stored in
  // Redis: do not put an API key in it.
  //
  // Creating and destroying that limiter each wait for one round trip, or until
  // that times out. Nothing else waits on the network.
  std::shared_ptr<QuotaSource> Share(std::string name) const;

 private:
  explicit Connection(std::shared_ptr<internal::Link> link)
      : link_(std::move(link)) {}

  std::shared_ptr<internal::Link> link_;
};

}  // namespace limiter::redis

#endif  // LIMITER_REDIS_CONNECTION_H_
