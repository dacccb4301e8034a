#include "limiter/pools/pools.h"

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using test::BucketOf;
using test::Exact;

int64_t Available(const Limiter& limiter) {
  return limiter.GetStats().limits.at(0).available;
}

// Pools of 60,000 tokens a minute, in which a tenant has 6,000.
class PoolsTest : public testing::Test {
 protected:
  PoolOptions Usual() const {
    return {
        .options = [](const PoolName&) { return Exact(); },
        .tenant_options =
            [](const PoolName&) { return Exact({.limits = {BucketOf(6000)}}); },
        .groups = {{"opus", {"claude-opus-4*", "opus-latest"}}},
        .idle = 1min,
        .clock = clock_};
  }
  std::shared_ptr<Limiter> Get(std::string_view model = "m") {
    return pools_->Get(key_, model).value();
  }
  TenantLimiter Tenant(const char* name = "ann") {
    return pools_->Get(key_, "m", PoolKey::Label(name)).value();
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  const PoolKey key_ = PoolKey::Label("prod");
  std::unique_ptr<Pools> pools_ = Pools::Create(Usual()).value();
};

TEST(PoolKeyTest, TheDigestIsSha256) {
  EXPECT_EQ(PoolKey::Digest("").label(), "key-e3b0c44298fc1c14");
  EXPECT_EQ(PoolKey::Digest("abc").label(), "key-ba7816bf8f01cfea");
  // Either side of needing a second block, and bytes above 127.
  EXPECT_EQ(PoolKey::Digest(std::string(55, 'a')).label(),
            "key-9f4390f8d30c2dd9");
  EXPECT_EQ(PoolKey::Digest(std::string(56, 'a')).label(),
            "key-b35439a4ac6f0948");
  EXPECT_EQ(PoolKey::Digest(std::string(200, '\xff')).label(),
            "key-d0f9b20e11b4dee0");
}

TEST(PoolNameTest, DifferentNamesGiveDifferentText) {
  EXPECT_EQ(ToString(PoolName{"a", "b/c"}), "a/b/c");
  EXPECT_EQ(ToString(PoolName{"a/b", "c"}), "a%2Fb/c");
  EXPECT_EQ(ToString(PoolName{"a", "b", "t"}), "t@a/b");
  EXPECT_EQ(ToString(PoolName{"t@a", "b"}), "t%40a/b");
}

TEST_F(PoolsTest, EachKeyAndModelHasOneLimiterUnlessModelsShare) {
  EXPECT_EQ(Get("a"), Get("a"));
  EXPECT_NE(Get("a"), Get("b"));
  EXPECT_NE(Get("a"), *pools_->Get(PoolKey::Label("test"), "a"));
  EXPECT_EQ(Get("claude-opus-4-5-20251101"), Get("opus-latest"));
  EXPECT_NE(Get("claude-opus-5"), Get("opus-latest"));
}

TEST_F(PoolsTest, AVisitGivesEachNameAndItsStatsButNoApiKey) {
  const PoolKey secret = PoolKey::Digest("abc");
  EXPECT_TRUE((*pools_->Get(secret, "opus-latest"))->TryAcquire({1}).ok());
  Tenant();
  std::map<std::string, int64_t> admitted;
  pools_->ForEach([&](const PoolName& name, const Stats& stats) {
    admitted[ToString(name)] = stats.admitted;
  });
  EXPECT_EQ(admitted, (decltype(admitted){{"key-ba7816bf8f01cfea/opus", 1},
                                          {"prod/m", 0},
                                          {"ann@prod/m", 0}}));
}

TEST_F(PoolsTest, ErrorsNameThePoolAndLeaveNothingBehind) {
  PoolOptions options = Usual();
  options.options = [](const PoolName& name) -> absl::StatusOr<Options> {
    if (name.model.starts_with("x"))
      return absl::NotFoundError("no such model");
    return Options{.tokens_per_minute = name.model == "bad" ? -1 : 1};
  };
  options.tenant_options = nullptr;
  options.max_pools = 1;
  pools_ = Pools::Create(options).value();
  EXPECT_EQ(pools_->Get(key_, "x\n").status(),
            absl::NotFoundError("pool prod/x\\n: no such model"));
  EXPECT_TRUE(absl::IsInvalidArgument(pools_->Get(key_, "bad").status()));
  EXPECT_TRUE(
      absl::IsFailedPrecondition(pools_->Get(key_, "m", key_).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(
      pools_->Get(key_, "m", PoolKey::Label("")).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(pools_->Get(key_, "more").status()));
  EXPECT_EQ(pools_->size(), 1);

  EXPECT_FALSE(Pools::Create({.idle = 0s}).ok());
  EXPECT_FALSE(Pools::Create({.max_pools = 0}).ok());
  EXPECT_FALSE(Pools::Create({.clock = nullptr}).ok());
}

TEST_F(PoolsTest, AnIdlePoolIsEvictedAfterOneToTwoPeriods) {
  for (int i = 0; i < 500; ++i) Get(std::to_string(i));
  clock_->Advance(59s);
  EXPECT_EQ(pools_->size(), 500);
  Get("7");
  pools_->ForEach([](const PoolName&, const Stats&) {});
  clock_->Advance(59s);
  for (int i = 0; i < 5; ++i) Get("7");
  clock_->Advance(2s);
  EXPECT_EQ(pools_->size(), 1);
  clock_->Advance(2min);
  EXPECT_EQ(pools_->size(), 0);
  EXPECT_FALSE(clock_->RunNext());
}

TEST_F(PoolsTest, EvictionForgetsNothingThatHoldsCallsBack) {
  for (int i = 0; i < 5; ++i) Get("held");  // Often enough to be cached.
  const std::shared_ptr<Limiter> held = Get("held");
  Admission in_flight = Get("in flight")->TryAcquire({1});
  Get("paused")->TryAcquire({1})->Throttled(30min);
  Get("stopped")->TryAcquire({1})->Report(
      {.reply_class = ReplyClass::kSpendCap});
  Get("in debt")->TryAcquire({1})->Settle({.input_tokens = 30 * 60'000});
  ASSERT_TRUE(Get("daily")->SetLimit({Dimension::kRequests, 5, 24h}).ok());
  EXPECT_TRUE(Get("daily")->TryAcquire({1}).ok());

  clock_->Advance(20min);
  EXPECT_EQ(pools_->size(), 6);
  EXPECT_EQ(Get("paused")->GetStats().paused_for, 10min);
  EXPECT_TRUE(Get("stopped")->GetStats().stopped);
  EXPECT_LT(Available(*Get("in debt")), 0);
  in_flight->Settle({1});
  clock_->Advance(1h);
  EXPECT_EQ(pools_->size(), 3);  // Held, stopped and daily.
}

TEST_F(PoolsTest, ALimiterThatIsHeldOutlivesThePools) {
  const std::shared_ptr<Limiter> held = Get();
  pools_.reset();
  EXPECT_TRUE(held->TryAcquire({1}).ok());
  EXPECT_FALSE(clock_->RunNext());
}

TEST_F(PoolsTest, ThreadsRacingWithEvictionNeverGetTwoLimitersForAPool) {
  PoolOptions options = Usual();
  options.options = [](const PoolName&) { return Exact({.max_in_flight = 1}); };
  pools_ = Pools::Create(options).value();
  std::vector<std::atomic<int>> inside(3);
  std::atomic<int> running = 4;
  const auto work = [&] {
    for (size_t i = 0; i < 500; ++i) {
      const size_t pool = i % inside.size();
      const Admission permit = Get(std::to_string(pool))->TryAcquire({1});
      if (!permit.ok()) continue;
      EXPECT_EQ(++inside[pool], 1);
      std::this_thread::yield();
      --inside[pool];
    }
    --running;
  };
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  for (int i = 0; i < 1'000'000 && running > 0; ++i) clock_->Advance(1min);
}

TEST_F(PoolsTest, ATenantIsHeldToItsOwnLimitAndOthersAreNot) {
  EXPECT_TRUE(Tenant().Acquire({6000}).ok());
  const TenantPermit refused = Tenant().TryAcquire({1000});
  EXPECT_TRUE(refused.refused_by_own_limit());
  EXPECT_EQ(refused.refusal().wait, 10s);
  EXPECT_TRUE(Tenant("bob").TryAcquire({1000}).ok());
  EXPECT_EQ(Available(*Get()), 53'000);
}

TEST_F(PoolsTest, TheTenantsChargeIsReturnedIfTheSharedLimitRefuses) {
  EXPECT_TRUE(Get()->TryAcquire({60'000}).ok());
  for (const TenantPermit& refused :
       {Tenant().TryAcquire({5000}),
        Tenant().Acquire({5000}, {.timeout = 1s})}) {
    EXPECT_FALSE(refused.ok());
    EXPECT_FALSE(refused.refused_by_own_limit());
    EXPECT_EQ(Available(Tenant().own()), 6000);
  }
}

TEST_F(PoolsTest, OneTimeoutCoversBothWaits) {
  EXPECT_TRUE(Tenant().TryAcquire({6000}).ok());
  std::optional<TenantPermit> answer;
  Tenant().AcquireAsync({1000}, {.timeout = 15s}, [&](TenantPermit permit) {
    answer = std::move(permit);
  });
  clock_->Advance(9s);
  EXPECT_EQ(Get()->GetStats().waiting, 0);
  Get()->TryAcquire({1})->Throttled(8s);
  clock_->Advance(1s);
  EXPECT_EQ(answer.value().refusal().reason, Refusal::Reason::kDeadline);
  EXPECT_EQ(Available(Tenant().own()), 1000);
}

TEST_F(PoolsTest, UsageSettlesBothLimitsAndHeadersTeachOnlyTheSharedOne) {
  TenantPermit permit = Tenant().TryAcquire({1000, 2000});
  permit.Report(200, {{"x-ratelimit-limit-requests", "50"},
                      {"x-ratelimit-remaining-requests", "49"}});
  permit.Settle({1000, 100});
  EXPECT_EQ(Available(Tenant().own()), 4900);
  EXPECT_EQ(Available(*Get()), 58'900);
  EXPECT_EQ(Tenant().own().GetStats().limits.size(), 1);
  EXPECT_EQ(Get()->GetStats().limits.size(), 2);
}

TEST_F(PoolsTest, ATenantPaysOnlyForCallsThatMayHaveBeenServed) {
  Tenant().TryAcquire({700}).Cancel();
  Tenant().TryAcquire({500}).Report(500, {});
  Tenant().TryAcquire({1000}).Report(429, {{"retry-after", "20"}});
  EXPECT_EQ(Available(Tenant().own()), 5500);
  EXPECT_EQ(Tenant().own().GetStats().paused_for, 0s);
  EXPECT_EQ(Get()->GetStats().paused_for, 20s);
}

}  // namespace
}  // namespace limiter
