// Internal: the thread that syncs members with Redis.

#ifndef LIMITER_REDIS_LINK_H_
#define LIMITER_REDIS_LINK_H_

#include <array>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/quota_source.h"
#include "limiter/redis/connection.h"
#include "limiter/redis/member.h"
#include "limiter/redis/url.h"
#include "limiter/redis/wire.h"

namespace limiter::redis::internal {

// Thread-safe. Its mutex is taken under a limiter's, so it is never held while
// waking one, nor during I/O.
class Link {
 public:
  // One limiter's place.
  class Seat {
   public:
    explicit Seat(std::string quota);

   private:
    friend class Link;
    enum class Stage : uint8_t { kOutside, kJoining, kJoined, kLeaving };

    const std::string quota_;
    const std::string id_;
    std::function<void()> wake_;
    Stage stage_ = Stage::kOutside;
    Member member_;
  };

  // Returns once it has connected. The thread ends with the last reference.
  static absl::StatusOr<std::shared_ptr<Link>> Start(Address address,
                                                     ConnectionOptions options);
  Link(Address address, ConnectionOptions options, std::array<int, 2> bell);
  ~Link();

  // These two wait for a sync, unless Redis is gone.
  void Join(const std::shared_ptr<Seat>& seat, std::function<void()> wake);
  void Leave(Seat& seat);

  QuotaSource::Supply Exchange(Seat& seat, QuotaSource::Need need);
  SharedStats GetStats(const Seat& seat);

 private:
  using Seats = std::vector<std::shared_ptr<Seat>>;

  void Stop();
  void AwaitSync(const Seat& seat, std::unique_lock<std::mutex>& lock);
  // Ends the thread's sleep. Needs the mutex.
  void Ring();

  // On the thread.
  void Run();
  absl::Status Connect();
  // Returns the seats that are due, or nothing if the thread is to end.
  std::optional<Seats> Wait();
  void Sleep(Duration time);
  void Sync(const Seats& seats);
  std::vector<absl::StatusOr<Answer>> Send(
      const std::vector<Wire::Call>& calls);

  const Address address_;
  const ConnectionOptions options_;
  const std::array<int, 2> bell_;  // A pipe.
  std::thread thread_;
  std::optional<Wire> wire_;  // The thread's own.

  std::mutex mutex_;
  std::condition_variable synced_;
  Seats seats_;
  Instant sleeps_until_;  // Instant() while it is awake.
  bool stopping_ = false;
  absl::Status status_;
};

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_LINK_H_
