// Limits, charges and permits, with nobody waiting.

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace limiter::test {
namespace {

using enum Dimension;
using ::testing::HasSubstr;

std::string ErrorOf(Options options) {
  return Limiter::Create(std::move(options)).status().ToString();
}

TEST(OptionsTest, AnErrorNamesTheValue) {
  EXPECT_THAT(ErrorOf({.tokens_per_minute = -5}),
              HasSubstr("-5 tokens per minute"));
  EXPECT_THAT(ErrorOf({.requests_per_minute = 0}), HasSubstr("0 requests"));
  EXPECT_THAT(ErrorOf({.max_in_flight = 0}), HasSubstr("max_in_flight is 0"));
  EXPECT_THAT(ErrorOf({.headroom = std::nan("")}),
              HasSubstr("headroom is nan"));
  EXPECT_THAT(ErrorOf({.clock = nullptr}), HasSubstr("clock"));
  EXPECT_THAT(ErrorOf({.tokens_per_minute = 7, .limits = {BucketOf(9)}}),
              HasSubstr("7 tokens per minute and 9 tokens per minute"));
}

TEST(AdmissionTest, AnInvalidCostIsNamedByEveryWayOfAsking) {
  Rig rig;
  const Cost negative = {.max_output_tokens = -3};
  const Cost huge = {.input_tokens = INT64_MAX};
  EXPECT_THAT(rig->TryAcquire(negative).status().ToString(),
              HasSubstr("max_output_tokens is -3"));
  EXPECT_THAT(rig->Acquire(huge).status().ToString(),
              HasSubstr("input_tokens is 9223372036854775807"));
  EXPECT_EQ(rig.Ask({.choices = 0}).refused(), Reason::kInvalid);
  EXPECT_EQ(rig->Peek(huge)->reason, Reason::kInvalid);
  EXPECT_FALSE(rig->ChargeFor(huge).ok());
  EXPECT_EQ(rig.Available(), 60'000);
}

TEST(AdmissionTest, ARefusalNamesTheFirstInstantThatSucceeds) {
  Rig rig;
  rig.Take(60'000);
  const Refusal refusal = rig.Try(3'000).refusal();
  EXPECT_EQ(refusal.reason, Reason::kNotYet);
  EXPECT_EQ(refusal.limit, BucketOf(60'000));
  EXPECT_EQ(refusal.wait, 3s);
  EXPECT_TRUE(absl::IsResourceExhausted(refusal.ToStatus()));

  rig.At(3s - 1ns);
  EXPECT_EQ(rig->Peek({.input_tokens = 3'000})->wait, 1ns);
  EXPECT_FALSE(rig.Try(3'000).ok());
  rig.At(3s);
  EXPECT_EQ(rig->Peek({.input_tokens = 3'000}), std::nullopt);
  EXPECT_TRUE(rig.Try(3'000).ok());
}

TEST(AdmissionTest, TakesAllDimensionsOrNone) {
  Rig rig(Exact({.requests_per_minute = 10,
                 .tokens_per_minute = 1'000,
                 .input_tokens_per_minute = 800,
                 .output_tokens_per_minute = 100}));
  ASSERT_TRUE(
      rig->TryAcquire({.input_tokens = 50, .max_output_tokens = 80}).ok());
  const Admission refused =
      rig->TryAcquire({.input_tokens = 50, .max_output_tokens = 21});
  EXPECT_EQ(refused.refusal().limit.dimension, kOutputTokens);
  EXPECT_EQ(rig.Available(kRequests), 9);
  EXPECT_EQ(rig.Available(kTokens), 870);
  EXPECT_EQ(rig.Available(kInputTokens), 750);
  EXPECT_EQ(rig.Available(kOutputTokens), 20);
}

TEST(AdmissionTest, ACallLargerThanTheLimitFailsAtOnceAndChargesNothing) {
  Rig rig;
  const Ticket& large = rig.Ask(60'001);
  ASSERT_EQ(large.refused(), Reason::kNeverFits);
  EXPECT_THAT(large.answer->status().ToString(),
              HasSubstr("60000 tokens per minute"));
  EXPECT_EQ(rig.Try(60'001).refusal().reason, Reason::kNeverFits);
  EXPECT_EQ(rig.Available(), 60'000);
  EXPECT_TRUE(rig.Ask(100).admitted());
}

TEST(AdmissionTest, ACallThatMayFitIsSentAloneOnAFullBucket) {
  Rig rig({.limits = {BucketOf(60'000)}, .ramp_up = false});
  rig.Take(1'000);
  const Ticket& doubtful =
      rig.Ask({.input_tokens = 62'000, .input_error_tokens = 1'000});
  const Ticket& certain =
      rig.Ask({.input_tokens = 62'001, .input_error_tokens = 1'000});
  EXPECT_EQ(certain.refused(), Reason::kNeverFits);
  rig.At(1min);
  EXPECT_TRUE(doubtful.admitted());
  EXPECT_NEAR(ToSeconds(doubtful.at), 1.05, 0.01);
}

TEST(AdmissionTest, IsExactFromOneADayToATrillionAMinute) {
  Rig slow(Exact({.limits = {{kRequests, 1, 24h, Enforcement::kBucket}}}));
  slow.Take(0);
  slow.At(24h - 1ns);
  EXPECT_FALSE(slow.Try(0).ok());
  slow.At(24h);
  EXPECT_TRUE(slow.Try(0).ok());

  Rig fast(Exact({.limits = {BucketOf(1'000'000'000'000)}}));
  fast.Take(1'000'000'000'000);
  for (int step = 1; step <= 3'000; ++step) {
    fast.At(step * 1ns);
    fast.Take(1);
  }
  EXPECT_EQ(fast.Available(), 50'000 - 3'000);
}

// Asks for a hundred calls after an idle hour, and returns when they went.
std::vector<Duration> SendHundred(Options options) {
  Rig rig(std::move(options));
  rig.At(1h);
  std::vector<Duration> times;
  for (int i = 0; i < 100; ++i) {
    rig->AcquireAsync({}, {}, [&](Admission permit) {
      if (permit.ok()) times.push_back(rig.now());
    });
  }
  rig.At(2h);
  return times;
}

TEST(AdmissionTest, ByDefaultNoMinuteHoldsMoreThanTheLimit) {
  const std::vector<Duration> times = SendHundred({.requests_per_minute = 15});
  ASSERT_EQ(times.size(), 100);
  for (size_t i = 15; i < times.size(); ++i) {
    EXPECT_GT(times[i] - times[i - 15], 60s);
    EXPECT_LE(times[i] - times[i - 15], 63s);
  }
}

TEST(AdmissionTest, AProviderThatChecksEachSecondGetsNoMoreInAny) {
  const std::vector<Duration> times = SendHundred(
      {.requests_per_minute = 600, .provider = *FindProvider("azure")});
  ASSERT_EQ(times.size(), 100);
  for (size_t i = 10; i < times.size(); ++i)
    EXPECT_GT(times[i] - times[i - 10], 1s);
  EXPECT_LT(times.back(), 1h + 20s);
}

TEST(AdmissionTest, ChangingTheKindOfALimitKeepsWhatWasUsed) {
  Rig rig(Exact({.tokens_per_minute = 60'000}));
  rig.Take(50'000);
  rig.At(21s);
  EXPECT_EQ(rig.Available(), 10'000);
  ASSERT_TRUE(rig->SetLimit(BucketOf(60'000)).ok());
  EXPECT_EQ(rig.Available(), 30'000);  // Refilled since its slot ended, at 1 s.
  ASSERT_TRUE(rig->SetLimit({kTokens, 60'000}).ok());
  EXPECT_EQ(rig.Available(), 30'000);
  EXPECT_FALSE(rig->SetLimit({kTokens, -1}).ok());
  rig->RemoveLimit(kTokens);
  EXPECT_TRUE(rig.Try(1'000'000).ok());
}

TEST(PermitTest, ADroppedPermitFreesItsSlotAndKeepsItsCharge) {
  Rig rig(Exact({.limits = {BucketOf(60'000)}, .max_in_flight = 1}));
  const auto abandon = [&] {
    const Permit permit = rig.Take(10);
    EXPECT_EQ(rig.Try(1).refusal().constraint, Constraint::kInFlight);
    throw std::runtime_error("the stream broke");
  };
  for (int i = 0; i < 1'000; ++i) ASSERT_THROW(abandon(), std::runtime_error);
  rig.Take(5'000).Cancel();

  const Stats stats = rig->GetStats();
  EXPECT_EQ(stats.in_flight, 0);
  EXPECT_EQ(stats.usage_unknown, 1'000);
  EXPECT_EQ(stats.cancelled, 1);
  EXPECT_EQ(rig.Available(), 50'000);
}

TEST(PermitTest, ALateRefundDoesNotWipeOutOtherCharges) {
  for (const Options& options :
       {Exact(), Exact({.tokens_per_minute = 60'000})}) {
    Rig rig(options);
    Permit early = rig.Take(50'000);
    rig.At(70s);
    rig.Take(60'000);
    early.Settle({.input_tokens = 1'000});
    EXPECT_FALSE(early);
    early.Settle({.input_tokens = 1'000});
    EXPECT_EQ(rig.Available(), 0);
    EXPECT_EQ(rig->GetStats().in_flight, 0);
  }
}

TEST(PermitTest, MissingUsageIsNotFreeAndAnOverrunIsDebt) {
  Rig rig;
  rig.Take(6'000).Report({.status = 200});
  rig.Take(6'000).Settle({.input_tokens = -1});
  EXPECT_EQ(rig.Available(), 48'000);
  EXPECT_EQ(rig->GetStats().usage_unknown, 2);

  Permit permit = rig.Take(6'000);
  rig.Take(42'000);
  permit.Settle({.input_tokens = 9'000});
  EXPECT_EQ(rig.Available(), -3'000);
  EXPECT_EQ(rig.Try(1'000).refusal().wait, 4s);
}

TEST(PermitTest, AnOlderCallsSettlementCountsForTheVeryNextCall) {
  for (const int64_t used : {2'000, 9'000}) {
    Rig rig;
    Permit older = rig.Take(6'000);
    rig.At(1s);
    rig.Take(20'000);
    rig.Take(20'000);
    older.Settle({.input_tokens = used});
    const int64_t left = 60'000 + 1'000 - 40'000 - used;
    EXPECT_FALSE(rig.Try(left + 1).ok());
    EXPECT_TRUE(rig.Try(left).ok());
  }
}

TEST(PermitTest, AnOverrunIsNotRepaidByRefillThatCameBeforeIt) {
  Rig rig;
  Permit older = rig.Take(1'000);
  rig.At(1s);
  rig.Take(1'000);
  rig.At(30s);
  older.Settle({.input_tokens = 6'000});
  EXPECT_EQ(rig.Available(), 55'000);
}

TEST(PermitTest, AssigningOverAPermitDropsIt) {
  Rig rig;
  Permit permit = rig.Take(100);
  permit = rig.Take(200);
  EXPECT_EQ(rig->GetStats().in_flight, 1);
  permit.Cancel();
  EXPECT_EQ(rig.Available(), 59'900);
}

TEST(PermitTest, MayOutliveItsLimiterWhichIsThenFreed) {
  Rig rig;
  Permit settled = rig.Take(100);
  Permit throttled = rig.Take(100);
  rig.gate.reset();
  throttled.Throttled(5s);
  settled.Settle({.input_tokens = 1});
  throttled.Report({.reply_class = ReplyClass::kSpendCap});
  EXPECT_EQ(rig.clock.use_count(), 2);
  throttled = Permit();
  EXPECT_EQ(rig.clock.use_count(), 1);
}

TEST(ChargingTest, HeadroomGrowsToCoverLowEstimates) {
  Rig rig({.tokens_per_minute = 1'000'000'000});
  const Cost cost = {.input_tokens = 10'000};
  EXPECT_EQ(rig->ChargeFor(cost)->tokens, 10'500);
  for (int i = 0; i < 10; ++i)
    rig->TryAcquire(cost)->Settle({.input_tokens = 11'500});
  EXPECT_NEAR(rig->ChargeFor(cost)->tokens, 11'500, 10);
}

Options For(const char* provider, Options options) {
  options.provider = *FindProvider(provider);
  return Exact(std::move(options));
}

TEST(ChargingTest, CacheReadsAreExemptWhereTheProviderSaysSo) {
  const Cost cost = {.input_tokens = 92'000, .cached_input_tokens = 90'000};
  Rig counting(For("openai", {.input_tokens_per_minute = 100'000}));
  EXPECT_EQ(counting->ChargeFor(cost)->input_tokens, 92'000);

  Rig exempt(For("anthropic", {.input_tokens_per_minute = 100'000}));
  std::vector<Permit> permits;
  permits.reserve(50);
  for (int i = 0; i < 50; ++i) permits.push_back(*exempt->TryAcquire(cost));
  EXPECT_FALSE(exempt->TryAcquire(cost).ok());
  permits[0].Settle({.input_tokens = 92'000});  // A miss.
  EXPECT_EQ(exempt.Available(kInputTokens), -90'000);
}

TEST(ChargingTest, TheOutputLimitCountsAsTheProviderCountsIt) {
  const auto charges = [](const char* provider, Dimension dimension) {
    Rig rig(For(provider, {.limits = {{dimension, 60'000}}}));
    Permit permit =
        *rig->TryAcquire({.input_tokens = 1'000, .max_output_tokens = 32'000});
    const int64_t up_front = 60'000 - rig.Available(dimension);
    permit.Settle({.input_tokens = 1'000, .output_tokens = 1'000});
    return std::pair<int, int>(up_front, 60'000 - rig.Available(dimension));
  };
  EXPECT_EQ(charges("azure", kTokens), std::pair(33'000, 33'000));
  EXPECT_EQ(charges("generic", kTokens), std::pair(33'000, 33'000));
  EXPECT_EQ(charges("bedrock", kTokens), std::pair(33'000, 6'000));
  EXPECT_EQ(charges("openai", kTokens), std::pair(32'000, 32'000));
  EXPECT_EQ(charges("gemini", kTokens), std::pair(1'000, 1'000));
  EXPECT_EQ(charges("anthropic", kInputTokens), std::pair(1'000, 1'000));
  EXPECT_EQ(charges("anthropic", kOutputTokens), std::pair(1'000, 1'000));
}

TEST(ChargingTest, EachChoiceReservesTheOutputLimit) {
  Rig rig;
  EXPECT_EQ(rig->ChargeFor(
                   {.input_tokens = 5, .max_output_tokens = 100, .choices = 3})
                ->tokens,
            305);
}

TEST(ChargingTest, OutputChargedAsGeneratedReservesWhatRepliesSuggest) {
  Rig rig(For("anthropic", {}));
  const Cost cost = {.max_output_tokens = 32'000};
  for (int i = 0; i < 50; ++i)
    rig->TryAcquire(cost)->Settle({.output_tokens = 100});
  EXPECT_NEAR(rig->ChargeFor(cost)->output_tokens, 125, 10);
}

}  // namespace
}  // namespace limiter::test
