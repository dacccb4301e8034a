// The parts that need no server, in fake time.

#include "limiter/redis/member.h"

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <string>
#include <utility>

#include "limiter/redis/drift.h"
#include "limiter/redis/fallback.h"
#include "limiter/redis/url.h"

namespace limiter::redis::internal {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart(1h);
constexpr QuotaSource::Scope kMinute = {Dimension::kTokens, 1min};
constexpr SharedLimit kBucket = {
    .scope = kMinute, .amount = 6000, .burst = 6000};
constexpr SharedLimit kWindow = {.scope = kMinute, .amount = 6000};

// Plays the limiter and the link.
class MemberTest : public testing::Test {
 protected:
  int64_t Credit() {
    const auto lease = member_.Exchange(need_).leases.tokens;
    return need_.credit.tokens = lease ? lease->credit : 0;
  }

  Report StartSync() {
    member_.Trim();
    Credit();
    Credit();
    return member_.MakeReport(need_.now, false);
  }

  void Grant(int64_t tokens, const SharedLimit& limit,
             bool others_wait = false) {
    StartSync();
    member_.OnAnswer({.born = 1,
                      .weight = 200,
                      .others_wait = others_wait,
                      .grant = {.tokens = tokens},
                      .limits = {limit}},
                     need_.now);
    Credit();
  }

  QuotaSource::Need need_ = {.now = kStart, .paused_until = {}};
  Member member_{kStart};
};

TEST_F(MemberTest, ASliceFollowsDemandUpAndDown) {
  Grant(1000, kBucket);
  need_.now += 200ms;
  need_.credit.tokens = 0;
  const Report busy = StartSync();
  EXPECT_EQ(busy.spent.tokens, 1000);
  EXPECT_NEAR(busy.want.tokens, 3000, 1);

  member_.OnAnswer({.born = 1, .grant = {.tokens = 3000}, .limits = {kBucket}},
                   need_.now);
  for (int i = 0; i < 3; ++i) {
    need_.now += 1s;
    Grant(0, kBucket);
  }
  EXPECT_EQ(Credit(), 6000 / 16);
  Grant(0, kBucket, /*others_wait=*/true);
  need_.now += 10s;
  Grant(0, kBucket, /*others_wait=*/true);
  EXPECT_EQ(StartSync().held.tokens, 0);
}

TEST_F(MemberTest, PartOfACallIsGivenBackAndTheWholeClaimed) {
  Grant(300, kBucket);
  EXPECT_EQ(member_.due(), kStart + 1s);
  need_.next = need_.waiting = {.requests = 1, .tokens = 5000};
  Credit();
  EXPECT_EQ(member_.due(), kStart + 2ms);
  const Report report = StartSync();
  EXPECT_EQ(report.held.tokens, 0);
  EXPECT_EQ(report.claim.tokens, 5000);
}

TEST_F(MemberTest, ARefundFreesNothingOnceItsCallHasLeftTheWindow) {
  need_.tallies = {{.scope = kMinute, .used = 500}};
  Grant(100, kWindow);
  need_.tallies[0].used -= 50;
  need_.credit.tokens += 50;
  EXPECT_EQ(Credit(), 150);
  need_.credit.tokens += 2000;
  EXPECT_EQ(Credit(), 150);
}

TEST_F(MemberTest, CallsInFlightCountAgainstALimitThatIsLearnedLater) {
  need_.tallies = {{.used = 3}};
  need_.next = {.requests = 1, .tokens = 200};
  Grant(0, kBucket);
  EXPECT_EQ(StartSync().spent.tokens, 600);
}

TEST_F(MemberTest, APauseIsToldUntilRedisHasHeardIt) {
  Grant(0, kBucket);
  need_.paused_until = kStart + 30s;
  EXPECT_TRUE(StartSync().pause_is_fresh);
  member_.OnFailure(absl::UnavailableError("gone"), need_.now);
  EXPECT_TRUE(StartSync().pause_is_fresh);
  member_.OnAnswer({.born = 1, .paused_until = kStart + 30s + 1ms}, need_.now);
  EXPECT_FALSE(StartSync().pause_is_fresh);
}

TEST_F(MemberTest, CutOffItGetsItsShareOfTheRefill) {
  Grant(0, kBucket);  // It weighs a quarter.
  StartSync();
  member_.OnFailure(absl::UnavailableError("gone"), need_.now);
  need_.now += 10s;
  EXPECT_EQ(Credit(), 237);
  need_.now += 1h;
  EXPECT_NEAR(Credit(), 0.95 * 6000 / 4, 1);
}

TEST(FallbackTest, ACallLargerThanTheShareGoesOnceItIsSavedFor) {
  const Amounts next = {.tokens = 3000};
  for (const SharedLimit& limit : {kBucket, kWindow}) {
    Fallback fallback;
    fallback.Reset(0.25, kStart);
    fallback.Add(limit, 0);
    fallback.Advance(kStart + 119s, {}, next);
    EXPECT_LT(fallback.Credit({}, next).tokens, 3000);
    fallback.Advance(kStart + 120s, {}, next);
    EXPECT_EQ(fallback.Credit({}, next).tokens, 3000);
  }
}

TEST(FallbackTest, AWindowThatOthersFilledOpensOnlyWhenTheirCallsHaveLeft) {
  Fallback fallback;
  fallback.Reset(0.25, kStart);
  fallback.Add(kWindow, 100);
  const std::array<Tally, 1> tallies = {{{.scope = kMinute, .used = 40}}};
  fallback.Advance(kStart + 59s, {}, {});
  EXPECT_EQ(fallback.Credit(tallies, {}).tokens, 60);
  fallback.Advance(kStart + 60s, {}, {});
  EXPECT_EQ(fallback.Credit(tallies, {}).tokens, 1460);
}

TEST(DriftTest, AHeaderIsComparedWithTheLevelWhenItsCallWasSent) {
  std::array<SharedLimit, 1> limits = {kBucket};
  limits[0].learned = true;
  limits[0].level = 1000;
  limits[0].corrected = 70;
  Drift drift;
  drift.Record(limits, kStart);
  limits[0].free = 600;
  drift.Record(limits, kStart + 2s);
  const auto total = [&](int64_t remaining, bool may_show_refunds) {
    const auto found = drift.Corrections(
        {kStart + 1s, {.tokens = remaining}, may_show_refunds});
    return found.empty() ? 70 : found[0].total;
  };
  EXPECT_EQ(total(499, true), 69);
  EXPECT_EQ(total(500, true), 70);
  EXPECT_EQ(total(1100, true), 70);
  EXPECT_EQ(total(1101, true), 71);
  EXPECT_EQ(total(1101, false), 70);
}

TEST(UrlTest, ReadsTheFormsThatOtherClientsDo) {
  const std::array<std::pair<const char*, const char*>, 8> cases = {{
      {"redis://cache", "cache:6379 0  "},
      {" REDIS://cache:7000/\r\n", "cache:7000 0  "},
      {"redis://[::1]:7000/2", "[::1]:7000 2  "},
      {"redis://:a%40b%@cache?db=4", "cache:6379 4  a@b%"},
      {"redis://word@cache", "cache:6379 0  word"},
      {"redis://me:a@b/c?d:e@cache/1", "cache:6379 1 me a@b/c?d:e"},
      {"unix:///run/a@b.sock?db=5", "/run/a@b.sock 5  "},
      {"unix://:word@/run/redis.sock", "/run/redis.sock 0  word"},
  }};
  for (const auto& [url, expected] : cases) {
    const Address address = ParseUrl(url).value();
    EXPECT_EQ(address.ToString() + " " + std::to_string(address.database) +
                  " " + address.user + " " + address.password,
              expected);
  }
}

TEST(UrlTest, AnErrorNamesTheCauseAndQuotesNothing) {
  const std::array<std::pair<const char*, const char*>, 8> cases = {{
      {"", "does not start"},
      {"http://:hunter2@cache", "does not start"},
      {"rediss://:hunter2@cache", "TLS"},
      {"redis://:hunter2@", "host"},
      {"redis://me:hunter2", "port"},
      {"redis://cache:65536", "port"},
      {"redis://cache/hunter2", "database"},
      {"redis://cache?password=hunter2", "option"},
  }};
  for (const auto& [url, cause] : cases) {
    const std::string error = ParseUrl(url).status().ToString();
    EXPECT_NE(error.find(cause), std::string::npos) << error;
    EXPECT_EQ(error.find("hunter2"), std::string::npos) << error;
  }
}

}  // namespace
}  // namespace limiter::redis::internal
