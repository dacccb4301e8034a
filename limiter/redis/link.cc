#include "limiter/redis/link.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <future>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"

namespace limiter::redis::internal {
namespace {

using namespace std::chrono_literals;

Instant Now() { return std::chrono::steady_clock::now(); }

}  // namespace

Link::Seat::Seat(std::string quota)
    : quota_(std::move(quota)),
      id_(absl::StrFormat("%016x", absl::Uniform<uint64_t>(absl::BitGen()))),
      member_(Now()) {}

absl::StatusOr<std::shared_ptr<Link>> Link::Start(Address address,
                                                  ConnectionOptions options) {
  std::array<int, 2> bell;
  if (pipe(bell.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot connect to Redis");
  }
  for (const int end : bell) fcntl(end, F_SETFD, FD_CLOEXEC);
  const auto link =
      std::make_shared<Link>(std::move(address), std::move(options), bell);

  std::promise<absl::Status> promise;
  std::future<absl::Status> connected = promise.get_future();
  link->thread_ = std::thread([link, first = std::move(promise)]() mutable {
    // Writing to a closed socket raises SIGPIPE. The rest are the program's.
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    first.set_value(link->Connect());
    link->Run();
  });
  // The thread has a reference of its own, as it may drop the last of these.
  std::shared_ptr<Link> handle(link.get(), [link](Link*) { link->Stop(); });
  if (absl::Status status = connected.get(); !status.ok()) return status;
  return handle;
}

Link::Link(Address address, ConnectionOptions options, std::array<int, 2> bell)
    : address_(std::move(address)), options_(std::move(options)), bell_(bell) {}

Link::~Link() {
  for (const int end : bell_) close(end);
}

void Link::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    Ring();
  }
  thread_.get_id() == std::this_thread::get_id() ? thread_.detach()
                                                 : thread_.join();
}

void Link::Ring() {
  if (std::exchange(sleeps_until_, Instant()) == Instant()) return;
  [[maybe_unused]] const ssize_t written = write(bell_[1], "", 1);
}

void Link::AwaitSync(const Seat& seat, std::unique_lock<std::mutex>& lock) {
  Ring();
  if (thread_.get_id() == std::this_thread::get_id()) return;
  // The thread may need a lock that our caller holds, hence the time limit.
  synced_.wait_for(lock, 2 * options_.timeout, [&, stage = seat.stage_] {
    return seat.stage_ != stage || !status_.ok();
  });
}

void Link::Join(const std::shared_ptr<Seat>& seat, std::function<void()> wake) {
  std::unique_lock lock(mutex_);
  if (seat->stage_ != Seat::Stage::kOutside) return;
  seat->wake_ = std::move(wake);
  seat->stage_ = Seat::Stage::kJoining;
  seats_.push_back(seat);
  AwaitSync(*seat, lock);
}

void Link::Leave(Seat& seat) {
  std::unique_lock lock(mutex_);
  if (seat.stage_ == Seat::Stage::kOutside) return;
  seat.stage_ = Seat::Stage::kLeaving;
  AwaitSync(seat, lock);
}

QuotaSource::Supply Link::Exchange(Seat& seat, QuotaSource::Need need) {
  const std::lock_guard lock(mutex_);
  QuotaSource::Supply supply = seat.member_.Exchange(std::move(need));
  if (seat.member_.due() < sleeps_until_) Ring();
  return supply;
}

SharedStats Link::GetStats(const Seat& seat) {
  const std::lock_guard lock(mutex_);
  return seat.member_.GetStats();
}

void Link::Run() {
  while (const std::optional<Seats> due = Wait()) Sync(*due);
}

absl::Status Link::Connect() {
  absl::StatusOr<Wire> wire = Wire::Open(address_, options_.timeout);
  if (!wire.ok()) return wire.status();
  wire_ = *std::move(wire);
  return absl::OkStatus();
}

std::optional<Link::Seats> Link::Wait() {
  Sleep(0s);  // News is heard even if some seat is always due.
  std::unique_lock lock(mutex_);
  while (!stopping_ || !seats_.empty()) {
    const Instant now = Now();
    Seats due;
    Instant first = now + 1min;
    for (const std::shared_ptr<Seat>& seat : seats_) {
      const Instant time =
          seat->stage_ == Seat::Stage::kJoined ? seat->member_.due() : now;
      if (time <= now) due.push_back(seat);
      first = std::min(first, time);
    }
    if (!due.empty()) return due;
    sleeps_until_ = first;
    lock.unlock();
    Sleep(first - now);
    lock.lock();
    sleeps_until_ = Instant();
  }
  return std::nullopt;
}

void Link::Sleep(Duration time) {
  std::array<pollfd, 2> watched = {
      {{bell_[0], POLLIN, 0}, {wire_ ? wire_->news_socket() : -1, POLLIN, 0}}};
  poll(watched.data(), watched.size(),
       static_cast<int>(
           std::chrono::ceil<std::chrono::milliseconds>(time).count()));
  if (char rung = 0; watched[0].revents != 0) {
    [[maybe_unused]] const ssize_t size = read(bell_[0], &rung, 1);
  }
  if (watched[1].revents == 0) return;

  const absl::StatusOr<std::vector<std::string>> keys = wire_->ReadNews();
  if (!keys.ok()) wire_.reset();
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Seat>& seat : seats_) {
    if (!keys.ok() || std::ranges::count(*keys, StateKey(seat->quota_)) > 0) {
      seat->member_.OnNews();
    }
  }
}

void Link::Sync(const Seats& seats) {
  const auto wake_all = [&] {
    for (const std::shared_ptr<Seat>& seat : seats) seat->wake_();
  };
  // First, so that the reports are not old by the time that they are sent.
  const absl::Status connected = wire_ ? absl::OkStatus() : Connect();

  std::unique_lock lock(mutex_);
  for (const std::shared_ptr<Seat>& seat : seats) seat->member_.Trim();
  lock.unlock();
  wake_all();
  wake_all();

  std::vector<Wire::Call> calls;
  std::vector<bool> leaves;
  lock.lock();
  for (const std::shared_ptr<Seat>& seat : seats) {
    leaves.push_back(seat->stage_ == Seat::Stage::kLeaving);
    calls.push_back({seat->quota_, seat->id_,
                     Encode(seat->member_.MakeReport(Now(), leaves.back()))});
  }
  lock.unlock();
  std::vector<absl::StatusOr<Answer>> answers =
      connected.ok()
          ? Send(calls)
          : std::vector<absl::StatusOr<Answer>>(calls.size(), connected);

  absl::Status status;
  lock.lock();
  for (size_t i = 0; i < seats.size(); ++i) {
    Member& member = seats[i]->member_;
    answers[i].ok() ? member.OnAnswer(*std::move(answers[i]), Now())
                    : member.OnFailure(answers[i].status(), Now());
    if (leaves[i]) {
      seats[i]->stage_ = Seat::Stage::kOutside;
      std::erase(seats_, seats[i]);
    } else if (seats[i]->stage_ == Seat::Stage::kJoining) {
      seats[i]->stage_ = Seat::Stage::kJoined;
    }
  }
  for (const std::shared_ptr<Seat>& seat : seats_)
    status.Update(seat->member_.link());
  const bool changed =
      std::exchange(status_, status).ok() != status.ok() && !seats_.empty();
  lock.unlock();
  synced_.notify_all();
  wake_all();
  if (changed && options_.on_change) options_.on_change(status);
}

std::vector<absl::StatusOr<Answer>> Link::Send(
    const std::vector<Wire::Call>& calls) {
  const absl::StatusOr<std::vector<Wire::Result>> results = wire_->Sync(calls);
  if (!results.ok()) {
    wire_.reset();
    return {calls.size(), results.status()};
  }
  std::vector<absl::StatusOr<Answer>> answers;
  for (const Wire::Result& result : *results) {
    answers.push_back(result.ok() ? Decode(*result, Now()) : result.status());
  }
  return answers;
}

}  // namespace limiter::redis::internal
