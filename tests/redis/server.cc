#include "tests/redis/server.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <array>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <utility>

namespace limiter::redis {
namespace {

void Require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error(failure);
}

int FreePort() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  Require(bind(probe, generic, size) == 0 &&
              getsockname(probe, generic, &size) == 0,
          "no port is free");
  close(probe);
  return ntohs(address.sin_port);
}

void Flatten(const redisReply& reply, std::vector<std::string>& texts) {
  if (reply.str != nullptr) texts.emplace_back(reply.str, reply.len);
  Require(reply.type != REDIS_REPLY_ERROR, texts.empty() ? "" : texts.back());
  if (reply.type == REDIS_REPLY_INTEGER)
    texts.push_back(std::to_string(reply.integer));
  for (size_t i = 0; i < reply.elements; ++i) Flatten(*reply.element[i], texts);
}

}  // namespace

Child::Child(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  std::array<int, 2> ends = {};
  Require(pipe(ends.data()) == 0, "cannot make a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  pid_ = fork();
  Require(pid_ >= 0, "cannot fork");
  if (pid_ == 0) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    dup2(ends[1], STDOUT_FILENO);
    execvp(words[0], words.data());
    _exit(127);
  }
  close(ends[1]);
  output_ = fdopen(ends[0], "r");
}

Child::~Child() {
  Signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
  std::fclose(output_);
}

bool Child::Prints(std::string_view text) {
  std::array<char, 1024> line = {};
  while (std::fgets(line.data(), line.size(), output_) != nullptr) {
    if (std::string_view(line.data()).find(text) != std::string_view::npos)
      return true;
  }
  return false;
}

void Child::Signal(int signal) const { kill(pid_, signal); }

Server::Server(std::vector<std::string> flags) : flags_(std::move(flags)) {
  // Another program may take the port first.
  for (int attempt = 0; attempt < 5; ++attempt) {
    port_ = FreePort();
    if (Start()) return;
  }
  Require(false, "cannot start redis-server; is it installed?");
}

bool Server::Start() {
  std::vector<std::string> command = {"redis-server",
                                      "--bind",
                                      "127.0.0.1",
                                      "--port",
                                      std::to_string(port_),
                                      "--save",
                                      "",
                                      "--dbfilename",
                                      "limiter-test-never-written.rdb"};
  command.insert(command.end(), flags_.begin(), flags_.end());
  return child_.emplace(command).Prints("eady to accept connections");
}

std::string Server::url(const std::string& login) const {
  return "redis://" + login + "127.0.0.1:" + std::to_string(port_);
}

void Server::Stop() {
  redisFree(std::exchange(context_, nullptr));
  child_.reset();
}

void Server::Restart() {
  Stop();
  Require(Start(), "cannot restart redis-server");
}

void Server::Freeze() { child_->Signal(SIGSTOP); }
void Server::Thaw() { child_->Signal(SIGCONT); }

std::vector<std::string> Server::Run(const std::vector<std::string>& command) {
  if (context_ == nullptr) context_ = redisConnect("127.0.0.1", port_);
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<void, void (*)(void*)> reply(
      redisCommandArgv(context_, static_cast<int>(starts.size()), starts.data(),
                       sizes.data()),
      freeReplyObject);
  if (reply == nullptr) throw std::runtime_error(context_->errstr);
  std::vector<std::string> texts;
  Flatten(*static_cast<const redisReply*>(reply.get()), texts);
  return texts;
}

}  // namespace limiter::redis
