// Internal: the state that a Limiter and its permits share.
//
// The books are in a lock-free ledger, and a call that they can answer touches
// nothing else (fast_path.cc). Everything else is the slow path, which works in
// turns under one mutex: the queue (waiting.cc), replies (replies.cc) and
// settings (core.cc). While calls wait, the books are marked closed, which
// sends everyone to the slow path; so nothing passes a waiter, and no
// settlement goes unnoticed by it.

#ifndef LIMITER_CORE_CORE_H_
#define LIMITER_CORE_CORE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "limiter/bucket/books.h"
#include "limiter/bucket/call.h"
#include "limiter/bucket/ledger.h"
#include "limiter/bucket/tariff.h"
#include "limiter/core/coarse_clock.h"
#include "limiter/core/thread_state.h"
#include "limiter/core/waiter.h"
#include "limiter/feedback/breaker.h"
#include "limiter/feedback/capacity.h"
#include "limiter/options.h"
#include "limiter/permit.h"
#include "limiter/queue/wait_queue.h"
#include "limiter/signal.h"
#include "limiter/stats.h"

namespace limiter::internal {

// Thread-safe. A reference count in each permit would double the cost of a
// call, so the core owns itself until it is shut down and no permit is left.
class Core : public std::enable_shared_from_this<Core> {
 public:
  // Requires valid options.
  static std::shared_ptr<Core> Create(Options options);
  explicit Core(Options options);

  const Options& options() const { return options_; }
  const Tariff& tariff() const { return tariff_; }
  Clock& clock() const { return *options_.clock; }

  // Admission. The first three are inline in fast_path.cc, for use there only.
  Admission TryAcquire(const Cost& cost, Priority priority);
  // Admits a call that is willing to wait, if it need not. Returns what one of
  // `admitted(call)` and `must_wait()` does.
  template <typename Admitted, typename MustWait>
  auto AcquireIfFree(const Cost& cost, const Wait& wait, Admitted admitted,
                     MustWait must_wait);
  Admission Admit(const Call& call);
  void Enqueue(std::unique_ptr<Waiter> waiter, const Wait& wait);
  std::optional<Refusal> Peek(const Cost& cost, Priority priority);

  // The end of a call, after which the core may be gone. Settle() is inline
  // too.
  void Settle(const Call& call, const Usage& usage);
  void Drop(const Call& call, bool served);
  void Cancel(const Call& call);

  void OnGoodReply(const Call& call, const Signal& signal);
  void OnOtherModel();
  // Ends the call, unless `earlier` is an error that already has. The core then
  // stays until the permit calls Forget().
  void OnError(const Call& call, const Signal& signal,
               std::optional<ReplyClass> earlier);
  void Forget();

  // Settings. `edit` changes a copy of the given limits.
  absl::Status EditLimits(absl::FunctionRef<void(std::vector<Limit>&)> edit);
  void SetMaxInFlight(std::optional<int64_t> calls);
  void ResetBreaker();
  void Shutdown();
  Stats GetStats();

 private:
  class Turn;
  using Waiters = std::vector<std::unique_ptr<Waiter>>;

  // fast_path.cc
  Demand DemandOf(std::span<const Cost> costs, Priority priority) const;
  // Makes one attempt. Returns what `admitted(call)` does, or else what
  // `off_tab(now, attempt)` does, which must check that the cost is valid.
  template <typename Admitted, typename OffTab>
  auto TakeOnTab(const Cost& cost, Priority priority, Ledger::Spend spend,
                 Admitted admitted, OffTab off_tab);
  Admission TryOffTab(const Cost& cost, Priority priority, Instant now,
                      Ledger::Attempt attempt);
  std::optional<Call> AcquireOffTab(const Cost& cost, Priority priority,
                                    Instant now, Ledger::Attempt attempt);
  Ledger::Attempt SettleOnTab(const Call& call, const Usage& usage);
  void SettleOffTab(const Call& call, const Usage& usage,
                    Ledger::Attempt attempt);
  void End(const Call& call, const Settlement& settlement,
           const Amounts& withheld = {});
  static Refusal RefusalOf(const Ruling& ruling, Instant now);

  // The rest need the mutex.

  // waiting.cc
  Admission TryLocked(const Cost& cost, Priority priority);
  std::optional<Refusal> Obstacle(const Demand& demand, Turn& turn);
  std::optional<Refusal> Hopeless(const Demand& demand, const Amounts& ahead,
                                  Instant deadline, const Books& books) const;
  Refusal TooLate(const Ruling& ruling, Instant now) const;
  void Dispatch(Turn& turn);
  Instant AdmitNext(Waiter& waiter, Turn& turn);
  void RefuseWhere(Turn& turn,
                   absl::FunctionRef<std::optional<Refusal>(Waiter&)> judge);
  void Answer(uint64_t id, std::optional<Refusal> refusal, Turn& turn);
  void RefuseWhatNeverFits(Turn& turn);
  void SetTimer(Instant due);

  // replies.cc
  void EndLocked(const Call& call, const Settlement& settlement,
                 const Amounts& withheld, Turn& turn);
  void ObeyError(const Call& call, const Signal& signal, Turn& turn);
  void Stop(const Breaker::Stop& stop, Turn& turn);

  // core.cc
  // Brings the books in line with everything that the slow path knows.
  void Publish(Turn& turn, const Amounts& next = {});

  // sharing.cc
  struct Shared {
    bool replan = false;
    Instant review_at = kNever;
  };
  // Makes an exchange with the source, and appends its meters to `plans_`.
  Shared Share(Turn& turn, const Amounts& next);

  const Options options_;
  const CoarseClock coarse_;
  Tariff tariff_;
  Ledger ledger_;
  // Good replies are not worth the mutex if sent before the first, or if they
  // come before the second.
  alignas(64) std::atomic<Instant> headers_sent_from_{Instant()};
  std::atomic<Instant> headers_wanted_at_{Instant()};
  std::atomic<bool> stopped_ = false;
  alignas(64) std::atomic<uint64_t> last_waiter_id_ = 0;

  std::mutex mutex_;
  std::shared_ptr<Core> self_;
  bool shut_down_ = false;
  int64_t failed_permits_ = 0;
  int64_t max_in_flight_;
  WaitQueue queue_;
  Capacity capacity_;
  Breaker breaker_;
  std::vector<MeterPlan> plans_;
  std::optional<Clock::Timer> timer_;
  Waiters outbox_;  // Answered, and on their way to the clock's thread.
  Instant headers_burst_ends_;
  int headers_in_burst_ = 0;
  std::optional<QuotaSource::Reading> reading_;
  Stats stats_;
};

// One visit to the slow path. It holds the mutex; at its end it admits whoever
// can go, unlocks, and only then delivers the answers.
class Core::Turn {
 public:
  explicit Turn(Core& core);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // As this turn last read or changed them.
  const Books& books() const { return work_.books; }
  Instant now() const { return books().now(); }

  // Ledger::Update(), which Capacity gets to see.
  bool Update(absl::FunctionRef<bool(Books&)> change);

  // Waiters to deliver on this thread.
  Waiters answered;
  // The one whose callback may run on this thread too, as it has only just
  // come.
  uint64_t newcomer = 0;
  // Whether every callback may, on the clock's thread or at shutdown.
  bool runs_callbacks = false;

 private:
  const std::shared_ptr<Core> core_;
  std::unique_lock<std::mutex> lock_;
  Workspace& work_;
};

inline Refusal InvalidCall(absl::Status error) {
  return {.reason = Refusal::Reason::kInvalid, .error = std::move(error)};
}

}  // namespace limiter::internal

#endif  // LIMITER_CORE_CORE_H_
