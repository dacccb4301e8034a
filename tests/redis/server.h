// Child processes for tests and benchmarks; among them, a Redis of their own.

#ifndef LIMITER_TESTS_REDIS_SERVER_H_
#define LIMITER_TESTS_REDIS_SERVER_H_

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct redisContext;

namespace limiter::redis {

// Killed when this is destroyed, or if this process dies.
class Child {
 public:
  explicit Child(std::vector<std::string> command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Reads its output up to a line with `text`. False if it ends first.
  bool Prints(std::string_view text);
  void Signal(int signal) const;

 private:
  pid_t pid_;
  FILE* output_;
};

// redis-server on a free loopback port. It stores nothing. Throws on failure.
class Server {
 public:
  explicit Server(std::vector<std::string> flags = {});
  ~Server() { Stop(); }

  int port() const { return port_; }
  std::string url(const std::string& login = "") const;

  void Stop();
  // Empty, and on the same port.
  void Restart();
  void Freeze();
  void Thaw();

  // Runs a command, and returns the strings or numbers in its reply.
  std::vector<std::string> Run(const std::vector<std::string>& command);

 private:
  bool Start();

  const std::vector<std::string> flags_;
  int port_ = 0;
  std::optional<Child> child_;
  redisContext* context_ = nullptr;
};

}  // namespace limiter::redis

#endif  // LIMITER_TESTS_REDIS_SERVER_H_
