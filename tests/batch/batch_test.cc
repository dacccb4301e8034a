#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <numeric>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/batch/jobs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/batch/batcher.h"
#include "limiter/batch/merge.h"
#include "limiter/batch/plan.h"
#include "limiter/sim/random.h"
#include "limiter/sim/server.h"
#include "tests/core/rig.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using test::BucketOf;
using test::Exact;
using test::Rig;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Cost> Many(size_t count, int64_t tokens) {
  return std::vector<Cost>(count, {.input_tokens = tokens});
}

std::vector<size_t> UpTo(size_t count) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::string MessageOf(const auto& result) {
  return std::string(result.status().message());
}

// Moves the clock until the batcher answers.
absl::StatusOr<Batch> Next(Rig& rig, Batcher& batcher, const Wait& wait = {}) {
  std::optional<absl::StatusOr<Batch>> answer;
  batcher.NextAsync(wait, [&](auto batch) { answer = std::move(batch); });
  while (!answer && rig.clock->RunNext()) {
  }
  return answer.value();
}

struct Sent {
  std::vector<size_t> indices;
  std::vector<size_t> batch_sizes;
  Duration finish;
};

// Sends every batch as soon as it is admitted, and gets instant replies.
Sent SendAll(Rig& rig, Batcher& batcher) {
  Sent sent = {};
  while (true) {
    const Batch batch = Next(rig, batcher).value();
    if (batch.empty()) return sent;
    for (const Ticket& ticket : batch) {
      EXPECT_TRUE(ticket.Claim({.timeout = 0s}).ok());
      sent.indices.push_back(ticket.index());
    }
    sent.batch_sizes.push_back(batch.size());
    sent.finish = rig.now();
  }
}

TEST(PlanTest, GivesBatchesFinishAndTheLimitThatBinds) {
  const Limit requests = BucketOf(600, Dimension::kRequests);
  const Options options = Exact({.limits = {requests, BucketOf(60'000)}});

  const BatchPlan large = PlanBatches(options, Many(180, 1000)).value();
  EXPECT_EQ(large.batches, 30);
  EXPECT_EQ(large.finish, 120s);
  EXPECT_EQ(large.binding, BucketOf(60'000));
  EXPECT_EQ(large.total.tokens, 180'000);

  const BatchPlan tiny = PlanBatches(options, Many(1200, 1)).value();
  EXPECT_EQ(tiny.batches, 20);
  EXPECT_EQ(tiny.finish, 60s);
  EXPECT_EQ(tiny.binding, requests);
}

TEST(PlanTest, NoLimitBindsAJobThatFitsAtOnce) {
  for (const Options& options : {Exact(), Options()}) {
    const BatchPlan plan = PlanBatches(options, Many(50, 1000)).value();
    EXPECT_EQ(plan.finish, 0s);
    EXPECT_EQ(plan.binding, std::nullopt);
    EXPECT_EQ(plan.total.requests, 50);
  }
  EXPECT_EQ(PlanBatches(Exact(), {})->batches, 0);
}

TEST(PlanTest, UnusedOutputIsRefundedOnlyWhereTheProviderDoes) {
  const std::vector<Cost> costs(100, {1000, 2000});
  Options options = Exact();
  EXPECT_EQ(PlanBatches(options, costs)->total.tokens, 300'000);
  EXPECT_EQ(PlanBatches(options, costs, {}, 100)->total.tokens, 110'000);
  options.provider.charging.refund = Charging::Refund::kNo;
  EXPECT_EQ(PlanBatches(options, costs, {}, 100)->total.tokens, 300'000);
}

TEST(PlanTest, AJobOfCenturiesDoesNotOverflow) {
  for (const auto enforcement :
       {Enforcement::kBucket, Enforcement::kRollingWindow}) {
    const Limit yearly = {Dimension::kRequests, 1, 366 * 24h, enforcement};
    EXPECT_EQ(PlanBatches({.limits = {yearly}}, Many(1000, kMaxTokens))->finish,
              kForever);
  }
}

TEST(PlanTest, BadInputIsNamed) {
  EXPECT_THAT(MessageOf(PlanBatches({}, std::vector<Cost>{{1}, {-5}})),
              HasSubstr("request 1: input_tokens is -5"));
  EXPECT_THAT(MessageOf(PlanBatches({}, {}, {.max_requests = 0})),
              HasSubstr("max_requests is 0"));
  EXPECT_THAT(MessageOf(PlanBatches({}, {}, {.share = NAN})),
              HasSubstr("share is nan"));
  EXPECT_THAT(MessageOf(PlanBatches({}, {}, {}, -1)),
              HasSubstr("output_tokens is -1"));
  EXPECT_FALSE(PlanBatches({.tokens_per_minute = -1}, {}).ok());
}

TEST(PlanTest, SmallRequestsFillTheRoomThatALargeOneLeavesInAWindow) {
  std::vector<Cost> costs = Many(30, 40'000);
  costs.resize(180, {.input_tokens = 4000});
  // Thirty minutes hold it exactly, with one large request in each.
  const BatchPlan plan =
      PlanBatches(Exact({.tokens_per_minute = 60'000}), costs).value();
  EXPECT_LT(plan.finish, 31min);
}

TEST(BatcherTest, EveryRequestComesOutOnceAndAsPlanned) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    sim::Random random(seed, sim::Random::Use::kWorkload);
    std::vector<Cost> costs(static_cast<size_t>(random.Uniform(1, 400)));
    for (Cost& cost : costs) {
      cost.input_tokens = std::lround(random.LogUniform(1, 90'000));
    }
    Options options = Exact({.requests_per_minute = 50,
                             .tokens_per_minute = 60'000,
                             .max_in_flight = 40});
    if (seed % 2 == 0) options.provider.enforcement = Enforcement::kBucket;
    const BatchOptions batching = {.share = random.Uniform(0.05, 1),
                                   .keep_order = seed % 3 == 0};
    Rig rig(options);
    Batcher batcher = Batcher::Create(*rig.gate, costs, batching).value();
    Sent sent = SendAll(rig, batcher);

    const BatchPlan plan = PlanBatches(options, costs, batching).value();
    EXPECT_EQ(std::ssize(sent.batch_sizes), plan.batches);
    EXPECT_EQ(sent.finish, plan.finish);
    EXPECT_EQ(batcher.set_aside().size(), plan.set_aside.size());
    if (batching.keep_order) {
      EXPECT_TRUE(std::ranges::is_sorted(sent.indices));
    }
    for (const SetAside& request : batcher.set_aside()) {
      EXPECT_GT(costs[request.index].input_tokens, 60'000);
      sent.indices.push_back(request.index);
    }
    std::ranges::sort(sent.indices);
    EXPECT_EQ(sent.indices, UpTo(costs.size()));
  }
}

TEST(BatcherTest, RequestsOfOneSizeKeepTheirOrder) {
  Rig rig;
  Batcher batcher = Batcher::Create(*rig.gate, Many(200, 700)).value();
  EXPECT_EQ(SendAll(rig, batcher).indices, UpTo(200));
}

TEST(BatcherTest, ABatchIsAdmittedAsAWhole) {
  Rig rig;
  rig.Take(58'000);
  Batcher batcher = *Batcher::Create(*rig.gate, Many(6, 1000),
                                     {.priority = Priority::kInteractive});
  const Batch batch = Next(rig, batcher).value();
  EXPECT_EQ(batch.size(), 6);
  EXPECT_EQ(rig.now(), 4s);
  EXPECT_EQ(rig->GetStats().in_flight, 6);
}

TEST(BatcherTest, WhatNeverFitsIsSetAsideWithTheSizeThatWould) {
  Rig rig;
  const std::vector<Cost> costs = {
      {100}, {70'000, 2000}, {100}, {500, 40'000, 2}, {61'000, 61'000}};
  Batcher batcher = Batcher::Create(*rig.gate, costs).value();
  EXPECT_THAT(SendAll(rig, batcher).indices, ElementsAre(0, 2));
  for (const auto& aside :
       {batcher.set_aside(), PlanBatches(Exact(), costs)->set_aside}) {
    using ::testing::FieldsAre;
    const Limit limit = BucketOf(60'000);
    EXPECT_THAT(aside, ElementsAre(FieldsAre(1, limit, 58'000, 0),
                                   FieldsAre(3, limit, 0, 29'750),
                                   FieldsAre(4, limit, 0, 0)));
  }
}

TEST(BatcherTest, ARequestThatMightFitIsSentAlone) {
  Rig rig;
  const Cost doubtful = {.input_tokens = 61'000, .input_error_tokens = 3000};
  Batcher batcher = Batcher::Create(*rig.gate, {{10}, doubtful}).value();
  EXPECT_THAT(SendAll(rig, batcher).batch_sizes, ElementsAre(1, 1));
}

TEST(BatcherTest, ALongRunOfRequestsThatNeverFitDoesNotExhaustTheStack) {
  Rig rig;
  Batcher batcher = Batcher::Create(*rig.gate, Many(50'000, 99'000)).value();
  EXPECT_TRUE(batcher.Next()->empty());
  EXPECT_EQ(batcher.set_aside().size(), 50'000);
}

TEST(BatcherTest, AWaitingBatchIsPackedAgainWhenTheLimitShrinks) {
  Rig rig;
  rig.Take(60'000);
  Batcher batcher = Batcher::Create(*rig.gate, Many(6, 1000)).value();
  rig.clock->Schedule(Instant(1s),
                      [&] { EXPECT_TRUE(rig->SetLimit(BucketOf(3000)).ok()); });
  EXPECT_EQ(SendAll(rig, batcher).indices, UpTo(6));
}

TEST(BatcherTest, ARefusedBatchKeepsItsRequests) {
  Rig rig;
  rig.Take(60'000);
  Batcher batcher = Batcher::Create(*rig.gate, Many(12, 1000)).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(batcher.Next({.timeout = 1s}).status()));
  std::stop_source stop;
  rig.clock->Schedule(Instant(1s), [&] { stop.request_stop(); });
  EXPECT_TRUE(absl::IsCancelled(
      Next(rig, batcher, {.stop = stop.get_token()}).status()));
  EXPECT_EQ(SendAll(rig, batcher).indices, UpTo(12));
}

TEST(BatcherTest, TheLimitersEndAnswersAWaitingBatch) {
  Rig rig;
  rig.Take(60'000);
  absl::Status status;
  Batcher::Create(*rig.gate, Many(6, 1000))
      ->NextAsync({}, [&](const auto& batch) { status = batch.status(); });
  rig.gate.reset();
  EXPECT_TRUE(absl::IsAborted(status));
}

TEST(BatcherTest, NextRefusesToBlockInsideACallback) {
  Rig rig;
  rig.Take(60'000);
  Batcher batcher = Batcher::Create(*rig.gate, Many(6, 1000)).value();
  absl::Status status;
  rig->AcquireAsync({1000}, {},
                    [&](Admission) { status = batcher.Next().status(); });
  rig.At(1s);
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
}

TEST(BatcherTest, BatchesStartSmallWhileNoLimitIsKnown) {
  Rig rig(Options{});
  Batcher batcher = Batcher::Create(*rig.gate, Many(2000, 10)).value();
  const Sent sent = SendAll(rig, batcher);
  EXPECT_EQ(sent.batch_sizes.front(), 1);
  EXPECT_EQ(std::ranges::max(sent.batch_sizes), 100);
}

TEST(BatcherTest, ThreadsShareOneJob) {
  const auto gate = Limiter::Create(Exact({.max_in_flight = 50})).value();
  Batcher batcher = Batcher::Create(*gate, Many(3000, 10)).value();
  std::mutex mutex;
  std::vector<size_t> indices;
  const auto work = [&] {
    for (Batch batch; !(batch = batcher.Next().value()).empty();) {
      for (const Ticket& ticket : batch) {
        EXPECT_TRUE(ticket.Claim().ok());
        const std::lock_guard lock(mutex);
        indices.push_back(ticket.index());
      }
    }
  };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  std::ranges::sort(indices);
  EXPECT_EQ(indices, UpTo(3000));
}

TEST(TicketTest, UnclaimedQuotaGoesBackWhenDroppedOrLate) {
  Rig rig;
  Batcher batcher = Batcher::Create(*rig.gate, Many(12, 1000)).value();
  EXPECT_EQ(batcher.Next()->size(), 6);
  EXPECT_EQ(rig.Available(), 60'000);

  const Batch batch = batcher.Next().value();
  rig.At(249ms);
  const Admission prompt = batch[0].Claim();
  EXPECT_EQ(rig->GetStats().in_flight, 6);
  rig.At(250ms);
  EXPECT_EQ(rig->GetStats().in_flight, 1);
}

TEST(TicketTest, ALateClaimObeysAPauseThatBeganMeanwhile) {
  Rig rig;
  const Batch batch = *Batcher::Create(*rig.gate, Many(2, 1000))->Next();
  batch[0].Claim()->Throttled(20s);
  rig.At(1s);
  EXPECT_EQ(batch[1].Claim({.timeout = 5s}).refusal().constraint,
            Refusal::Constraint::kPause);
}

// Eight workers take tickets from a queue, and each reply takes a minute.
class LateWorkers {
 public:
  LateWorkers(const char* provider, int64_t max_in_flight)
      : server_(ServerFor(provider)),
        rig_({.requests_per_minute = 100,
              .max_in_flight = max_in_flight,
              .provider = FindProvider(provider).value(),
              .ramp_up = false}) {}

  // Batches are taken as fast as they come, and others use the key meanwhile.
  void Run(size_t requests) {
    Batcher batcher =
        Batcher::Create(*rig_.gate, Many(requests, 100), {.share = 1}).value();
    for (Batch batch; !(batch = Next(rig_, batcher).value()).empty();) {
      largest_batch = std::max(largest_batch, batch.size());
      queue_.insert(queue_.end(), batch.begin(), batch.end());
      while (idle_ > 0 && !queue_.empty()) Work();
    }
    while (answered < requests && rig_.now() < 2h) {
      rig_.clock->Advance(500ms);
      while (rig_->TryAcquire({100}).ok()) Send();
    }
  }

  size_t largest_batch = 0;
  size_t answered = 0;
  int throttled = 0;

 private:
  static sim::ServerOptions ServerFor(const char* provider) {
    sim::ServerOptions server = sim::FindPreset(provider).value();
    server.limits.requests_per_minute = 100;
    return server;
  }

  void Send() {
    throttled += server_.Receive({100}, rig_.clock->Now()).status != 200;
  }

  void Work() {
    --idle_;
    const Ticket ticket = queue_.front();
    queue_.pop_front();
    ticket.ClaimAsync({}, [this](Admission admission) {
      if (!admission.ok()) return;
      Send();
      in_flight_.push_back(*std::move(admission));
      rig_.clock->Schedule(rig_.clock->Now() + 60s, [this] {
        in_flight_.pop_front();
        ++answered;
        ++idle_;
        if (!queue_.empty()) Work();
      });
    });
  }

  sim::Server server_;
  Rig rig_;
  std::deque<Ticket> queue_;
  std::deque<Permit> in_flight_;
  int idle_ = 8;
};

TEST(TicketTest, SlowWorkersWithALargeBatchDrawNo429s) {
  for (const char* provider : {"openai", "gemini"}) {
    LateWorkers workers(provider, 1000);
    workers.Run(200);
    EXPECT_EQ(workers.largest_batch, 100) << provider;
    EXPECT_EQ(workers.answered, 200) << provider;
    EXPECT_EQ(workers.throttled, 0) << provider;
  }
}

TEST(TicketTest, UnsentTicketsCannotHoldEverySlot) {
  LateWorkers workers("openai", 20);
  workers.Run(100);
  EXPECT_EQ(workers.answered, 100);
}

TEST(MergeTest, NeighboursStayTogetherWhenThatCostsNothing) {
  const std::vector<int64_t> tokens = {3, 9, 500, 4, 0, 7};
  const Merged merged = *Merge(tokens, {.items = 3, .tokens_per_item = 100});
  using ::testing::FieldsAre;
  EXPECT_THAT(merged.requests, ElementsAre(FieldsAre(ElementsAre(0, 1, 3), 16),
                                           FieldsAre(ElementsAre(4, 5), 7)));
  EXPECT_THAT(merged.too_large, ElementsAre(2));
  EXPECT_TRUE(Merge({}, {})->requests.empty());
}

TEST(MergeTest, FindsTheFewestWhenEachCapBindsInTurnOrItemsAreLarge) {
  std::vector<int64_t> sorted(900, 1);
  sorted.resize(1000, 91);
  EXPECT_EQ(Merge(sorted, {.items = 10, .tokens = 100})->requests.size(), 100);
  const std::vector<int64_t> large = {4, 6, 4, 6, 4};
  EXPECT_EQ(Merge(large, {.tokens = 12})->requests.size(), 2);
}

TEST(MergeTest, EveryItemIsPlacedOnceAndWithinTheCaps) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    sim::Random random(seed, sim::Random::Use::kWorkload);
    const MergeCaps caps = {std::lround(random.LogUniform(1, 100)),
                            std::lround(random.LogUniform(100, 10'000))};
    std::vector<int64_t> tokens(300);
    for (int64_t& count : tokens)
      count = std::lround(random.LogUniform(0.1, 900));
    const Merged merged = Merge(tokens, caps).value();
    std::vector<size_t> placed = merged.too_large;
    for (const size_t item : placed) EXPECT_GT(tokens[item], caps.tokens);
    for (const Merged::Request& request : merged.requests) {
      int64_t sum = 0;
      for (const size_t item : request.items) sum += tokens[item];
      EXPECT_EQ(request.tokens, sum);
      EXPECT_LE(sum, caps.tokens);
      EXPECT_FALSE(request.items.empty());
      EXPECT_LE(std::ssize(request.items), caps.items);
      placed.insert(placed.end(), request.items.begin(), request.items.end());
    }
    std::ranges::sort(placed);
    EXPECT_EQ(placed, UpTo(tokens.size()));
  }
}

TEST(MergeTest, BadInputIsNamed) {
  EXPECT_THAT(MessageOf(Merge({}, {.items = 0})), HasSubstr("items is 0"));
  EXPECT_THAT(MessageOf(Merge(std::vector<int64_t>{1, -2}, {})),
              HasSubstr("item 1 has -2"));
}

constexpr const char* kBucketServers[] = {"openai", "anthropic", "bedrock"};

TEST(ScheduleTest, ChatStaysFastBesideAnEndlessBacklog) {
  const sim::Trace chat = bench::ReadTrace("azure_conv");
  const sim::Trace backlog = bench::ReadTrace("mooncake_long");
  uint64_t seed = 0;
  for (const char* server : kBucketServers) {
    SCOPED_TRACE(server);
    bench::Trial trial = {server, bench::Sender::kBatcher, 30min, seed++};
    const auto ours = bench::RunChatBesideBacklog(trial, chat, backlog);
    trial.sender = bench::Sender::kFirstComeFirstServed;
    const auto in_order = bench::RunChatBesideBacklog(trial, chat, backlog);
    EXPECT_LT(ToSeconds(ours.p99_wait), 0.25);
    EXPECT_GT(ToSeconds(in_order.p99_wait), 2.5);
    EXPECT_GE(ours.quota_used, 0.95);
    EXPECT_EQ(ours.throttled, 0);
    EXPECT_LT(ToSeconds(ours.longest_background_wait), 60);
  }
}

TEST(ScheduleTest, ASortedBacklogEndsNearTheBoundOfTheTighterLimit) {
  const sim::Trace trace = bench::ReadTrace("mooncake_long");
  uint64_t seed = 0;
  for (const char* server : kBucketServers) {
    SCOPED_TRACE(server);
    bench::Trial trial = {server, bench::Sender::kBatcher, 10min, seed++};
    const auto ours = bench::RunSortedBacklog(trial, trace);
    EXPECT_LE(ours.time, 1.05);
    EXPECT_EQ(ours.throttled, 0);
    trial.sender = bench::Sender::kFirstComeFirstServed;
    EXPECT_GT(bench::RunSortedBacklog(trial, trace).time, 1.3);
  }
}

}  // namespace
}  // namespace limiter
