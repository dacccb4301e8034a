// Many real threads. Nothing here depends on how fast they run.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace limiter::test {
namespace {

using enum Dimension;

void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

TEST(StressTest, RacingThreadsSpendExactlyTheLimit) {
  auto gate =
      Limiter::Create(Exact({.limits = {{kTokens, 60'000, 24h}}})).value();
  std::atomic<int64_t> used = 0;
  OnThreads(16, [&](int) {
    // Reserve more than is used, and less near the end so that all of it goes.
    for (const int64_t reserved : {10, 1}) {
      for (Admission permit = gate->TryAcquire({.input_tokens = reserved});
           permit.ok(); permit = gate->TryAcquire({.input_tokens = reserved})) {
        permit->Settle({.input_tokens = 1});
        ++used;
      }
    }
  });
  const Stats stats = gate->GetStats();
  EXPECT_EQ(used, 60'000);
  EXPECT_EQ(stats.admitted, 60'000);
  EXPECT_EQ(stats.replies[ReplyClass::kOk], 60'000);
  EXPECT_EQ(stats.in_flight, 0);
}

TEST(StressTest, NoIntervalOfRealTimeHoldsMoreThanTheLimit) {
  constexpr int64_t kCalls = 50;
  constexpr Duration kWindow = 20ms;
  for (const Enforcement kind :
       {Enforcement::kRollingWindow, Enforcement::kBucket}) {
    auto gate = Limiter::Create({.limits = {{kRequests, kCalls, kWindow, kind}},
                                 .ramp_up = false})
                    .value();
    std::mutex mutex;
    std::vector<std::pair<Instant, Instant>> calls;  // Admitted in between.
    OnThreads(8, [&](int thread) {
      for (int sent = 0; sent < 60;) {
        const Instant before = gate->clock().Now();
        if (!(thread % 2 == 0 ? gate->Acquire({}) : gate->TryAcquire({}))
                 .ok()) {
          std::this_thread::yield();
          continue;
        }
        const Instant after = gate->clock().Now();
        const std::lock_guard lock(mutex);
        calls.emplace_back(before, after);
        ++sent;
      }
    });
    std::ranges::sort(calls, {}, [](const auto& call) { return call.second; });
    for (const auto& [from, unused] : calls) {
      int64_t count = 0;
      for (const auto& [before, after] : calls) {
        if (before < from) continue;
        const Duration span = after - from;
        const int64_t allowed = kind == Enforcement::kBucket
                                    ? kCalls + kCalls * span / kWindow
                                    : kCalls * (1 + span / kWindow);
        ASSERT_LE(++count, allowed);
      }
    }
  }
}

// One limiter's whole life, under everything at once.
class Storm {
 public:
  static constexpr int64_t kSlots = 6;

  void Run(int threads, int steps, uint64_t seed) {
    OnThreads(threads, [&](int thread) {
      std::mt19937_64 random(seed * 1'000 + thread);
      for (int step = 0; step < steps; ++step) Step(random);
      if (thread == 0 && seed % 2 == 0) gate_->Shutdown();
    });
    while (answered_ < asked_) std::this_thread::yield();
    const Stats stats = gate_->GetStats();
    EXPECT_EQ(stats.in_flight, 0);
    EXPECT_EQ(stats.waiting, 0);
    EXPECT_EQ(stats.admitted, admitted_);
    EXPECT_EQ(stats.limits.at(0).available, kMaxTokens - used_);
  }

 private:
  void Step(std::mt19937_64& random) {
    const Cost cost = {.input_tokens = static_cast<int64_t>(random() % 500)};
    std::stop_source stop;
    const Wait wait = {
        .timeout = random() % 2 == 0 ? kForever
                                     : 1ms * static_cast<int>(random() % 2'000),
        .stop = stop.get_token(),
        .priority = static_cast<Priority>(random() % 2)};
    auto use = [this, cost, ending = random() % 64](Admission permit) {
      if (permit.ok()) Use(std::move(*permit), cost, ending);
      ++answered_;
    };
    ++asked_;
    switch (random() % 4) {
      case 0:
        return use(gate_->TryAcquire(cost, wait.priority));
      case 1:
        return use(gate_->Acquire(cost, wait));
      default:
        gate_->AcquireAsync(cost, wait, use);
    }
    if (random() % 2 == 0) stop.request_stop();
    if (random() % 16 != 0) return;
    const auto amount = static_cast<int64_t>(400 + random() % 100'000);
    const auto kind = static_cast<Enforcement>(random() % 3);
    EXPECT_TRUE(gate_->SetLimit({kTokens, amount, 1s, kind}).ok());
  }

  void Use(Permit permit, const Cost& cost, uint64_t ending) {
    ++admitted_;
    EXPECT_LE(++in_flight_, kSlots);
    std::this_thread::yield();
    --in_flight_;
    if (ending == 0) return permit.Throttled(5ms);
    if (ending < 8) return permit.Cancel();
    if (ending < 16) {
      used_ += cost.input_tokens;
      return;
    }
    const auto tokens = static_cast<int64_t>(ending * 4);
    used_ += tokens;
    permit.Report({.limits = {.requests = {1'000'000, 900'000}},
                   .usage = Usage{.input_tokens = tokens}});
  }

  // The first limit never binds or expires, so it keeps count of every token.
  const std::unique_ptr<Limiter> gate_ =
      Limiter::Create({.limits = {{kInputTokens, kMaxTokens, 366 * 24h}},
                       .max_in_flight = kSlots,
                       .headroom = 0,
                       .clock = FastClock(2'000)})
          .value();
  std::atomic<int64_t> asked_ = 0;
  std::atomic<int64_t> answered_ = 0;
  std::atomic<int64_t> admitted_ = 0;
  std::atomic<int64_t> in_flight_ = 0;
  std::atomic<int64_t> used_ = 0;
};

// Repeat it with --gtest_repeat and --gtest_shuffle for a soak with new seeds.
TEST(StressTest, NoWakeUpSlotOrTokenIsLostInAStorm) {
  const int first = ::testing::UnitTest::GetInstance()->random_seed();
  for (int seed = first; seed < first + 2; ++seed) {
    SCOPED_TRACE(seed);
    Storm().Run(64, 40, seed);
  }
}

TEST(StressTest, PermitsAndWaitersMayRaceWithTheLimitersEnd) {
  for (int round = 0; round < 100; ++round) {
    const std::shared_ptr<Clock> clock = FastClock(1);
    auto gate = Limiter::Create({.max_in_flight = 3, .clock = clock}).value();
    std::vector<Permit> permits;
    permits.reserve(3);
    for (int i = 0; i < 3; ++i) permits.push_back(*gate->TryAcquire({}));
    std::stop_source stop;
    std::atomic<int> answers = 0;
    gate->AcquireAsync({}, {.stop = stop.get_token()},
                       [&](Admission) { ++answers; });
    OnThreads(5, [&](int thread) {
      if (thread == 0) permits[0].Settle({});
      if (thread == 1) permits[1].Throttled();
      if (thread == 2) permits[2].Cancel();
      if (thread == 3) stop.request_stop();
      if (thread == 4) gate.reset();
    });
    permits.clear();
    // The limiter's state lets go of the clock when it is freed.
    while (clock.use_count() > 1) std::this_thread::yield();
    ASSERT_EQ(answers, 1);
  }
}

}  // namespace
}  // namespace limiter::test
