// Internal: how other threads hand work to the client's thread.

#ifndef LIMITER_CLIENT_MAILBOX_H_
#define LIMITER_CLIENT_MAILBOX_H_

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

namespace limiter::internal {

// Thread-safe. It is shared with timers and limiters, which may post to it
// after the client is gone.
class Mailbox {
 public:
  using Task = absl::AnyInvocable<void()>;

  static absl::StatusOr<std::shared_ptr<Mailbox>> Create();
  explicit Mailbox(std::array<int, 2> sockets) : sockets_(sockets) {}
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  // Drops `task` if the mailbox is closed.
  void Post(Task task);
  // Runs the tasks posted so far, in order.
  void RunTasks();
  // Drops the tasks that are left, and all later ones.
  void Close();

  // Readable while there are tasks.
  int descriptor() const { return sockets_[0]; }

 private:
  std::vector<Task> Take(bool close);

  const std::array<int, 2> sockets_;  // Holds one byte while there are tasks.
  std::mutex mutex_;
  std::vector<Task> tasks_;
  bool closed_ = false;
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_MAILBOX_H_
