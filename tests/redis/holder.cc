// A process to be killed. It shares 60 requests a minute and 4 calls in flight
// on the Redis at its argument, takes three permits and keeps them.

#include <unistd.h>

#include <iostream>
#include <vector>

#include "limiter/limiter.h"
#include "limiter/redis/connection.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto redis = limiter::redis::Connection::Open(argv[1]);
  if (!redis.ok()) return 1;
  const auto gate = limiter::Limiter::Create({.requests_per_minute = 60,
                                              .max_in_flight = 4,
                                              .ramp_up = false,
                                              .source = redis->Share("quota")});
  std::vector<limiter::Admission> permits;
  while (permits.size() < 3) {
    if (!permits.emplace_back((*gate)->Acquire({})).ok()) return 1;
  }
  std::cout << "holding\n" << std::flush;
  pause();
}
