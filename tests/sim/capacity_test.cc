// Short, seeded forms of the capacity table's cases, through the real limiter.

#include <fstream>
#include <initializer_list>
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
                   {"azure_conv"});
}

}  // namespace
}  // namespace limiter::sim
