// Internal: the sockets to Redis. All that knows hiredis.

#ifndef LIMITER_REDIS_WIRE_H_
#define LIMITER_REDIS_WIRE_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/redis/url.h"

struct redisContext;
struct redisReply;

namespace limiter::redis::internal {

// One socket runs the script and another hears news. Each step blocks for the
// timeout at most. After an error, make a new one. Not thread-safe.
class Wire {
 public:
  struct Call {
    std::string quota;  // Its name.
    std::string member;
    std::string report;
  };
  // The script can fail for one quota while the others are well.
  using Result = absl::StatusOr<std::vector<int64_t>>;

  // Connects, logs in, loads the script and subscribes.
  static absl::StatusOr<Wire> Open(const Address& address, Duration timeout);

  // Runs the script for each call, in one round trip.
  absl::StatusOr<std::vector<Result>> Sync(std::span<const Call> calls);

  // Once this is readable, ReadNews() gives the StateKey() of each quota that
  // has some.
  int news_socket() const;
  absl::StatusOr<std::vector<std::string>> ReadNews();

 private:
  struct Free {
    void operator()(redisContext* context) const;
    void operator()(redisReply* reply) const;
  };
  using Socket = std::unique_ptr<redisContext, Free>;
  using Reply = std::unique_ptr<redisReply, Free>;
  using Words = std::initializer_list<std::string_view>;

  Wire(Address address, Duration timeout);

  absl::Status Connect(Socket& socket) const;
  static void Send(const Socket& socket, Words words);
  // Receive() gives Redis's refusal as a reply, and Ask() as an error.
  absl::StatusOr<Reply> Receive(const Socket& socket) const;
  absl::StatusOr<Reply> Ask(const Socket& socket, Words words) const;
  absl::Status Broken(const Socket& socket) const;
  absl::Status Refused(const redisReply& reply) const;

  Address address_;
  Duration timeout_;
  Socket commands_;
  Socket news_;
  std::string script_hash_;
};

std::string StateKey(std::string_view quota);

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_WIRE_H_
