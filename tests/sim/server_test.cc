#include "limiter/sim/server.h"

#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "limiter/sim/random.h"

namespace limiter::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Verdict = Reply::Verdict;

constexpr Instant kStart;

// 1,000 tokens a second, unless `limits` says otherwise.
ServerOptions Preset(std::string_view name,
                     const Quotas& limits = {.tokens_per_minute = 60'000}) {
  ServerOptions options = *FindPreset(name);
  options.limits = limits;
  return options;
}

bool Accepts(Server& server, int64_t tokens, Duration at) {
  return server.Receive({.input_tokens = tokens}, kStart + at).status == 200;
}

// Of the first limit. Asking costs no tokens.
int64_t Left(Server& server, Duration at) {
  return server.Receive({}, kStart + at).readings.front().remaining;
}

std::map<std::string_view, std::string> Told(Server& server, const Call& call,
                                             Duration at) {
  const Headers headers =
      HeadersOf(server.Receive(call, kStart + at), server.options());
  return {headers.begin(), headers.end()};
}

TEST(ServerTest, BucketStartsFullAndRefillsContinuously) {
  Server server(Preset("bare"));
  EXPECT_TRUE(Accepts(server, 60'000, 0s));
  EXPECT_FALSE(Accepts(server, 3'000, 3s - 1ms));
  EXPECT_TRUE(Accepts(server, 3'000, 3s));
  EXPECT_EQ(Left(server, 1h), 60'000);
}

TEST(ServerTest, ShallowBucketHoldsOnlyItsBurst) {
  ServerOptions options = Preset("bare");
  options.burst = 2s;
  Server server(options);
  EXPECT_EQ(Left(server, 1h), 2'000);
  EXPECT_EQ(server.Receive({.input_tokens = 2'001}, kStart + 1h).verdict,
            Verdict::kTooLarge);
}

TEST(ServerTest, RollingWindowCountsEachChargeForOneMinute) {
  Server server(Preset("rolling"));
  EXPECT_TRUE(Accepts(server, 40'000, 10s));
  EXPECT_TRUE(Accepts(server, 20'000, 30s));
  EXPECT_FALSE(Accepts(server, 1, 70s - 1ms));
  EXPECT_EQ(Left(server, 70s), 40'000);
}

TEST(ServerTest, FixedWindowClearsAtItsOwnEdge) {
  ServerOptions options = Preset("fixed");
  options.phase = 0.75;
  Server server(options);
  EXPECT_TRUE(Accepts(server, 60'000, 14s));
  EXPECT_FALSE(Accepts(server, 1, 15s - 1ms));
  EXPECT_TRUE(Accepts(server, 60'000, 15s));
}

TEST(ServerTest, AzureJudgesRequestsEachSecond) {
  Server server(Preset("azure", {.requests_per_minute = 600}));
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(Accepts(server, 1, 0s));
  EXPECT_FALSE(Accepts(server, 1, 999ms));
  EXPECT_TRUE(Accepts(server, 1, 1s));
}

TEST(ServerTest, EachRuleChargesAsItsProviderIsDescribed) {
  const Call call = {.input_tokens = 1'000,
                     .cached_input_tokens = 400,
                     .max_output_tokens = 32'000,
                     .output_tokens = 1'000,
                     .reply_time = 10s};
  const struct {
    std::string_view preset;
    int64_t on_arrival, in_the_end;
  } rules[] = {{"bare", 33'000, 33'000},   {"bucket", 33'000, 2'000},
               {"openai", 32'000, 32'000}, {"anthropic", 600, 1'600},
               {"azure", 33'000, 33'000},  {"bedrock", 33'000, 5'600},
               {"gemini", 1'000, 1'000}};
  for (const auto& rule : rules) {
    SCOPED_TRACE(rule.preset);
    ServerOptions options = Preset(rule.preset);
    options.counting = Counting::kFixed;  // So that refill hides nothing.
    Server server(options);
    EXPECT_EQ(server.Receive(call, kStart).leaves, 10s);
    EXPECT_EQ(60'000 - Left(server, 0s), rule.on_arrival);
    EXPECT_EQ(60'000 - Left(server, 10s), rule.in_the_end);
  }
}

TEST(ServerTest, GeneratedOutputCanLeaveADebtThatRefusesEveryCall) {
  Server server(Preset("anthropic", {.output_tokens_per_minute = 600}));
  server.Receive({.output_tokens = 700}, kStart);
  EXPECT_EQ(server.Receive({}, kStart).wait, 10s);
  EXPECT_TRUE(Accepts(server, 0, 10s));
}

TEST(ServerTest, RefundDoesNotReachTheNextWindow) {
  for (const std::string_view preset : {"rolling", "fixed"}) {
    ServerOptions options = Preset(preset);
    options.rule = ChargeRule::kRefunding;
    Server server(options);
    server.Receive({.max_output_tokens = 50'000, .reply_time = 70s}, kStart);
    EXPECT_TRUE(Accepts(server, 60'000, 65s));
    EXPECT_EQ(Left(server, 71s), 0) << preset;
  }
}

TEST(ServerTest, RefusedCallUsesARequestOnlyWhereTheProviderSaysSo) {
  for (const auto& [preset, left] : {std::pair("openai", 8), {"bare", 9}}) {
    Server server(
        Preset(preset, {.requests_per_minute = 10, .tokens_per_minute = 100}));
    EXPECT_TRUE(Accepts(server, 100, 0s));
    const Reply reply = server.Receive({.input_tokens = 50}, kStart);
    EXPECT_EQ(reply.hit.quota.unit, Unit::kTokens);
    EXPECT_EQ(reply.readings.front().remaining, left) << preset;
  }
}

TEST(ServerTest, DailyLimitHasItsOwnVerdict) {
  Server server(Preset("bare", {.requests_per_day = 1}));
  EXPECT_TRUE(Accepts(server, 1, 0s));
  const Reply reply = server.Receive({}, kStart + 1h);
  EXPECT_EQ(reply.verdict, Verdict::kDailyQuota);
  EXPECT_NEAR(ToSeconds(reply.wait), ToSeconds(23h), 1e-3);
}

TEST(ServerTest, NeighbourTakesItsShareWhileActive) {
  ServerOptions options = Preset("bare");
  options.neighbour = {.share = 0.5, .spell = 20s};
  Server server(options);
  EXPECT_TRUE(Accepts(server, 60'000, 0s));
  EXPECT_NEAR(Left(server, 20s), 10'000, 200);
  EXPECT_NEAR(Left(server, 40s), 30'000, 200);
}

TEST(ServerTest, LimitChangesAtItsTime) {
  ServerOptions options = Preset("bare");
  options.changes = {{10s, 0.5}, {100s, 1}};
  Server server(options);
  EXPECT_EQ(Left(server, 9s), 60'000);
  EXPECT_EQ(Left(server, 10s), 30'000);
  EXPECT_EQ(Left(server, 110s), 40'000);  // It refills; it does not jump.
}

TEST(ServerTest, RefusalNamesTheWaitAfterWhichTheCallFits) {
  for (const std::string_view preset : {"bare", "rolling", "fixed"}) {
    SCOPED_TRACE(preset);
    Server server(Preset(preset));
    Random random(1, Random::Use::kTraffic);
    Instant now = kStart;
    int refusals = 0;
    for (int i = 0; i < 500; ++i) {
      const Call call = {std::llround(random.LogUniform(10, 60'000))};
      now += FromSeconds(random.Uniform(0, 2));
      const Duration wait = server.Receive(call, now).wait;
      if (wait < 1ms) continue;
      ++refusals;
      ASSERT_EQ(server.Receive(call, now + wait - 1ms).status, 429);
      ASSERT_EQ(server.Receive(call, now += wait + 1ns).status, 200);
    }
    EXPECT_GT(refusals, 20);
  }
}

TEST(HeadersTest, OpenAiResetIsTheTimeUntilFull) {
  Server server(Preset("openai"));
  auto told = Told(server, {.input_tokens = 8'640}, 0s);
  EXPECT_EQ(told["x-ratelimit-limit-tokens"], "60000");
  EXPECT_EQ(told["x-ratelimit-remaining-tokens"], "51360");
  EXPECT_EQ(told["x-ratelimit-reset-tokens"], "8.64s");
  EXPECT_FALSE(told.contains("retry-after"));
  EXPECT_EQ(Told(server, {.input_tokens = 52'500}, 0s)["retry-after"], "2");
  told = Told(server, {.input_tokens = 51'360}, 0s);
  EXPECT_EQ(told["x-ratelimit-reset-tokens"], "1m0s");
}

TEST(HeadersTest, AnthropicRoundsTokensAndDatesTheReset) {
  Server server(Preset("anthropic", {.input_tokens_per_minute = 60'000,
                                     .output_tokens_per_minute = 6'000}));
  auto told = Told(server, {.input_tokens = 1'400, .reply_time = 5s}, 0s);
  EXPECT_EQ(told["anthropic-ratelimit-input-tokens-remaining"], "59000");
  EXPECT_EQ(told["anthropic-ratelimit-input-tokens-reset"],
            "2027-01-15T08:00:02Z");
  EXPECT_EQ(told["anthropic-ratelimit-tokens-limit"], "66000");
  EXPECT_EQ(told["date"], "Fri, 15 Jan 2027 08:00:05 GMT");
}

TEST(HeadersTest, QuietServersTellNoMoreThanTheyShould) {
  Server bare(Preset("bare"));
  Server terse(Preset("retry-after"));
  const Call all = {.input_tokens = 60'000};
  EXPECT_TRUE(Told(bare, all, 0s).empty());
  EXPECT_TRUE(Told(bare, all, 0s).empty());
  EXPECT_TRUE(Told(terse, all, 0s).empty());
  const auto told = Told(terse, all, 500ms);
  EXPECT_EQ(told.size(), 1);
  EXPECT_EQ(told.at("retry-after"), "60");
}

TEST(ServerOptionsTest, ErrorsNameTheValue) {
  const std::pair<ServerOptions, const char*> faults[] = {
      {{.limits = {.tokens_per_minute = -5}}, " is -5;"},
      {{.burst = 2h}, " is 7200;"},
      {{.neighbour = {.share = 1.5}}, " is 1.5;"},
      {{.changes = {{9s, 1}, {8s, 1}}}, " is 8;"},
      {{.changes = {{9s, NAN}}}, " is nan;"}};
  for (const auto& [options, value] : faults) {
    const std::string message(Validate(options).message());
    EXPECT_NE(message.find(value), std::string::npos) << message;
  }
  EXPECT_TRUE(FindPreset("OpenAI").ok());
  EXPECT_NE(FindPreset("opneai").status().ToString().find("openai, anthropic"),
            std::string::npos);
}

}  // namespace
}  // namespace limiter::sim
