// What a careful program does without a limiter: send, and back off on a 429.

#ifndef LIMITER_DEMO_BACKOFF_CLIENT_H_
#define LIMITER_DEMO_BACKOFF_CLIENT_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "limiter/clock.h"
#include "limiter/sandbox/requests.h"
#include "limiter/sim/random.h"

namespace limiter::demo {

// One connection, for one thread.
class BackoffClient {
 public:
  static constexpr Duration kFirstWait = std::chrono::seconds(1);
  static constexpr Duration kLongestWait = std::chrono::seconds(60);

  // `clock` must outlive it.
  BackoffClient(std::string base_url, Clock& clock, uint64_t seed);

  // Whether `post` was served. After each 429 it waits for as long as
  // Retry-After says, plus a random share of a wait that doubles. It gives up
  // only on another error, or when told to stop.
  bool Send(const sandbox::Post& post, const std::stop_token& stop);

 private:
  std::string base_url_;
  Clock& clock_;
  sim::Random random_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace limiter::demo

#endif  // LIMITER_DEMO_BACKOFF_CLIENT_H_
