// Internal: the client's thread, which takes each call from queue to callback.

#ifndef LIMITER_CLIENT_DISPATCHER_H_
#define LIMITER_CLIENT_DISPATCHER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "limiter/client/client.h"
#include "limiter/client/mailbox.h"
#include "limiter/client/multi.h"
#include "limiter/client/transfer.h"
#include "limiter/limiter.h"
#include "limiter/retry/loop.h"

namespace limiter::internal {

// A request that is ready to queue.
struct Order {
  Request request = {};  // With its cost, limiter and policy filled in.
  std::string url = {};
  // If not OK, the call ends with it at once.
  absl::Status error = absl::OkStatus();
  Client::Callback done = nullptr;
};

// The public methods are thread-safe, and mean what Client's do. All the rest
// runs on the dispatcher's thread.
class Dispatcher {
 public:
  // `options` has its provider and its connection limit filled in, and must
  // outlive this.
  Dispatcher(const ClientOptions& options, const Endpoint& endpoint,
             std::shared_ptr<Mailbox> mailbox);
  // Requires that it is idle.
  ~Dispatcher();

  void Submit(Order order);
  void StopSending();
  void Abort();
  void WaitUntilIdle();
  bool OnOwnThread() const {
    return std::this_thread::get_id() == thread_.get_id();
  }

 private:
  struct Call;
  using Step = void (Dispatcher::*)(Call&);

  void Run();
  // A task for any thread, which has `step` run here if the call still exists.
  auto Later(const Call& call, Step step);
  Call* Find(int64_t number);
  RetryCommons& CommonsOf(const std::shared_ptr<Limiter>& limiter);

  // A call's steps, in order. Any may end the call, and so destroy it.
  void Begin(Order order);
  void Queue(Call& call);
  void OnAdmission(Call& call, Admission admission);
  void OnTransferEnd(Call& call, const Transfer::Ending& ending);
  void Deliver(Call& call);

  void Cancel(Call& call) { Interrupt(call, Stop::kCancelled); }
  void Expire(Call& call) { Interrupt(call, Stop::kDeadline); }
  void Interrupt(Call& call, Stop stop);
  void CancelAll(bool in_flight_too);
  // Ends the call's attempt in flight, if it has one.
  void Land(Call& call);

  // A call that finds no connection free gives back its permit and is parked,
  // so that the limiter still decides when it leaves.
  void Park(Call& call);
  void ExpireIfParked(Call& call);
  void Unpark(size_t count);
  void Sweep(Instant now);

  const ClientOptions& options_;
  const TransferSettings settings_;
  const std::shared_ptr<Mailbox> mailbox_;
  Multi multi_;

  std::map<std::weak_ptr<Limiter>, RetryCommons, std::owner_less<>> commons_;
  std::map<int64_t, std::unique_ptr<Call>> calls_;
  absl::flat_hash_set<Call*> in_flight_;
  std::set<std::pair<Priority, int64_t>> parked_;
  size_t connections_freed_ = 0;
  int64_t last_number_ = 0;
  bool running_ = true;

  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::condition_variable idle_;
  int64_t unfinished_ = 0;  // Guarded by `mutex_`.
  std::thread thread_;      // Last, so that it starts with the rest in place.
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_DISPATCHER_H_
