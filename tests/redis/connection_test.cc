// Against a real Redis, and so in real time. Each limiter has a connection of
// its own, as a process would. Upper bounds are exact; what must happen is
// waited for, so that a loaded machine only makes a test slower.

#include "limiter/redis/connection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "limiter/limiter.h"
#include "tests/redis/server.h"

namespace limiter::redis {
namespace {

using namespace std::chrono_literals;
using enum Dimension;
using enum Enforcement;
using Gate = std::unique_ptr<Limiter>;
using Reason = Refusal::Reason;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Duration kPatience = 60s;

Instant Now() { return std::chrono::steady_clock::now(); }

bool Eventually(const std::function<bool()>& condition) {
  for (const Instant end = Now() + kPatience; Now() < end;
       std::this_thread::sleep_for(5ms)) {
    if (condition()) return true;
  }
  return false;
}

SharedStats SharedOf(const Gate& gate) {
  return gate->GetStats().shared.value();
}

std::string ErrorOf(const std::string& url) {
  return Connection::Open(url).status().ToString();
}

// Threads that each call one limiter as fast as it lets them.
class Load {
 public:
  explicit Load(const std::vector<Gate>& gates, Cost cost = {})
      : calls_(gates.size()) {
    for (size_t i = 0; i < gates.size(); ++i) {
      threads_.emplace_back(
          [this, i, cost, gate = gates[i].get()](const std::stop_token& stop) {
            while (gate->Acquire(cost, {.stop = stop}).ok()) ++calls_[i];
          });
    }
  }

  int64_t total() const {
    int64_t total = 0;
    for (const auto& calls : calls_) total += calls;
    return total;
  }

  // Waits until each has made `calls` more.
  bool EachMakes(int64_t calls) const {
    const std::vector<int64_t> before(calls_.begin(), calls_.end());
    return Eventually([&] {
      return std::ranges::equal(calls_, before, [&](int64_t now, int64_t then) {
        return now >= then + calls;
      });
    });
  }

  int64_t least() const { return std::ranges::min_element(calls_)->load(); }

 private:
  std::vector<std::atomic<int64_t>> calls_;
  std::vector<std::jthread> threads_;
};

class RedisTest : public testing::Test {
 protected:
  Gate Join(Options options = {}, const std::string& name = "quota",
            ConnectionOptions connection = {.timeout = 2s}) {
    options.ramp_up = false;
    options.source = Connection::Open(server_.url(), std::move(connection))
                         .value()
                         .Share(name);
    return Limiter::Create(std::move(options)).value();
  }

  std::vector<Gate> JoinMany(int count, const Options& options,
                             const ConnectionOptions& connection = {
                                 .timeout = 2s}) {
    std::vector<Gate> gates(count);
    for (Gate& gate : gates) gate = Join(options, "quota", connection);
    return gates;
  }

  // Takes what `gate` can get until it is refused for a good while.
  static int Drain(const Gate& gate, const Cost& cost = {}) {
    int calls = 0;
    while (gate->Acquire(cost, {.timeout = 500ms}).ok()) ++calls;
    return calls;
  }

  Server server_;
};

TEST_F(RedisTest, FourProcessesShareTheQuotaThePauseAndTheSlotsOfADeadOne) {
  const Instant start = Now();
  const Options options = {.requests_per_minute = 60, .max_in_flight = 4};
  std::optional<Child> doomed(std::in_place,
                              std::vector<std::string>{HOLDER, server_.url()});
  ASSERT_TRUE(doomed->Prints("holding"));
  std::vector<Gate> gates = JoinMany(3, options);

  std::vector<Admission> permits;
  ASSERT_TRUE(
      permits.emplace_back(gates[0]->Acquire({}, {.timeout = kPatience})).ok());
  EXPECT_EQ(gates[1]->Acquire({}, {.timeout = 300ms}).refusal().reason,
            Reason::kDeadline);
  doomed.reset();
  for (const Gate& gate : gates) {
    ASSERT_TRUE(
        permits.emplace_back(gate->Acquire({}, {.timeout = kPatience})).ok());
  }
  Admission throttled = std::move(permits.front());
  permits.clear();

  {
    const Load load(gates);
    // The dead one may have been charged for a permit that it had yet to use.
    ASSERT_TRUE(Eventually([&] { return load.total() >= 52; }));
    std::this_thread::sleep_for(300ms);
    EXPECT_LE(7 + load.total(), 60 * (1 + (Now() - start) / 1min));
  }

  throttled->Throttled(3540s);
  gates[0].reset();
  throttled = Admission(Permit());
  gates[0] = Join(options);
  EXPECT_GT(gates[0]->GetStats().paused_for, 3400s);
  for (const Gate& gate : gates) {
    EXPECT_TRUE(
        Eventually([&] { return gate->GetStats().paused_for > 3400s; }));
    EXPECT_EQ(gate->TryAcquire({}).refusal().constraint,
              Refusal::Constraint::kPause);
  }
}

TEST_F(RedisTest, ProcessesTakeTurnsAtOneBucket) {
  const Instant start = Now();
  const auto gates =
      JoinMany(4, {.limits = {{kRequests, 500, 1s, kBucket, 100}}});
  const Load load(gates);
  ASSERT_TRUE(Eventually([&] { return load.total() >= 1000; }));
  const int64_t total = load.total();
  EXPECT_LE(total, 100 + 500 * ToSeconds(Now() - start));
  EXPECT_GE(load.least(), 1000 / 4 / 2);
}

TEST_F(RedisTest, ProcessesShareARollingWindowAsItMoves) {
  const Instant start = Now();
  const auto gates =
      JoinMany(3, {.limits = {{kRequests, 30, 500ms, kRollingWindow}}});
  const Load load(gates);
  EXPECT_TRUE(Eventually([&] {
    const int64_t total = load.total();
    EXPECT_LE(total, 30 * (1 + (Now() - start) / 500ms));
    return total >= 120 && load.least() > 0;
  }));
}

TEST_F(RedisTest, ALargeCallIsNotStarvedByOthersSmallOnes) {
  const Options options = {.limits = {{kTokens, 100'000, 1s, kBucket}},
                           .headroom = 0};
  const auto gates = JoinMany(3, options);
  const Load load(gates, {.input_tokens = 500});
  ASSERT_TRUE(Eventually([&] { return load.total() > 250; }));
  EXPECT_TRUE(Join(options)
                  ->Acquire({.input_tokens = 100'000}, {.timeout = kPatience})
                  .ok());
  EXPECT_TRUE(load.EachMakes(1));
}

TEST_F(RedisTest, AnIdleProcessGivesItsSliceToOneThatWaits) {
  const auto gates =
      JoinMany(2, {.limits = {{kTokens, 1000, 24h}}, .headroom = 0});
  EXPECT_TRUE(gates[0]->TryAcquire({.input_tokens = 10}).ok());
  EXPECT_TRUE(
      gates[1]->Acquire({.input_tokens = 990}, {.timeout = kPatience}).ok());
  EXPECT_EQ(Drain(gates[0], {.input_tokens = 1}), 0);
}

TEST_F(RedisTest, IdleProcessesLeaveSlotsForOneThatNeedsThem) {
  const auto gates = JoinMany(8, {.max_in_flight = 4});
  std::vector<Admission> held;
  held.reserve(gates.size());
  for (const Gate& gate : gates) held.push_back(gate->TryAcquire({}));
  EXPECT_THAT(std::ranges::count_if(held, &Admission::ok),
              AllOf(testing::Ge(1), testing::Le(3)));
}

TEST_F(RedisTest, TryAcquireNamesTheSharedLimitAndSucceedsOnceThereIsQuota) {
  const auto gates =
      JoinMany(2, {.limits = {{kTokens, 1000, 24h}}, .headroom = 0});
  const Cost cost = {.input_tokens = 600};
  Admission first = gates[0]->Acquire(cost, {.timeout = kPatience});
  const Refusal refusal = gates[1]->TryAcquire(cost).refusal();
  EXPECT_EQ(refusal.limit, (Limit{kTokens, 1000, 24h}));
  EXPECT_GT(refusal.wait, 0s);
  first->Settle({.input_tokens = 400});
  EXPECT_TRUE(Eventually([&] { return gates[1]->TryAcquire(cost).ok(); }));
}

TEST_F(RedisTest, WhatWasUsedOutlivesTheProcess) {
  for (const Enforcement enforcement : {kBucket, kRollingWindow}) {
    const Options options = {.limits = {{kTokens, 1000, 24h, enforcement}},
                             .headroom = 0};
    const std::string name = enforcement == kBucket ? "bucket" : "window";
    EXPECT_TRUE(Join(options, name)
                    ->Acquire({.input_tokens = 700}, {.timeout = kPatience})
                    .ok());
    const Gate next = Join(options, name);
    EXPECT_TRUE(
        next->Acquire({.input_tokens = 290}, {.timeout = kPatience}).ok());
    EXPECT_EQ(Drain(next, {.input_tokens = 100}), 0);
  }
}

TEST_F(RedisTest, TheLowestLimitBindsEveryProcess) {
  const Gate low = Join({.limits = {{kRequests, 10, 24h}}});
  const Gate high = Join({.limits = {{kRequests, 1000, 24h}}});
  const Gate none = Join();
  const int calls = Drain(high) + Drain(none) + Drain(low);
  EXPECT_GT(calls, 0);
  EXPECT_LE(calls, 10);
}

TEST_F(RedisTest, ALearnedLimitReachesAProcessThatStartsLater) {
  Join()->TryAcquire({})->Report(200,
                                 {{"x-ratelimit-limit-requests", "5"},
                                  {"x-ratelimit-remaining-requests", "4"}});
  const Gate later = Join();
  const SharedStats stats = SharedOf(later);
  ASSERT_EQ(stats.limits.size(), 1);
  EXPECT_EQ(stats.limits[0].limit.amount, 5);
  EXPECT_TRUE(stats.limits[0].learned);
  EXPECT_LE(Drain(later), 5);
}

TEST_F(RedisTest, HeadersCorrectTheSharedLevelBothWays) {
  const Gate gate = Join({.provider = FindProvider("openai").value()});
  const auto hears = [&](int64_t remaining) {
    Signal signal;
    signal.limits.tokens = {.limit = 60'000, .remaining = remaining};
    gate->Acquire({})->Report(signal);
    const SharedStats stats = SharedOf(gate);
    std::this_thread::sleep_for(50ms);
    return !stats.limits.empty() &&
           std::abs(stats.limits[0].available - remaining) < 5000;
  };
  for (const int64_t remaining : {50'000, 10'000, 40'000}) {
    EXPECT_TRUE(Eventually([&] { return hears(remaining); })) << remaining;
  }
}

TEST_F(RedisTest, ASpendCapAndItsResetReachEveryProcess) {
  std::vector<Gate> gates = JoinMany(2, {});
  gates[0]->TryAcquire({})->Report({.reply_class = ReplyClass::kSpendCap});
  ASSERT_TRUE(Eventually([&] { return !gates[1]->TryAcquire({}).ok(); }));
  gates.push_back(Join());
  for (const Gate& gate : gates) {
    EXPECT_EQ(gate->Acquire({}).refusal().reason, Reason::kSpendCap);
  }
  EXPECT_TRUE(Join({}, "another")->TryAcquire({}).ok());

  gates[2]->ResetBreaker();
  for (const Gate& gate : gates) {
    EXPECT_TRUE(Eventually([&] { return gate->TryAcquire({}).ok(); }));
  }
}

struct Outage {
  const char* name;
  void (Server::*begin)();
  void (Server::*end)();
  Enforcement enforcement;
};

class OutageTest : public RedisTest,
                   public testing::WithParamInterface<Outage> {};

TEST_P(OutageTest, EachCarriesOnAtItsShareAndRejoinsWithNoBurst) {
  std::atomic<int> losses = 0;
  std::atomic<int> returns = 0;
  const Instant start = Now();
  const auto gates =
      JoinMany(3, {.limits = {{kRequests, 100, 1s, GetParam().enforcement}}},
               {.on_change = [&](const absl::Status& status) {
                 ++(status.ok() ? returns : losses);
               }});
  const Load load(gates);
  const auto stays_inside_until = [&](const std::function<bool()>& done) {
    return Eventually([&] {
      const int64_t total = load.total();
      EXPECT_LE(total, 100 + 100 * ToSeconds(Now() - start));
      return done() || HasFailure();
    });
  };
  ASSERT_TRUE(stays_inside_until(
      [&] { return load.total() > 150 && load.least() > 0; }));

  (server_.*GetParam().begin)();
  ASSERT_TRUE(stays_inside_until([&] { return losses >= 3; }));
  EXPECT_EQ(SharedOf(gates[0]).link.code(), absl::StatusCode::kUnavailable);
  EXPECT_TRUE(load.EachMakes(10));

  (server_.*GetParam().end)();
  ASSERT_TRUE(stays_inside_until([&] { return returns >= 3; }));
  const int64_t rejoined = load.total();
  EXPECT_TRUE(
      stays_inside_until([&] { return load.total() > rejoined + 250; }));
  EXPECT_EQ(SharedOf(gates[0]).processes, 3);
}

INSTANTIATE_TEST_SUITE_P(, OutageTest,
                         testing::Values(Outage{"BucketRestart", &Server::Stop,
                                                &Server::Restart, kBucket},
                                         Outage{"BucketFreeze", &Server::Freeze,
                                                &Server::Thaw, kBucket},
                                         Outage{"WindowRestart", &Server::Stop,
                                                &Server::Restart,
                                                kRollingWindow}),
                         [](const auto& test) { return test.param.name; });

TEST_F(RedisTest, ProcessesRestoreWhatRedisHasLost) {
  const Options options = {.limits = {{kTokens, 1000, 24h, kBucket}},
                           .headroom = 0};
  const auto gates = JoinMany(2, options);
  Admission permit =
      gates[0]->Acquire({.input_tokens = 900}, {.timeout = kPatience});
  permit->Report(
      {.reply_class = ReplyClass::kOverloaded, .status = 200, .wait = 60s});
  ASSERT_TRUE(
      Eventually([&] { return SharedOf(gates[1]).limits[0].available < 200; }));

  server_.Run({"FLUSHALL"});
  ASSERT_TRUE(Eventually([&] { return !server_.Run({"KEYS", "*"}).empty(); }));
  const Gate later = Join(options);
  EXPECT_GT(later->GetStats().paused_for, 0s);
  EXPECT_LT(SharedOf(later).limits[0].available, 200);
}

TEST_F(RedisTest, KeysShareASlotCarryTheVersionAndExpire) {
  const std::string name = "} a\r\nFLUSHALL {";
  const Gate gate = Join({.requests_per_minute = 60}, name);
  const std::vector<std::string> keys = server_.Run({"KEYS", "*"});
  ASSERT_EQ(keys.size(), 2);
  for (const std::string& key : keys) {
    EXPECT_THAT(key, testing::StartsWith("limiter:{v1:" + name + "}:"));
    EXPECT_THAT(std::stoi(server_.Run({"TTL", key})[0]),
                AllOf(testing::Gt(60), testing::Lt(130)));
  }
}

TEST_F(RedisTest, OpensWhatVersionOneStored) {
  const int64_t now = std::stoll(server_.Run({"TIME"})[0]) * 1000;
  std::ifstream file(STORED_V1);
  for (std::string line; std::getline(file, line);) {
    if (line[0] == '#') continue;
    for (size_t at, digits = 0; (at = line.find('@')) != std::string::npos;) {
      const int64_t time = now + std::stoll(line.substr(at + 1), &digits);
      line.replace(at, 1 + digits, std::to_string(time));
    }
    server_.Run(absl::StrSplit(line, ' '));
  }

  Stats stats = Join()->GetStats();
  EXPECT_NEAR(ToSeconds(stats.paused_for), 3000, 100);
  EXPECT_EQ(stats.stopped.value().reason, Reason::kDailyQuota);
  EXPECT_NEAR(ToSeconds(stats.stopped->wait), 7200, 100);
  EXPECT_EQ(stats.shared->processes, 2);
  std::vector<LimitStats>& limits = stats.shared->limits;
  ASSERT_EQ(limits.size(), 2);
  std::ranges::sort(limits, {}, &LimitStats::learned);
  EXPECT_EQ(limits[0].limit, (Limit{kRequests, 1000, 24h, kRollingWindow}));
  EXPECT_EQ(limits[0].available, 600);
  EXPECT_EQ(limits[1].limit, (Limit{kTokens, 9000, 24h, kBucket}));
  EXPECT_NEAR(limits[1].available, 100, 10);
}

TEST_F(RedisTest, AQuotaThatCannotBeReadIsReportedAndLeavesOthersAlone) {
  server_.Run({"SET", "limiter:{v1:bad}:state", "x"});
  server_.Run({"SET", "limiter:{v1:bad}:due", "x"});
  const Connection redis =
      Connection::Open(server_.url(), {.timeout = 2s}).value();
  const Gate bad = Limiter::Create({.source = redis.Share("bad")}).value();
  const Gate good = Limiter::Create({.source = redis.Share("good")}).value();
  EXPECT_THAT(SharedOf(bad).link.ToString(), HasSubstr("WRONGTYPE"));
  EXPECT_TRUE(
      Eventually([&] { return server_.Run({"KEYS", "*good*"}).size() == 2; }));
  EXPECT_TRUE(SharedOf(good).link.ok());
}

TEST_F(RedisTest, NoRedisAtTheStartIsAClearError) {
  server_.Freeze();
  EXPECT_THAT(ErrorOf(server_.url()), HasSubstr("no answer in 500ms"));
  server_.Stop();
  EXPECT_THAT(ErrorOf(server_.url(":hunter2@")),
              AllOf(HasSubstr("UNAVAILABLE: cannot reach Redis at 127.0.0.1:"),
                    Not(HasSubstr("hunter2"))));
}

TEST_F(RedisTest, ASourceServesOneLimiterInRealTime) {
  const auto source =
      Connection::Open(server_.url(), {.timeout = 2s}).value().Share("q");
  EXPECT_THAT(Limiter::Create({.source = source, .clock = FastClock(2)})
                  .status()
                  .ToString(),
              HasSubstr("real time"));
  const Gate gate = Limiter::Create({.source = source}).value();
  EXPECT_THAT(Limiter::Create({.source = source}).status().ToString(),
              HasSubstr("Share()"));
}

TEST(LoginTest, CredentialsAndDatabaseWorkAndAreNeverShown) {
  Server server({"--requirepass", "p@ss/word"});
  server.Run({"AUTH", "p@ss/word"});
  server.Run({"ACL", "SETUSER", "app", "on", ">secret", "~limiter:*",
              "&limiter:*", "+@all"});
  server.Run({"ACL", "SETUSER", "deaf", "on", ">secret", "~*", "resetchannels",
              "+@all"});
  server.Run({"ACL", "SETUSER", "stranger", "on", ">secret", "~other:*", "&*",
              "+@all"});
  EXPECT_THAT(ErrorOf(server.url("stranger:secret@")), HasSubstr("keys"));
  EXPECT_THAT(ErrorOf(server.url()), HasSubstr("NOAUTH"));
  EXPECT_THAT(ErrorOf(server.url(":hunter2@")),
              AllOf(HasSubstr("PERMISSION_DENIED"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(ErrorOf(server.url("deaf:secret@")), HasSubstr("channel"));
  EXPECT_THAT(ErrorOf(server.url("app:secret@") + "/99"),
              HasSubstr("out of range"));
  EXPECT_EQ(ErrorOf(server.url(":p%40ss%2Fword@")), "OK");

  const auto redis =
      Connection::Open(server.url("app:secret@") + "/3", {.timeout = 2s});
  const Gate gate =
      Limiter::Create({.source = redis.value().Share("q")}).value();
  EXPECT_TRUE(SharedOf(gate).link.ok());
  EXPECT_THAT(server.Run({"DBSIZE"}), ElementsAre("0"));
  server.Run({"SELECT", "3"});
  EXPECT_THAT(server.Run({"DBSIZE"}), ElementsAre("2"));
}

TEST(LoginTest, AServerThatQuotesThePasswordIsNotRepeated) {
  const Server server({"--rename-command", "AUTH", ""});
  EXPECT_THAT(ErrorOf(server.url(":hunter2@")),
              AllOf(HasSubstr("unknown command"), Not(HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace limiter::redis
