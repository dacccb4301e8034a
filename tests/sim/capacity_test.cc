// Short, seeded forms of the capacity table's cases, through the real limiter.

#include <fstream>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "limiter/sim/cases.h"
#include "limiter/sim/contest.h"
#include "limiter/sim/trace.h"

namespace limiter::sim {
namespace {

constexpr int kSeeds = 20;

Trace Load(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(LIMITER_TRACES "/" + name + ".csv").rdbuf();
  return ParseTrace(text.str()).value();
}

void ExpectTargetsMetOn(const std::string& trace, const Case& c) {
  const absl::StatusOr<Contest> contest =
      Hold(c, Load(trace), kSeeds, Entrants::kLimiter);
  ASSERT_TRUE(contest.ok()) << contest.status();
  for (const LimiterResult& result : contest->limiter) {
    EXPECT_EQ(absl::StrJoin(result.misses, ", "), "")
        << "See capacity_table --job short --detail --cases " << c.name
        << " --profile " << result.profile << " --traces " << trace;
  }
}

// Plays the named cases, and those under a named group.
void ExpectTargetsMet(std::initializer_list<std::string> names,
                      const std::vector<std::string>& traces = {
                          "azure_conv", "azure_code", "mooncake_long"}) {
  for (const std::string& name : names) {
    std::vector<Case> cases = Cases(kShortJob);
    std::erase_if(cases, [&](const Case& c) {
      return c.name != name && !c.name.starts_with(name + "/");
    });
    EXPECT_FALSE(cases.empty()) << "no case is called " << name;
    for (const std::string& trace : traces) {
      for (const Case& c : cases) ExpectTargetsMetOn(trace, c);
    }
  }
}

struct Cell {
  std::string name;
  std::string trace;
  Duration job = kShortJob;
  std::optional<int> clients = std::nullopt;
  int seeds = kSeeds;
  std::optional<int64_t> requests_per_minute = std::nullopt;
};

// The median score.
Score Play(const Cell& cell) {
  std::vector<Case> cases = Cases(cell.job);
  std::erase_if(cases, [&](const Case& c) { return c.name != cell.name; });
  Case& c = cases.at(0);
  c.scenario.clients = cell.clients.value_or(c.scenario.clients);
  if (cell.requests_per_minute) {
    c.scenario.server.limits.requests_per_minute =
        c.scenario.given.requests_per_minute = cell.requests_per_minute;
  }
  const Contest contest =
      Hold(c, Load(cell.trace), cell.seeds, Entrants::kLimiter).value();
  return contest.limiter.front().summary.median;
}

TEST(CapacityTest, HeadersLeadToTheWholeQuotaWithNoRefusals) {
  ExpectTargetsMet({"headers/openai", "headers/anthropic", "headers/bedrock"});
}

TEST(CapacityTest, SomeoneElseOnTheKeyIsLeftTheirShare) {
  ExpectTargetsMet({"shared/openai", "shared/anthropic", "shared/bedrock"});
}

TEST(CapacityTest, AFewRefusalsAreEnoughToLearnTheRate) {
  ExpectTargetsMet({"blind"});
}

TEST(CapacityTest, WindowsWithoutHeadersAreNotExceeded) {
  ExpectTargetsMet({"window"});
}

TEST(CapacityTest, RequestSlicesAreNotExceeded) {
  ExpectTargetsMet({"sliced"});
}

TEST(CapacityTest, RateFollowsALimitDownAndBackUp) {
  ExpectTargetsMet({"halved/openai", "halved/anthropic", "halved/bedrock",
                    "halved/retry-after", "halved/bare",
                    "halved/retry-after-refunding", "halved/bare-refunding"});
}

TEST(CapacityTest, SeparateLimitersShareOneKeyFairly) {
  ExpectTargetsMet({"eight/openai", "eight/anthropic", "eight/bedrock"},
                   {"azure_conv", "azure_code"});
}

TEST(CapacityTest, SeparateLimitersLeaveRoomForLongPrompts) {
  const Score short_job = Play({"eight/openai", "mooncake_long"});
  EXPECT_LE(short_job.refusal_rate, 5);
  EXPECT_GE(short_job.least_share, 0.5);
  const Score long_job =
      Play({.name = "eight/openai", .trace = "mooncake_long", .job = kLongJob});
  EXPECT_LE(long_job.refusal_rate, 5);
  EXPECT_LE(long_job.time, 1.06);
}

TEST(CapacityTest, SeparateLimitersAllowForOutputThatIsStillToCome) {
  const Score score = Play({"eight/anthropic-apart", "azure_conv"});
  EXPECT_LE(score.refusal_rate, 5);
  EXPECT_GE(score.least_share, 0.5);
}

TEST(CapacityTest, TheLimiterThatCameFirstDoesNotKeepTheKey) {
  for (const char* trace : {"azure_code", "mooncake_long"}) {
    const Score score = Play({.name = "eight/openai",
                              .trace = trace,
                              .job = kLongJob,
                              .clients = 3,
                              .seeds = 5});
    EXPECT_GE(score.least_share, 0.5) << trace;
  }
}

TEST(CapacityTest, EachTryOfAFallenLimitCostsAboutOneRefusal) {
  const Score score = Play({.name = "halved/retry-after",
                            .trace = "mooncake_long",
                            .job = kLongJob});
  EXPECT_LE(score.refusal_rate, 8);
  EXPECT_LE(score.recovery, 180);
}

TEST(CapacityTest, TwoLimitersNoticeEachOtherOnASmallRequestLimit) {
  const Score score = Play({.name = "eight/openai",
                            .trace = "azure_conv",
                            .job = kLongJob,
                            .clients = 2,
                            .requests_per_minute = 20});
  EXPECT_LE(score.refusal_rate, 5);
  EXPECT_GE(score.least_share, 0.5);
}

}  // namespace
}  // namespace limiter::sim
