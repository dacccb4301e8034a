// What replies do to the limiter: pauses, cuts, headers and the breaker.

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "limiter/feedback/crowd.h"
#include "limiter/feedback/replay.h"
#include "tests/core/rig.h"

namespace limiter::test {
namespace {

using enum Dimension;
using enum ReplyClass;

Signal Tokens(LimitReport report) {
  return {.status = 200, .limits = {.tokens = report}};
}

Options Refilling(Options options = {.tokens_per_minute = 60'000}) {
  options.provider.enforcement = Enforcement::kBucket;
  return Exact(std::move(options));
}

TEST(ThrottleTest, EveryoneWaitsOutAPauseAndLeavesItAtAPace) {
  Rig rig(Exact({.limits = {BucketOf(60, kRequests)}}));
  std::vector<Permit> permits;
  permits.reserve(30);
  for (int i = 0; i < 30; ++i) permits.push_back(rig.Take(1));
  std::vector<const Ticket*> calls;
  for (Permit& permit : permits) {
    permit.Report(429, {{"Retry-After", "20"}});
    calls.push_back(&rig.Ask(1));
  }
  rig.At(5s);
  for (int i = 0; i < 5; ++i) calls.push_back(&rig.Ask(1));
  EXPECT_EQ(rig->GetStats().paused_for, 15s);

  rig.At(5min);
  EXPECT_GE(calls[0]->at, 20s);
  EXPECT_LE(calls[0]->at, 22s);
  for (size_t i = 1; i < calls.size(); ++i) {
    EXPECT_GE(calls[i]->at - calls[i - 1]->at, 990ms);
    EXPECT_LE(calls[i]->at - calls[i - 1]->at, 1500ms);
  }
}

TEST(ThrottleTest, ABare429PausesAndNeverOpensTheBreaker) {
  Rig rig(Exact({}));
  for (int i = 0; i < 30; ++i) {
    Ticket& call = rig.Ask(100);
    while (!call.answer) ASSERT_TRUE(rig.clock->RunNext());
    call.permit().Throttled();
    const Refusal refusal = rig.Try(1).refusal();
    EXPECT_EQ(refusal.reason, Reason::kNotYet);
    EXPECT_GT(refusal.wait, 0s);
    EXPECT_LE(refusal.wait, 31s);
  }
}

TEST(ThrottleTest, OneBurstOfRefusalsCutsOnce) {
  Rig rig;
  std::vector<Permit> permits;
  permits.reserve(128);
  for (int i = 0; i < 128; ++i) permits.push_back(rig.Take(10));
  permits[0].Throttled();
  const int64_t cut = rig.Amount();
  EXPECT_LT(cut, 50'000);
  for (int i = 1; i < 10; ++i) {
    rig.At(i * 5ms);
    permits[i].Throttled();
  }
  EXPECT_EQ(rig.Amount(), cut);
  EXPECT_EQ(rig->GetStats().rate_cuts, 1);

  rig.At(200ms);
  rig.Take(10).Throttled();
  EXPECT_LT(rig.Amount(), cut);
  EXPECT_EQ(rig->GetStats().rate_cuts, 2);
}

// Sends a call as soon as it may go, and has it refused.
void BeRefused(Rig& rig, std::optional<Duration> wait) {
  Ticket& call = rig.Ask(100);
  while (!call.answer) ASSERT_TRUE(rig.clock->RunNext());
  call.permit().Throttled(wait);
}

TEST(ThrottleTest, TheRateHasAProportionalFloorAndRecoversWhileIdle) {
  Rig rig(Exact({.limits = {BucketOf(1'000'000)}}));
  for (int i = 0; i < 20; ++i) BeRefused(rig, 1s);
  EXPECT_NEAR(rig.Amount(), 100'000, 2'000);
  const Cost large = {.input_tokens = 50'000};
  const Ticket& call = rig.Ask(large);
  const Duration resumed = rig.now() + 1s;
  while (!call.answer) ASSERT_TRUE(rig.clock->RunNext());
  EXPECT_LE(call.at - resumed, 30s);

  for (int i = 0; i < 20; ++i) BeRefused(rig, 1s);
  rig.clock->Advance(3min);
  EXPECT_EQ(rig.Amount(), 1'000'000);
}

TEST(ThrottleTest, LongWaitsAreObeyedAndDoNotStopItAdapting) {
  Rig rig;
  BeRefused(rig, 89s);
  while (rig.now() < 10min) {
    const Duration refused_at = rig.now();
    const int64_t before = rig.Amount();
    BeRefused(rig, 89s);
    EXPECT_GE(rig.now() - refused_at, 89s);
    EXPECT_TRUE(rig.Amount() < before || before <= 6'000) << before;
  }
  EXPECT_NEAR(rig.Amount(), 6'000, 100);
  rig.clock->Advance(89s + 3min);
  EXPECT_GE(rig.Amount(), 54'000);
}

TEST(ThrottleTest, ARateThatIsLongUnneededIsForgotten) {
  Rig rig(Options{});
  rig.Take(100).Throttled(1s);
  rig.At(15min);
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(rig.Try(100).ok());
}

// A gateway that allows 20 calls a second with a small burst, and says only
// 429.
TEST(ThrottleTest, AShallowBucketIsFoundWithFewRefusals) {
  for (const double burst : {1, 10}) {
    Rig rig(Options{});
    double level = burst;
    Duration last = 0s;
    int served = 0;
    int refused = 0;
    std::function<void(Admission)> send = [&](Admission permit) {
      if (!permit.ok()) return;
      level = std::min(
          burst,
          level + 20 * ToSeconds(rig.now() - std::exchange(last, rig.now())));
      if (level >= 1) {
        --level;
        ++served;
      } else {
        ++refused;
        permit->Throttled();
      }
      rig->AcquireAsync({.input_tokens = 100}, {}, send);
    };
    rig->AcquireAsync({.input_tokens = 100}, {}, send);
    rig.At(3min);
    rig->Shutdown();
    EXPECT_GE(served, 0.9 * 20 * 180) << burst;
    EXPECT_LE(refused, 0.01 * served) << burst;
  }
}

// Like nginx with no burst, on a network that now and then delays a call.
TEST(ThrottleTest, JitterDoesNotKeepTheRateLow) {
  constexpr Duration kGap = 33ms;
  int served = 0;
  int refused = 0;
  constexpr int kSeeds = 5;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    std::mt19937 random(seed);
    Rig rig(Options{});
    Duration free_at = 0s;
    while (rig.now() < 3min) {
      Ticket& call = rig.Ask(100);
      while (!call.answer) rig.clock->RunNext();
      const Duration arrives =
          rig.now() + (random() % 500 == 0 ? 8ms : 1us * (random() % 1'000));
      if (arrives < free_at) {
        call.permit().Throttled();
        ++refused;
      } else {
        free_at = arrives + kGap;
        call.permit().Settle({.input_tokens = 100});
        ++served;
      }
    }
  }
  EXPECT_GE(served, 0.9 * kSeeds * (3min / kGap));
  EXPECT_LE(refused, 0.02 * served);
}

// With nobody waiting, calls are settled without the mutex.
TEST(ThrottleTest, HeadroomThatCameBackIsNotCountedAsAccepted) {
  std::mt19937 random(1);
  Rig rig(Options{});
  int64_t level = 450'000;
  int refused = 0;
  for (Duration now = 0s; now < 20min; now += 100ms) {
    level = std::min<int64_t>(level + 750, 450'000);
    const auto tokens = static_cast<int64_t>(500 + random() % 2'000);
    Admission call = rig.Try(tokens);
    rig.At(now + 100ms);
    if (!call.ok()) continue;
    if (level < tokens) {
      call->Throttled();
      ++refused;
    } else {
      level -= tokens;
      call->Settle({.input_tokens = tokens});
    }
  }
  EXPECT_LE(refused, 20);
}

TEST(ThrottleTest, OnlyTheDimensionThatWasHitShrinks) {
  Rig rig(Exact({.limits = {BucketOf(60'000), BucketOf(600, kRequests)}}));
  rig.Take(5'000).Report({.reply_class = kRateLimited, .hit = kRequests});
  EXPECT_LT(rig.Amount(kRequests), 600);
  EXPECT_EQ(rig.Amount(kTokens), 60'000);
}

TEST(ThrottleTest, ACutNeverShrinksTheLargestCall) {
  Rig rig;
  for (int i = 0; i < 5; ++i) BeRefused(rig, 1s);
  const Ticket& call = rig.Ask(60'000);
  rig.clock->Advance(5min);
  EXPECT_TRUE(call.admitted());
}

TEST(ThrottleTest, ALimitStatedInTheErrorRefusesWhatCanNeverFit) {
  Rig rig(Exact({}));
  rig.Take(300'000).Report({.reply_class = kRateLimited,
                            .wait = 30s,
                            .stated_limit = Limit{kInputTokens, 250'000}});
  EXPECT_EQ(rig.Ask(300'000).refused(), Reason::kNeverFits);
  EXPECT_TRUE(rig.Ask(1'000).admitted());
}

TEST(ThrottleTest, OtherErrorsCutNobodyAndOnlyOverloadPauses) {
  Rig rig;
  for (const ReplyClass error : {kTooLarge, kFatalError}) {
    rig.Take(1'000).Report({.reply_class = error, .wait = 24h});
  }
  EXPECT_EQ(rig.Available(), 60'000);
  rig.Take(1'000).Report({.reply_class = kRetryableError});
  EXPECT_EQ(rig.Available(), 59'000);  // The server may have worked on it.
  rig.Take(1'000).Report({.reply_class = kOverloaded, .wait = 2s});
  EXPECT_EQ(rig.Try(1).refusal().wait, 2s);
  EXPECT_EQ(rig.Amount(), 60'000);
}

TEST(ThrottleTest, AThrottleInsideAGoodStreamCountsOnlyAsAThrottle) {
  Rig rig;
  Permit permit = rig.Take(1'000);
  permit.Report({.status = 200});
  rig.At(2s);
  permit.Report({.reply_class = kRateLimited, .status = 200});
  permit.Report({.reply_class = kRateLimited, .status = 200, .wait = 9s});
  permit.Settle({.input_tokens = 1});
  const Stats stats = rig->GetStats();
  EXPECT_EQ(stats.replies[kOk], 0);
  EXPECT_EQ(stats.replies[kRateLimited], 1);
  EXPECT_EQ(stats.rate_cuts, 1);
  EXPECT_EQ(stats.paused_for, 9s);
}

TEST(HeadersTest, AHeaderIsAgedAndReducedByLaterSends) {
  Rig rig(Refilling());
  Permit slow = rig.Take(10'000);
  rig.At(1s);
  Permit quick = rig.Take(40'000);
  rig.At(2s);
  quick.Report(Tokens({.limit = 60'000, .remaining = 11'000}));
  rig.At(20s);
  slow.Report(Tokens({.limit = 60'000, .remaining = 50'000}));
  EXPECT_EQ(rig.Available(), 30'000);
}

TEST(HeadersTest, WhatOthersUsedIsTakenOff) {
  Rig rig(Refilling());
  Permit permit = rig.Take(10'000);
  rig.At(1s);
  rig.Take(5'000);
  rig.At(4s);
  permit.Report(Tokens({.limit = 60'000, .remaining = 20'000}));
  EXPECT_NEAR(rig.Available(), 19'000, 1);
}

TEST(HeadersTest, ACallSentJustAfterMayOrMayNotBeInTheHeader) {
  internal::History history{Instant()};
  history.Observe(Instant(), {1, 1'000}, 0);
  history.Observe(Instant(100ms), {1, 1'000}, 0);
  history.Observe(Instant(100ms), {2, 1'700}, 0);
  const internal::Range range = internal::Replay(
      {.sent = Instant(), .level = 9'000, .own = 1'000}, Instant(5s),
      {.dimension = kTokens, .capacity = 10'000, .transit = 200ms}, history);
  EXPECT_EQ(range.least, 8'300);
  EXPECT_EQ(range.most, 9'000);
}

TEST(HeadersTest, GivenLimitsStayACeiling) {
  Rig rig(Refilling());
  for (int i = 0; i < 6; ++i) {
    rig.Take(10'000).Report(Tokens({.limit = 900'000, .remaining = 890'000}));
  }
  EXPECT_EQ(rig.Available(), 0);
  EXPECT_EQ(rig.Amount(), 60'000);
}

TEST(HeadersTest, SentinelsAreIgnoredAndALoneRemainderIsUsed) {
  Rig rig;
  const std::vector<std::pair<std::string, std::string>> sentinels = {
      {"x-ratelimit-limit-tokens", "-1"},
      {"x-ratelimit-remaining-tokens", "-1"},
      {"x-ratelimit-reset-tokens", "0"}};
  rig.Take(1'000).Report(200, sentinels);
  EXPECT_EQ(rig.Amount(), 60'000);
  EXPECT_EQ(rig.Available(), 59'000);

  rig.At(1s);
  rig.Take(1'000).Report(200, {{"x-ratelimit-remaining-tokens", "7000"}});
  EXPECT_EQ(rig.Amount(), 60'000);
  EXPECT_EQ(rig.Available(), 7'000);

  rig.Take(1'000).Report(429, sentinels);
  EXPECT_GT(rig->GetStats().paused_for, 0s);
}

TEST(HeadersTest, ContinuousRefillTurnsWindowsIntoBuckets) {
  const auto kind_after = [](Duration reset) {
    Rig rig(Exact({.tokens_per_minute = 60'000}));
    rig.Take(1'500).Report(Tokens({60'000, 58'500, reset}));
    return rig->GetStats().limits[0].limit.enforcement;
  };
  EXPECT_EQ(kind_after(1500ms), Enforcement::kBucket);
  EXPECT_EQ(kind_after(60s), Enforcement::kRollingWindow);
  EXPECT_EQ(kind_after(23'400ms), Enforcement::kRollingWindow);
}

TEST(HeadersTest, TheWindowIsWorkedOutFromTheReset) {
  Rig rig(Exact({}));
  rig.Take(1).Report({.limits = {.requests = {10'000, 9'999, 8'640ms}}});
  const LimitStats learned = rig->GetStats().limits.at(0);
  EXPECT_TRUE(learned.learned);
  EXPECT_EQ(learned.limit,
            (Limit{kRequests, 10'000, 24h, Enforcement::kBucket}));
}

TEST(HeadersTest, ACounterThatIsUsedUpHoldsCallsOnlyUntilItsReset) {
  Rig rig(Exact({}));
  rig.Take(1).Report({.limits = {.requests = {1'000, 0, 10min, 24h}}});
  const Ticket& call = rig.Ask(1);
  rig.At(1h);
  EXPECT_EQ(call.at, 10min);
}

TEST(HeadersTest, ARefundIsAssumedOnlyOnceHeadersShowIt) {
  const auto left_when_server_keeps = [](int64_t kept) {
    Rig rig(Refilling(
        {.tokens_per_minute = 60'000, .provider = *FindProvider("generic")}));
    Permit first =
        *rig->TryAcquire({.input_tokens = 1'000, .max_output_tokens = 30'000});
    first.Report(Tokens({.limit = 60'000, .remaining = 29'000}));
    rig.Ask(50'000);  // Keeps the limiter saturated.
    first.Settle({.input_tokens = 1'000, .output_tokens = 500});
    EXPECT_EQ(rig.Available(), 29'000);
    rig.At(21s);
    Ticket& second = rig.Ask(1'000);
    rig.At(22s);
    second.permit().Report(
        Tokens({.limit = 60'000, .remaining = 31'000 - kept}));
    return rig.Available();
  };
  EXPECT_EQ(left_when_server_keeps(31'000), 0);
  EXPECT_EQ(left_when_server_keeps(22'000), 9'000);
}

TEST(HeadersTest, ARefusalsWaitOutranksACounterThatSaysZero) {
  for (const LimitReport& report :
       {LimitReport{6'000, 0}, LimitReport{6'000, 0, 1min},
        LimitReport{.remaining = 0}}) {
    Rig rig(Options{});
    rig.Take(1).Report(
        {.reply_class = kRateLimited, .wait = 1s, .limits = {report}});
    for (int i = 0; i < 10; ++i) rig.Ask(1);
    rig.At(6s);
    EXPECT_EQ(rig->GetStats().waiting, 0);
  }
}

TEST(CrowdTest, AnEarlierArrivalsHeaderDoesNotHideTheCrowd) {
  Rig rig(Refilling());
  Permit first = rig.Take(1'000);
  Permit second = rig.Take(1'000);
  rig.Ask(60'000);  // A backlog.
  rig.At(1s);
  second.Report(Tokens({.limit = 60'000, .remaining = 44'000}));
  EXPECT_EQ(rig.Available(), 0);
  first.Report(Tokens({.limit = 60'000, .remaining = 59'000}));
  EXPECT_EQ(rig.Available(), 0);
}

TEST(CrowdTest, ThePaceFollowsTheSpareQuotaWithinBounds) {
  const auto pace = [](double spare, Duration silence = 0s) {
    return internal::PaceInCrowd({.refill = 800,
                                  .share = 0.125,
                                  .spare = spare,
                                  .silence = silence,
                                  .company = 5min});
  };
  EXPECT_EQ(pace(0), 100);
  EXPECT_GT(pace(1'000), 100);
  EXPECT_LT(pace(-1'000), 100);
  EXPECT_EQ(pace(48'000), 800);
  // With a day's quota to spare, its share of that is spent in 20 s.
  EXPECT_EQ(pace(80'000'000), 100 + 500'000);
  EXPECT_EQ(pace(-1e18), 12.5);
  EXPECT_EQ(pace(0, 30s), 100);
  EXPECT_EQ(pace(0, 50s), 200);
  EXPECT_EQ(pace(-1e18, 24h), 800);
}

TEST(CrowdTest, OnlyAQueueThatIsRunningOutHurries) {
  const auto haste = [](size_t usual, size_t now) {
    internal::Backlog backlog;
    backlog.Observe(usual, Instant());
    backlog.Observe(now, Instant(1h));
    return backlog.haste();
  };
  EXPECT_DOUBLE_EQ(haste(1, 1), 1);
  EXPECT_DOUBLE_EQ(haste(4, 2), 2);
  EXPECT_DOUBLE_EQ(haste(1'000, 10), 1);
  EXPECT_DOUBLE_EQ(haste(1'000, 1), 4);
}

// A bucket of tokens that separate limiters draw on. It answers at once.
class SharedKey {
 public:
  SharedKey(int64_t limit, Duration window, double level)
      : limit_(limit), window_(window), level_(level) {}

  // Returns whether the call was accepted.
  bool Serve(Permit& permit, int64_t tokens, Duration now) {
    const auto limit = static_cast<double>(limit_);
    const Duration elapsed = now - std::exchange(served_at_, now);
    level_ = std::min(level_ + limit * ToSeconds(elapsed) / ToSeconds(window_),
                      limit);
    const bool fits = level_ >= static_cast<double>(tokens);
    if (fits) level_ -= static_cast<double>(tokens);
    Signal signal = Tokens({.limit = limit_,
                            .remaining = static_cast<int64_t>(level_),
                            .window = window_});
    if (!fits) signal.reply_class = kRateLimited;
    permit.Report(signal);
    permit.Settle({.input_tokens = tokens});
    return fits;
  }

 private:
  const int64_t limit_;
  const Duration window_;
  double level_;
  Duration served_at_ = 0s;
};

TEST(CrowdTest, WhatWasSavedInACrowdIsNotTakenForAShortfall) {
  const Options options = Refilling({});
  for (int seed = 1; seed <= 20; ++seed) {
    std::mt19937 random(seed);
    // The calls outrun the refill, but leave well over a million.
    SharedKey key(5'000'000, 24h, 1'500'000);
    std::array rigs = {Rig(options), Rig(options), Rig(options)};
    int refused = 0;
    for (Duration now = 0s; now < 2h; now += random() % 34 * 1s) {
      Rig& rig = rigs[random() % rigs.size()];
      rig.At(now);
      Admission call = rig.Try(1'500);
      refused += call.ok() && key.Serve(*call, 1'500, now) ? 0 : 1;
    }
    EXPECT_LE(refused, 10) << "seed " << seed;
  }
}

TEST(CrowdTest, NeitherOfTwoBusyLimitersIsStarved) {
  constexpr int64_t kCall = 200;
  constexpr int kCallsInPeriod = 3'000;
  SharedKey key(60'000, 1min, 60'000);
  Options options = {.tokens_per_minute = 60'000};
  options.provider.enforcement = Enforcement::kBucket;
  std::array rigs = {Rig(options), Rig(options)};
  std::array calls = {&rigs[0].Ask(kCall), &rigs[1].Ask(kCall)};
  Duration now = 0s;
  for (Duration end = 10min; end <= 2h; end += 10min) {
    std::array served = {0, 0};
    for (; now < end; now += 100ms) {
      // The second starts late.
      for (size_t i = 0; i < (now < 20s ? 1 : 2); ++i) {
        rigs[i].At(now);
        if (!calls[i]->answer) continue;
        served[i] += key.Serve(calls[i]->permit(), kCall, now) ? 1 : 0;
        calls[i] = &rigs[i].Ask(kCall);
      }
    }
    EXPECT_GE(std::ranges::min(served), 0.04 * kCallsInPeriod)
        << "until minute " << end / 1min;
  }
}

TEST(RampTest, NeverMakesACallThatFitsMissItsDeadline) {
  Rig rig(Options{});
  for (int i = 0; i < 50; ++i) rig.Ask(100, {.timeout = 4s});
  rig.At(1s);
  EXPECT_EQ(rig->GetStats().admitted, 50);
}

TEST(RampTest, ASmallLimitIsSoonAllInUse) {
  for (const Options& options :
       {Options{.requests_per_minute = 10}, Options{.max_in_flight = 10},
        Options{.limits = {{kRequests, 10, 1s}}}}) {
    Rig rig(options);
    for (int i = 0; i < 10; ++i) rig.Ask(100);
    EXPECT_GE(rig->GetStats().admitted, 6);
    rig.At(4s);
    EXPECT_EQ(rig->GetStats().admitted, 10);
  }
}

TEST(RampTest, QuotaThatComesFreeAtOnceIsNotSentAtOnce) {
  Rig rig({.requests_per_minute = 600});
  for (int i = 0; i < 600; ++i) rig.Take(1).Settle({});
  for (int i = 0; i < 600; ++i) rig.Ask(1);
  rig.At(62s);
  EXPECT_NEAR(rig->GetStats().waiting, 540, 5);  // Half a second at a fifth.
  rig.At(67s);
  EXPECT_EQ(rig->GetStats().waiting, 0);
}

TEST(RampTest, WithNothingKnownTheFirstWaveIsSmallAndThenGrows) {
  Rig rig(Options{});
  for (int i = 0; i < 1'000; ++i) rig.Ask(100);
  EXPECT_EQ(rig->GetStats().admitted, 2);
  rig.At(3s);
  EXPECT_LT(rig->GetStats().admitted, 15);
  rig.At(40s);
  EXPECT_EQ(rig->GetStats().admitted, 1'000);
}

TEST(RampTest, CallsThatAreAnsweredInTurnAreNeverHeld) {
  Rig rig({.requests_per_minute = 500});
  for (int i = 0; i < 500; ++i) {
    Ticket& call = rig.Ask(100);
    ASSERT_TRUE(call.admitted());
    call.permit().Settle({.input_tokens = 100});
  }
  EXPECT_FALSE(rig.Try(1).ok());
}

class BreakerTest : public ::testing::TestWithParam<Signal> {};

TEST_P(BreakerTest, FailsEveryoneAtOnceUntilAProbeSucceeds) {
  std::vector<Refusal> alerts;
  Rig rig(Exact({.limits = {BucketOf(60'000)},
                 .on_alert = [&](const Refusal& r) { alerts.push_back(r); }}));
  Permit first = rig.Take(10);
  Permit second = rig.Take(10);
  Permit straggler = rig.Take(59'980);
  std::vector<const Ticket*> calls;
  calls.reserve(200);
  for (int i = 0; i < 200; ++i) calls.push_back(&rig.Ask(1'000));
  first.Report(GetParam());
  second.Report(GetParam());
  straggler.Settle(
      {.input_tokens = 59'980});  // Was sent before; proves nothing.
  rig.At(0s);
  for (const Ticket* call : calls) {
    ASSERT_EQ(call->refused(), Reason::kSpendCap);
    EXPECT_EQ(call->answer->refusal().wait, GetParam().wait.value_or(0s));
  }

  rig.At(59s);
  EXPECT_EQ(rig.Try(1).refusal().reason, Reason::kSpendCap);
  rig.At(60s);
  Permit probe = rig.Take(1);
  EXPECT_EQ(rig.Ask(1).refused(), Reason::kSpendCap);
  probe.Report(GetParam());
  rig.At(120s);
  rig.Ask(1).permit().Report({.status = 200});
  EXPECT_TRUE(rig.Try(1).ok());
  EXPECT_EQ(alerts.size(), 1);
}

INSTANTIATE_TEST_SUITE_P(Causes, BreakerTest,
                         ::testing::Values(Signal{.reply_class = kSpendCap},
                                           Signal{.reply_class = kRateLimited,
                                                  .wait = 1'382'400s}),
                         [](const auto& cause) {
                           return std::string(Name(cause.param.reply_class));
                         });

TEST(StopTest, AResetClosesTheBreaker) {
  Rig rig;
  rig.Take(1).Report({.reply_class = kSpendCap});
  EXPECT_TRUE(rig->GetStats().stopped);
  rig->ResetBreaker();
  EXPECT_TRUE(rig.Try(1).ok());
}

TEST(StopTest, AWaitOfHoursFailsCallersAndIsObeyedInFull) {
  Rig rig;
  rig.Take(1).Throttled(2h);
  rig.At(2h - 1ns);
  EXPECT_EQ(rig.Ask(1).refused(), Reason::kSpendCap);
  rig.At(2h);
  EXPECT_TRUE(rig.Ask(1).admitted());
}

TEST(StopTest, OneCallsPriceFailsThatCallAlone) {
  Rig rig;
  rig.Take(1).Report({.reply_class = kSpendCap, .this_request_only = true});
  EXPECT_TRUE(rig.Try(1).ok());
}

TEST(StopTest, AHostileWaitOverflowsNothing) {
  for (const ReplyClass error :
       {kRateLimited, kDailyQuota, kSpendCap, kOverloaded}) {
    Rig rig;
    rig.At(1s);
    rig.Take(1).Report({.reply_class = error, .wait = kForever});
    EXPECT_FALSE(rig.Try(1).ok());
    rig.At(61s);
    EXPECT_TRUE(rig.Try(1).ok());
  }
}

TEST(StopTest, ADailyQuotaHoldsThoseWhoCanWaitUntilItLifts) {
  Rig rig;
  rig.Take(1).Report({.reply_class = kDailyQuota, .wait = 7s, .lifts_in = 5h});
  const Ticket& hurried = rig.Ask(1, {.timeout = 1h});
  const Ticket& patient = rig.Ask(1);
  ASSERT_EQ(hurried.refused(), Reason::kDailyQuota);
  EXPECT_EQ(hurried.answer->refusal().wait, 5h);
  rig.At(6h);
  EXPECT_EQ(patient.at, 5h);
}

TEST(StopTest, ADailyQuotaWithNoKnownEndIsProbedEachMinute) {
  Rig rig;
  rig.Take(1).Report({.reply_class = kDailyQuota});
  Ticket& first = rig.Ask(1);
  Ticket& second = rig.Ask(1);
  const Ticket& third = rig.Ask(1);
  rig.At(60s);
  first.permit().Report({.reply_class = kDailyQuota});
  rig.At(125s);
  EXPECT_EQ(second.at, 120s);
  second.permit().Settle({});
  rig.At(126s);
  EXPECT_EQ(third.at, 125s);
}

TEST(StopTest, ADailyQuotaThatRefillsHoldsOnlyForItsHint) {
  Rig rig(Exact({.provider = *FindProvider("openai")}));
  rig.Take(1).Report({.reply_class = kDailyQuota, .wait = 9s});
  const Ticket& call = rig.Ask(1);
  rig.At(1min);
  EXPECT_EQ(call.at, 9s);
}

}  // namespace
}  // namespace limiter::test
