#include "limiter/client/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <stop_token>
#include <vector>

#include "limiter/client/exchange.h"

namespace limiter::internal {
namespace {

using std::chrono::steady_clock;

// How often stalls are looked for, and how many parked calls then try again.
constexpr Duration kSweepInterval = std::chrono::milliseconds(100);
constexpr size_t kUnparkedPerSweep = 64;

// A call that is admitted at the last moment still gets this long to connect.
constexpr Duration kLeastConnectTime = std::chrono::seconds(1);

// Gives its permit back if the call has ended by the time that it arrives.
struct HeldAdmission {
  explicit HeldAdmission(Admission from) : admission(std::move(from)) {}
  HeldAdmission(HeldAdmission&&) = default;
  ~HeldAdmission() {
    if (admission.ok()) admission->Cancel();
  }
  Admission admission;
};

}  // namespace

struct Dispatcher::Call {
  Call(int64_t own_number, Order from, RetryCommons& commons)
      : number(own_number),
        order(std::move(from)),
        loop(limiter(), commons, *order.request.retry, order.request.deadline,
             order.request.id.value_or(number)) {}

  Limiter& limiter() const { return *order.request.limiter; }
  std::pair<Priority, int64_t> place() const {
    return {order.request.retry->priority, number};
  }
  void ClearTimer(std::optional<Clock::Timer>& timer) const {
    if (timer) limiter().clock().Cancel(*std::exchange(timer, std::nullopt));
  }

  const int64_t number;
  Order order;
  RetryLoop loop;
  Response response;
  // Both are set while an attempt is in flight.
  std::unique_ptr<Exchange> exchange;
  std::unique_ptr<Transfer> transfer;

  std::stop_source leave_queue;
  std::optional<Clock::Timer> wait_timer;  // For backing off, or when parked.
  std::optional<Clock::Timer> deadline_timer;
  std::optional<std::stop_callback<absl::AnyInvocable<void()>>> on_stop;
};

Dispatcher::Dispatcher(const ClientOptions& options, const Endpoint& endpoint,
                       std::shared_ptr<Mailbox> mailbox)
    : options_(options),
      settings_(endpoint, options_.ca_file),
      mailbox_(std::move(mailbox)),
      multi_(*options_.max_connections, mailbox_->descriptor()),
      thread_([this] { Run(); }) {}

Dispatcher::~Dispatcher() {
  mailbox_->Post([this] { running_ = false; });
  thread_.join();
  mailbox_->Close();
}

void Dispatcher::Submit(Order order) {
  {
    const std::lock_guard lock(mutex_);
    ++unfinished_;
  }
  mailbox_->Post(
      [this, order = std::move(order)]() mutable { Begin(std::move(order)); });
}

void Dispatcher::StopSending() {
  if (stopped_.exchange(true)) return;
  mailbox_->Post([this] { CancelAll(/*in_flight_too=*/false); });
}

void Dispatcher::Abort() {
  stopped_ = true;
  mailbox_->Post([this] { CancelAll(/*in_flight_too=*/true); });
}

void Dispatcher::WaitUntilIdle() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return unfinished_ == 0; });
}

void Dispatcher::Run() {
  Instant next_sweep = {};
  while (running_) {
    multi_.Run(in_flight_.empty() && parked_.empty() ? kNever : next_sweep);
    while (const std::optional<Multi::Finished> end = multi_.NextFinished()) {
      Call& call = *static_cast<Call*>(end->owner);
      OnTransferEnd(call, call.transfer->Explain(end->code));
    }
    if (const Instant now = steady_clock::now(); now >= next_sweep) {
      Sweep(now);
      next_sweep = now + kSweepInterval;
    }
    Unpark(std::exchange(connections_freed_, 0));
    mailbox_->RunTasks();
  }
}

auto Dispatcher::Later(const Call& call, Step step) {
  return [this, mailbox = mailbox_, number = call.number, step] {
    mailbox->Post([this, number, step] {
      if (Call* const found = Find(number)) (this->*step)(*found);
    });
  };
}

Dispatcher::Call* Dispatcher::Find(int64_t number) {
  const auto entry = calls_.find(number);
  return entry == calls_.end() ? nullptr : entry->second.get();
}

RetryCommons& Dispatcher::CommonsOf(const std::shared_ptr<Limiter>& limiter) {
  const auto [entry, added] =
      commons_.try_emplace(limiter, options_.retry_budget, options_.log);
  if (added) {
    std::erase_if(commons_,
                  [](const auto& old) { return old.first.expired(); });
  }
  return entry->second;
}

void Dispatcher::Begin(Order order) {
  RetryCommons& commons = CommonsOf(order.request.limiter);
  const int64_t number = ++last_number_;
  Call& call = *(calls_[number] =
                     std::make_unique<Call>(number, std::move(order), commons));
  if (!call.loop.over() && !call.order.error.ok()) {
    call.loop.OnInvalid(call.order.error);
  }
  if (call.loop.over()) return Deliver(call);

  const Request& request = call.order.request;
  if (request.deadline != kNever) {
    call.deadline_timer = call.limiter().clock().Schedule(
        request.deadline, Later(call, &Dispatcher::Expire));
  }
  if (request.stop.stop_possible()) {
    call.on_stop.emplace(request.stop, Later(call, &Dispatcher::Cancel));
  }
  Queue(call);
}

void Dispatcher::Queue(Call& call) {
  if (stopped_) return Cancel(call);
  call.ClearTimer(call.wait_timer);
  call.limiter().AcquireAsync(
      *call.order.request.cost,
      call.loop.NextWait(call.leave_queue.get_token()),
      [this, mailbox = mailbox_, number = call.number](Admission admission) {
        mailbox->Post([this, number,
                       held = HeldAdmission(std::move(admission))]() mutable {
          if (Call* const found = Find(number)) {
            OnAdmission(*found, std::move(held.admission));
          }
        });
      });
}

void Dispatcher::OnAdmission(Call& call, Admission admission) {
  HeldAdmission held(std::move(admission));
  if (!held.admission.ok()) {
    call.loop.OnRefused(held.admission.refusal());
    return Deliver(call);
  }
  const Request& request = call.order.request;
  const Instant now = call.limiter().clock().Now();
  if (stopped_ || request.stop.stop_requested() || now >= request.deadline) {
    held.admission->Cancel();
    return now >= request.deadline ? Expire(call) : Cancel(call);
  }
  if (std::ssize(in_flight_) >= *options_.max_connections) return Park(call);

  call.exchange =
      std::make_unique<Exchange>(request, std::move(*held.admission),
                                 ReplyReader(*options_.provider, request.model),
                                 options_.max_reply_bytes, call.response);
  const Duration time_left =
      std::max(call.loop.deadline() - now, kLeastConnectTime);
  call.transfer = std::make_unique<Transfer>(
      multi_, settings_, call.order.url, request.body,
      std::min(options_.connect_timeout, time_left), *call.exchange, &call);
  in_flight_.insert(&call);
}

void Dispatcher::OnTransferEnd(Call& call, const Transfer::Ending& ending) {
  if (!ending.error.ok() && call.order.request.stop.stop_requested()) {
    return Cancel(call);
  }
  if (ending.starved) {
    RetryLoop::Withdraw(call.exchange->attempt());
    Land(call);
    --connections_freed_;  // It never had one.
    return stopped_ ? Cancel(call) : Park(call);
  }
  const std::optional<Instant> retry_at = call.loop.OnAttempt(
      call.exchange->Conclude(call.transfer->sent(), ending.permanent),
      ending.error, stopped_);
  if (!retry_at) return Deliver(call);
  Land(call);
  call.wait_timer = call.limiter().clock().Schedule(
      *retry_at, Later(call, &Dispatcher::Queue));
}

void Dispatcher::Deliver(Call& call) {
  Land(call);
  parked_.erase(call.place());
  call.leave_queue.request_stop();
  call.ClearTimer(call.wait_timer);
  call.ClearTimer(call.deadline_timer);
  call.response.report = call.loop.report();
  call.response.status = call.response.report.ToStatus();
  call.order.done(std::move(call.response));
  calls_.erase(int64_t{call.number});

  const std::lock_guard lock(mutex_);
  if (--unfinished_ == 0) idle_.notify_all();
}

void Dispatcher::Interrupt(Call& call, Stop stop) {
  if (call.transfer) {
    call.loop.CutOff(call.exchange->Conclude(call.transfer->sent(),
                                             /*permanent=*/false),
                     stop);
  } else {
    call.loop.End(stop);
  }
  Deliver(call);
}

void Dispatcher::CancelAll(bool in_flight_too) {
  for (auto entry = calls_.begin(); entry != calls_.end();) {
    Call& call = *(entry++)->second;
    if (in_flight_too || !call.transfer) Cancel(call);
  }
}

void Dispatcher::Land(Call& call) {
  call.transfer.reset();
  call.exchange.reset();
  connections_freed_ += in_flight_.erase(&call);
}

void Dispatcher::Park(Call& call) {
  parked_.insert(call.place());
  if (call.loop.deadline() == kNever) return;
  call.wait_timer = call.limiter().clock().Schedule(
      call.loop.deadline(), Later(call, &Dispatcher::ExpireIfParked));
}

void Dispatcher::ExpireIfParked(Call& call) {
  if (parked_.contains(call.place())) Expire(call);
}

void Dispatcher::Unpark(size_t count) {
  for (; count > 0 && !parked_.empty(); --count) {
    Queue(*Find(parked_.extract(parked_.begin()).value().second));
  }
}

void Dispatcher::Sweep(Instant now) {
  std::vector<Call*> stalled;
  for (Call* const call : in_flight_) {
    if (call->transfer->IdleFor(now) >= options_.stall_timeout) {
      stalled.push_back(call);
    }
  }
  for (Call* const call : stalled) {
    OnTransferEnd(*call, {.error = absl::DeadlineExceededError(
                              "no byte moved for the stall timeout")});
  }
  // Descriptors may have been freed elsewhere in the process.
  Unpark(std::min(kUnparkedPerSweep,
                  *options_.max_connections - in_flight_.size()));
}

}  // namespace limiter::internal
