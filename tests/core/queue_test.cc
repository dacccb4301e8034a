// Waiting: order, deadlines, cancellation, priorities and shutdown.

#include <coroutine>
#include <exception>
#include <functional>
#include <stop_token>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace limiter::test {
namespace {

using enum Dimension;
using enum Priority;

TEST(QueueTest, ParallelCallsAreChargedBeforeTheyAreSent) {
  Rig rig(Exact({.limits = {BucketOf(60'000), {kRequests, 100, 1h}}}));
  std::vector<Ticket*> calls;
  calls.reserve(5);
  for (int i = 0; i < 5; ++i) calls.push_back(&rig.Ask(25'000));
  EXPECT_EQ(rig.Available(kRequests), 98);  // A waiter holds nothing.
  EXPECT_EQ(rig->GetStats().waiting, 3);
  EXPECT_EQ(rig->Peek({.input_tokens = 1'000})->wait, 66s);

  rig.At(2min);
  std::vector<Duration> times;
  times.reserve(calls.size());
  for (const Ticket* call : calls) times.push_back(call->at);
  EXPECT_EQ(times, (std::vector<Duration>{0s, 0s, 15s, 40s, 65s}));
  const Stats stats = rig->GetStats();
  EXPECT_EQ(stats.waited, 3);
  EXPECT_EQ(stats.total_wait, 120s);
  EXPECT_EQ(stats.longest_wait, 65s);
}

TEST(QueueTest, SmallCallsDoNotStarveALargeOne) {
  Rig rig;
  rig.Take(60'000);
  const Ticket& large = rig.Ask(30'000);
  for (int i = 1; i < 300; ++i) {
    rig.At(i * 100ms);
    ASSERT_FALSE(i % 2 == 0 ? rig.Try(100).ok() : rig.Ask(100).admitted());
  }
  rig.At(31s);
  EXPECT_TRUE(large.admitted());
  EXPECT_EQ(large.at, 30s);
}

TEST(QueueTest, WaitingSetsOneTimerForEachAdmission) {
  Rig rig;
  rig.Take(60'000);
  for (int i = 0; i < 20; ++i) rig.Ask(5'000);
  int timers = 0;
  while (rig.clock->RunNext()) ++timers;
  EXPECT_EQ(timers, 20);
}

TEST(QueueTest, ARefundOrAFreedSlotWakesTheNextCall) {
  Rig rig(Exact({.limits = {BucketOf(60'000)}, .max_in_flight = 2}));
  Permit first = rig.Take(60'000);
  Ticket& second = rig.Ask(30'000);
  const Ticket& third = rig.Ask(1);
  const Ticket& fourth = rig.Ask(1);
  rig.At(1s);
  first.Settle({.input_tokens = 1'000});
  rig.At(5s);
  EXPECT_EQ(second.at, 1s);
  EXPECT_EQ(third.at, 1s);
  EXPECT_FALSE(fourth.answer);
  second.permit().Cancel();
  rig.At(6s);
  EXPECT_EQ(fourth.at, 5s);
}

TEST(QueueTest, AWaiterThatNoLongerFitsIsTold) {
  Rig rig;
  rig.Take(60'000);
  const Ticket& small = rig.Ask(20'000);
  const Ticket& large = rig.Ask(50'000);
  ASSERT_TRUE(rig->SetLimit(BucketOf(30'000)).ok());
  rig.At(1min);
  EXPECT_EQ(large.refused(), Reason::kNeverFits);
  EXPECT_EQ(large.at, 0s);
  EXPECT_EQ(large.answer->refusal().limit.amount, 30'000);
  EXPECT_EQ(small.at, 40s);
}

TEST(QueueTest, ChangingALimitDoesNotStrandWaiters) {
  Rig rig;
  rig.Take(60'000);
  const Ticket& call = rig.Ask(30'000);
  rig.At(5s);
  ASSERT_TRUE(rig->SetLimit(BucketOf(60'000)).ok());
  rig.At(10s);
  ASSERT_TRUE(rig->SetLimit(BucketOf(120'000)).ok());
  rig.At(1min);
  EXPECT_EQ(call.at, 20s);
}

TEST(QueueTest, ADeadlineCoversQueueing) {
  Rig rig;
  Permit in_flight = rig.Take(0);
  rig.Take(60'000);
  const Ticket& hopeless = rig.Ask(10'000, {.timeout = 3s});
  ASSERT_EQ(hopeless.refused(), Reason::kDeadline);
  EXPECT_EQ(hopeless.answer->refusal().wait, 10s);

  const Ticket& overtaken = rig.Ask(2'000, {.deadline = Instant(3s)});
  rig.At(1s);
  in_flight.Throttled(20s);
  rig.At(1min);
  EXPECT_EQ(overtaken.refused(), Reason::kDeadline);
  EXPECT_EQ(overtaken.at, 1s);
  const Stats stats = rig->GetStats();
  EXPECT_EQ(stats.admitted, 2);
  EXPECT_EQ(stats.refused[Reason::kDeadline], 2);
  EXPECT_EQ(stats.replies[ReplyClass::kRateLimited], 1);
}

TEST(QueueTest, ADeadlineThatIsJustMetIsNotRefused) {
  Rig rig;
  rig.Take(60'000);
  EXPECT_EQ(rig.Ask(3'000, {.timeout = 3s - 1ns}).refused(), Reason::kDeadline);
  const Ticket& call = rig.Ask(3'000, {.timeout = 3s});
  rig.At(4s);
  EXPECT_TRUE(call.admitted());
}

TEST(QueueTest, ACallThatARefundCouldSaveWaitsForIt) {
  Rig rig;
  Permit reserving = *rig->TryAcquire({.max_output_tokens = 60'000});
  const Ticket& call = rig.Ask(10'000, {.timeout = 3s});
  rig.At(1s);
  reserving.Settle({.output_tokens = 100});
  rig.At(2s);
  EXPECT_TRUE(call.admitted());
}

TEST(QueueTest, AWaitForASlotEndsAtItsDeadline) {
  Rig rig(Exact({.max_in_flight = 1}));
  const Permit held = rig.Take(1);
  const Ticket& call = rig.Ask(1, {.timeout = 3s});
  rig.At(1min);
  EXPECT_EQ(call.refused(), Reason::kDeadline);
  EXPECT_EQ(call.answer->refusal().constraint, Constraint::kInFlight);
  EXPECT_EQ(call.at, 3s);
}

TEST(QueueTest, CancellingTheHeadLetsTheNextGo) {
  Rig rig;
  rig.Take(60'000);
  std::stop_source stop;
  const Ticket& head = rig.Ask(50'000, {.stop = stop.get_token()});
  const Ticket& next = rig.Ask(1'000);
  rig.At(2s);
  stop.request_stop();
  rig.At(3s);
  EXPECT_EQ(head.refused(), Reason::kCancelled);
  EXPECT_EQ(next.at, 2s);
  EXPECT_EQ(rig.Ask(0, {.stop = stop.get_token()}).refused(),
            Reason::kCancelled);
}

TEST(QueueTest, AFullQueueRefusesAtOnce) {
  Rig rig(Exact({.limits = {BucketOf(60'000)}, .max_waiters = 1}));
  rig.Take(60'000);
  EXPECT_FALSE(rig.Ask(10).answer);
  EXPECT_EQ(rig.Ask(10).refused(), Reason::kQueueFull);
}

TEST(QueueTest, ShutdownAnswersEveryWaiterAndAllLaterCalls) {
  Rig rig;
  rig.Take(60'000);
  const Ticket& waiting = rig.Ask(10'000);
  rig->Shutdown();
  EXPECT_EQ(waiting.refused(), Reason::kShutDown);
  rig.At(1min);
  EXPECT_EQ(rig.Try(1).refusal().reason, Reason::kShutDown);
  EXPECT_EQ(rig->Acquire({}).refusal().reason, Reason::kShutDown);
}

TEST(QueueTest, ACallbackMayUseOrDestroyItsLimiterButNotBlock) {
  Rig rig;
  rig.Take(60'000);
  std::optional<Reason> blocked;
  rig->AcquireAsync({.input_tokens = 1'000}, {}, [&](Admission) {
    blocked = rig->Acquire({.input_tokens = 50'000}).refusal().reason;
    rig.gate.reset();
  });
  const Ticket& later = rig.Ask(1'000);
  rig.At(1min);
  EXPECT_EQ(blocked, Reason::kInvalid);
  EXPECT_EQ(later.refused(), Reason::kShutDown);
}

TEST(QueueTest, AChainOfCallbacksDoesNotOverflowTheStack) {
  Rig rig(Exact({}));
  int left = 100'000;
  std::function<void(Admission)> next = [&](Admission permit) {
    if (permit.ok() && --left > 0) rig->AcquireAsync({}, {}, next);
  };
  rig->AcquireAsync({}, {}, next);
  rig.At(0s);
  EXPECT_EQ(left, 0);
}

TEST(QueueTest, ABatchIsAdmittedWholeAndSettledApart) {
  Rig rig;
  rig.Take(60'000);
  std::vector<Permit> permits;
  const std::vector<Cost> costs = {{.input_tokens = 1'000},
                                   {.input_tokens = 4'000}};
  rig->AcquireAllAsync(costs, {}, [&](Admissions admissions) {
    permits = std::get<std::vector<Permit>>(std::move(admissions));
  });
  rig.At(5s - 1ns);
  EXPECT_TRUE(permits.empty());
  rig.At(5s);
  ASSERT_EQ(permits.size(), 2);
  permits[1].Cancel();
  EXPECT_EQ(rig.Available(), 4'000);
  EXPECT_EQ(rig->GetStats().in_flight, 1);
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Task SendThree(Rig& rig, std::vector<Duration>& times) {
  const Cost cost = {.input_tokens = 40'000};
  for (int i = 0; i < 3; ++i) {
    const Admission permit = co_await rig->AcquireAwaitable(cost);
    if (permit.ok()) times.push_back(rig.now());
  }
}

TEST(QueueTest, ACoroutineResumesWhenItIsAdmitted) {
  Rig rig;
  std::vector<Duration> times;
  SendThree(rig, times);
  rig.At(2min);
  EXPECT_EQ(times, (std::vector<Duration>{0s, 20s, 60s}));
}

TEST(PriorityTest, BackgroundWorkAloneGetsEverything) {
  Rig rig;
  EXPECT_TRUE(rig.Ask(60'000, {.priority = kBackground}).admitted());
}

TEST(PriorityTest, ActiveInteractiveWorkHasRoomKeptForIt) {
  Rig rig;
  rig.Take(1);
  for (int i = 0; i < 100; ++i) rig.Ask(2'000, {.priority = kBackground});
  for (int i = 1; i <= 10; ++i) {
    rig.At(i * 10s);
    EXPECT_TRUE(rig.Ask(5'000).admitted());
  }
}

TEST(PriorityTest, TheRoomIsReleasedWhenInteractiveWorkGoesQuiet) {
  for (const Options& options : {Options{.limits = {{kTokens, 1'000, 24h}}},
                                 Options{.max_in_flight = 2}}) {
    Rig rig(Exact(options));
    const Permit held = rig.Take(900);
    const Ticket& call =
        rig.Ask(50, {.timeout = 10min, .priority = kBackground});
    rig.At(1h);
    EXPECT_TRUE(call.admitted());
    EXPECT_EQ(call.at, 1min);
  }
}

TEST(PriorityTest, BackgroundWorkGetsAFifthUnderAnyLoad) {
  Rig rig;
  rig.Take(60'000);
  std::vector<const Ticket*> background;
  for (int i = 0; i < 200; ++i) {
    rig.Ask(1'000);
    background.push_back(&rig.Ask(1'000, {.priority = kBackground}));
  }
  rig.At(100s);
  EXPECT_EQ(std::ranges::count_if(background, &Ticket::admitted), 20);
}

}  // namespace
}  // namespace limiter::test
