#include "limiter/client/mailbox.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace limiter::internal {

absl::StatusOr<std::shared_ptr<Mailbox>> Mailbox::Create() {
  std::array<int, 2> sockets;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot start the client");
  }
  for (const int socket : sockets) fcntl(socket, F_SETFD, FD_CLOEXEC);
  return std::make_shared<Mailbox>(sockets);
}

Mailbox::~Mailbox() {
  for (const int socket : sockets_) close(socket);
}

void Mailbox::Post(Task task) {
  std::unique_lock lock(mutex_);
  if (closed_) return;
  const bool first = tasks_.empty();
  tasks_.push_back(std::move(task));
  if (first) send(sockets_[1], "", 1, MSG_DONTWAIT);
}

void Mailbox::RunTasks() {
  for (Task& task : Take(/*close=*/false)) std::exchange(task, nullptr)();
}

void Mailbox::Close() { Take(/*close=*/true); }

std::vector<Mailbox::Task> Mailbox::Take(bool close) {
  const std::lock_guard lock(mutex_);
  closed_ |= close;
  char byte = 0;
  if (!tasks_.empty()) recv(sockets_[0], &byte, 1, MSG_DONTWAIT);
  return std::exchange(tasks_, {});
}

}  // namespace limiter::internal
